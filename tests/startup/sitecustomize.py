"""Runs first in each Python process that the tests start, since this folder is on its path."""

import gc
import os

# As the command does. Dagster's and Dask's processes would search all that they import for cycles.
gc.set_threshold(700_000)
# Only the worker itself keeps to one core. See `tests/cores.py`.
if cores := os.getenv("WHENWHERE_TEST_CORES"):
    os.sched_setaffinity(0, map(int, cores.split()))
