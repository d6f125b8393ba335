"""Turns the recipes into Dagster's assets, job, schedule and sensor."""
