"""The lifelog graph."""
