"""Counts of users and trips by zone, under differential privacy, which may be handed out."""
