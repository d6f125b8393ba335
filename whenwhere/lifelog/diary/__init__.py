"""Last stage: the diary, its days, and questions to it."""
