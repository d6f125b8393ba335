"""First stage: readings with their local time and their device."""
