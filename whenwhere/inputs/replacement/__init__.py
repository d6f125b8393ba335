"""Decides which rows of gone and overwritten files a later file replaces, and sets them aside."""
