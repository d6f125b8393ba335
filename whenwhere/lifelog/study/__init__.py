"""The people of a study, and whether their phones report."""
