"""What a person knows better than their sensors: true states, places and modes."""
