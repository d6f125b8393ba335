"""Finds busy locations that fall silent together, where no single silence would tell.

In a thin log a quiet afternoon at one location is a person who is away. At ten it is an outage.
"""

import numpy as np

from whenwhere.base.arrays import Flags
from whenwhere.usage.load.history import Judged
from whenwhere.usage.load.spans import DROP_FACTOR, SPAN_EVIDENCE, evidence, in_spans, runs

POOLED_LOCATIONS = 32
# What a location must add to its group's log-likelihood ratio to be named.
_OWN_EVIDENCE = 0.5


def joint_drops(busiest: Judged) -> Flags:
    """Flags the cells in which several of the busiest locations drop together.

    It pools the evidence of the two busiest, which come first, of the three busiest, and so on.
    """
    ratios = evidence(busiest.observed, busiest.expected, busiest.drop_dispersion, DROP_FACTOR)
    pooled = np.cumsum(ratios, axis=0)
    spans = zip(*runs(in_spans(pooled)), strict=True)
    is_drop = np.zeros(ratios.shape, bool)
    for last, start, end in sorted(spans, key=lambda s: -pooled[s[0], s[1] : s[2]].sum()):
        own = ratios[: last + 1, start:end].sum(axis=1)
        # One location's outage, however clear, says nothing of the others.
        is_shared = np.minimum(own, SPAN_EVIDENCE / 3).sum() > SPAN_EVIDENCE
        if is_shared and not is_drop[:, start:end].any():
            is_drop[np.flatnonzero(own > _OWN_EVIDENCE), start:end] = True
    return is_drop
