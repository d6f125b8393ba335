"""The exact tables of zones, less what rests on few users. This is not differential privacy."""
