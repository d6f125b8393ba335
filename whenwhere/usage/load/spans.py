"""Finds the stretches of time in which a load is far from its usual."""

import math

import numpy as np

from whenwhere.base.arrays import Flags, Ints
from whenwhere.usage.load.usual import Loads, or_zero

DROP_FACTOR, SURGE_FACTOR = 0.1, 4.0
# The log-likelihood ratio that a span must gather.
SPAN_EVIDENCE = 20.0
_SWITCH = SPAN_EVIDENCE / 2


def evidence(observed: Loads, expected: Loads, dispersion: Loads, factor: float) -> Loads:
    """Returns each bin's quasi-Poisson log-likelihood ratio of `factor` times usual to usual."""
    ratios = (observed * float(np.log(factor)) + expected * (1 - factor)) / dispersion
    return or_zero(np.asarray(ratios))


def in_spans(ratios: Loads) -> Flags:
    """Flags the unusual bins on the likeliest path (Viterbi), for series × bins of `evidence`."""
    is_in = np.zeros(ratios.shape, bool)
    possible = np.flatnonzero(np.maximum(ratios, 0).sum(axis=1, dtype=np.float64) > SPAN_EVIDENCE)
    if len(possible):
        leads = _leads(ratios[possible])
        # A span lasts from where the lead leaves its floor to where it was last at its ceiling.
        series, starts, _ = runs(leads > -_SWITCH)
        at_ceiling = np.flatnonzero(leads >= _SWITCH)
        run = np.searchsorted(series * leads.shape[1] + starts, at_ceiling, "right") - 1
        is_last = np.diff(run, append=-1) != 0
        for n, last in zip(run[is_last], at_ceiling[is_last] % leads.shape[1], strict=True):
            is_in[possible[series[n]], starts[n] : last + 1] = True
    return is_in


def _leads(ratios: Loads) -> Loads:
    """Returns how far the unusual state leads after each bin, at most the cost of a switch.

    Time is cut into pieces that are all walked at once, so NumPy takes about 3√bins steps. That
    works since a whole piece acts like one bin: it adds its sum, and has a floor and a ceiling.
    """
    series, bins = ratios.shape
    length = math.isqrt(bins)
    padded = np.pad(np.clip(ratios, -SPAN_EVIDENCE, SPAN_EVIDENCE), ((0, 0), (0, -bins % length)))
    steps = np.ascontiguousarray(padded.reshape(series, -1, length).T)

    def walk(start: Loads | float) -> Loads:
        leads = np.empty_like(steps)
        for step, lead in zip(steps, leads, strict=True):
            start = np.minimum(np.maximum(start + step, -_SWITCH), _SWITCH, out=lead)
        return leads

    sums, floors, ceilings = steps.sum(axis=0), walk(-_SWITCH)[-1], walk(_SWITCH)[-1]
    starts = np.full_like(sums, -_SWITCH)
    for n in range(len(starts) - 1):
        starts[n + 1] = np.minimum(np.maximum(starts[n] + sums[n], floors[n]), ceilings[n])
    return walk(starts).T.reshape(series, -1)[:, :bins]


def runs(flags: Flags) -> tuple[Ints, Ints, Ints]:
    """Returns the series, the first bin and the bin after the last, of each run of true flags."""
    changes = np.diff(flags, axis=1, prepend=False, append=False)
    series, edges = np.divmod(np.flatnonzero(changes), changes.shape[1])
    return series[::2], edges[::2], edges[1::2]
