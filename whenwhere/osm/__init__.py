"""Reads an OpenStreetMap extract, and looks up what lies around the data."""
