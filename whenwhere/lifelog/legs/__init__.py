"""Trips cut into legs, each with one mode of travel."""
