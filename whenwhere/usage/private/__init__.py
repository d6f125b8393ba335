"""Invented people under user-level differential privacy. docs/privacy.md is the overview."""
