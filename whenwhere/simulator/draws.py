"""Random draws that several parts of the simulator need."""

import zlib

import numpy as np
from numpy.random import Generator

from whenwhere.base.arrays import Floats, Ints


def random_stream(seed: int, purpose: str, *part: int) -> Generator:
    """Returns a separate generator for each purpose, so that leaving one out changes no other."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *part])


def draw_columns(weights: Floats, rows: Ints, random: Generator) -> Ints:
    """Draws a column for each of `rows`, in proportion to that row of `weights`."""
    row_count, column_count = weights.shape
    cumulative = weights.cumsum(axis=1)
    # Row r is spread over r .. r + 1, so that one search serves every row.
    edges = cumulative / cumulative[:, -1:] + np.arange(row_count)[:, None]
    found = np.searchsorted(edges.ravel(), rows + random.random(rows.shape), side="right")
    return np.asarray(np.minimum(found - rows * column_count, column_count - 1))


def draw_skewed(median: float, log_spread: float, count: int, random: Generator) -> Floats:
    """Draws log-normal values with this median, and this standard deviation of their logarithm."""
    return random.lognormal(np.log(median), log_spread, count)


def draw_offsets_m(distance_m: Floats, random: Generator) -> Floats:
    """Draws steps east and north of the given lengths, in random directions."""
    angle = random.uniform(0, 2 * np.pi, len(distance_m))
    return np.column_stack([distance_m * np.cos(angle), distance_m * np.sin(angle)])
