"""Turns the text that a format yields into typed, validated rows."""
