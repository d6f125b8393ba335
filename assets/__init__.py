"""Thin asset definitions: what each table reads, calls and writes."""
