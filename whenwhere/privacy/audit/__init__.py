"""How faithful, and how revealing, both kinds of synthetic traces are.

Private traces (`synthetic_traces`) are of invented people, and may be handed out. Personal traces
(`personal_synthetic_traces`) are of real users, and must not be.
"""
