"""The usage graph."""
