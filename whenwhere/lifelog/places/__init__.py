"""Third stage: stays gathered into places, with their labels."""
