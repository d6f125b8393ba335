"""How many users a log would need for its traces to be more than noise."""

import numpy as np

from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.privacy.traces.release import Release, sides_of

_COVERED_SHARE, _MIN_COVERED_SHARE = 0.8, 0.1
_USERS_PER_SIGMA = 100  # for the spread of activity and variety to show
_VOTE_GAIN = 1.5  # a rare item has more of the votes than of the uses
_DISTRICT_SIGMAS = 2  # a cell is one of many unused ones, and its district has to show too


def users_needed(release: Release) -> int:
    """Estimates from a release alone how many users lift four fifths of the uses clear of noise.

    A user adds about 1 to a count in all, once the heavy users are cut to length. Where too little
    was selected to reach that share, the share is taken to grow with the number of users.
    """
    terms, budget = release.terms, TracesBudget(release.terms)
    budget.fit_to_lists(release.cells.listings)
    needed = [_USERS_PER_SIGMA * budget.noise_users("records")]
    for side in sides_of(terms):
        shares = np.sort(marginals.items(release, side)[:-1])[::-1]
        bar = budget.noise_users(f"{side}s")
        if side == "location" and terms.selects_districts:
            bar *= _DISTRICT_SIGMAS
        elif side not in terms.public:
            bar = budget.threshold_users(f"{side}_votes") / _VOTE_GAIN
        if side not in terms.public and shares.sum() < _COVERED_SHARE:
            needed.append(release.users * _COVERED_SHARE / max(shares.sum(), _MIN_COVERED_SHARE))
        elif shares.any():
            needed.append(
                bar / shares[np.argmax(np.cumsum(shares) >= _COVERED_SHARE * shares.sum())]
            )
    return int(float(f"{max(needed):.2g}"))
