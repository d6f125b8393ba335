"""Keeps each worker on a core of its own, where every core has a worker.

A small build hands over between threads thousands of times, which is dearer across cores.
"""

import os
from contextlib import contextmanager

import joblib

# The cores that the worker had. `startup/sitecustomize.py` gives them back to its children.
ALL_CORES = "WHENWHERE_TEST_CORES"


def keep_to_one_core():
    """The product's pools still get a thread for each core."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if os.getenv("PYTEST_XDIST_WORKER_COUNT") == str(len(cores)):
        count = joblib.cpu_count()
        joblib.cpu_count = lambda *_, **__: count
        os.environ[ALL_CORES] = " ".join(map(str, cores))
        # One that replaces a crashed worker has a higher number.
        number = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw"))
        os.sched_setaffinity(0, [cores[number % len(cores)]])


@contextmanager
def on_all_cores():
    """The threads that start in this block run at the same moment, as they do for a user."""
    if ALL_CORES not in os.environ:
        yield
        return
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, map(int, os.environ[ALL_CORES].split()))
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)
