"""Counts of people and trips by zone, under differential privacy, which may be handed out."""
