"""Finds the stretches of time in which a load is far from its usual."""

import numpy as np

from whenwhere.arrays import Flags, Ints
from whenwhere.usage.load.usual import Loads

DROP_FACTOR, SURGE_FACTOR = 0.1, 4.0
# The log-likelihood ratio that a span must gather.
SPAN_EVIDENCE = 20.0


def evidence(observed: Loads, expected: Loads, dispersion: Loads, factor: float) -> Loads:
    """Each bin's quasi-Poisson log-likelihood ratio of `factor` times the usual to the usual."""
    ratios = (observed * float(np.log(factor)) + expected * (1 - factor)) / dispersion
    return np.asarray(np.nan_to_num(ratios))


def in_spans(ratios: Loads) -> Flags:
    """The likeliest path between usual and unusual (Viterbi), for series × bins of `evidence`."""
    switch = SPAN_EVIDENCE / 2
    leads = np.array(ratios.T, order="C")
    leads[0] -= switch
    for now in range(1, len(leads)):
        leads[now] += np.minimum(np.maximum(leads[now - 1], -switch), switch)
    is_in, is_open = leads > switch, leads > -switch
    for now in range(len(leads) - 2, -1, -1):
        is_in[now] |= is_open[now] & is_in[now + 1]
    return np.ascontiguousarray(is_in.T)


def runs(flags: Flags) -> tuple[Ints, Ints, Ints]:
    """The series, first bin and bin after the last, of each run of true flags."""
    series, edges = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
    return series[::2], edges[::2], edges[1::2]
