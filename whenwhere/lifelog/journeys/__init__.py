"""Journeys from one destination to the next, and tours from home to home."""
