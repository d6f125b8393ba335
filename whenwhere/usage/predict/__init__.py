"""Predictors of the location or the app, and their evaluation (sections 4, 5.3 and 5.4)."""
