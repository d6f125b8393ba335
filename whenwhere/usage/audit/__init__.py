"""How faithful, and how revealing, both kinds of synthetic traces are."""
