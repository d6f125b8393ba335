"""Finds the files that the settings name, and plans how to read each."""
