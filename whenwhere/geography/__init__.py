"""Positions, distances and time zones."""
