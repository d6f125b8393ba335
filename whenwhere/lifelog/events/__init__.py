"""Second stage: readings cut into stays, trips and unknown time."""
