"""Runs first in each Python process that the tests start, since this folder is on its path."""

import gc

# As the command does. Dagster's and Dask's processes would search all that they import for cycles.
gc.set_threshold(700_000)
