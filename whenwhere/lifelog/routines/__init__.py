"""Fourth stage: events that recur at a time of day."""
