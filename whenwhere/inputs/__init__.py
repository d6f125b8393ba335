"""From the files that users bring to clean rows, staged by shard."""
