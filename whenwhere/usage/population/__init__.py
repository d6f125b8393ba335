"""Where people are: their stays, their homes, and counts of them by zone."""
