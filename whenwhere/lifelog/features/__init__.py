"""Measures of behaviour, from the diary and the readings."""
