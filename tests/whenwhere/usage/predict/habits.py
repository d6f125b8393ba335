"""A log whose true probabilities are known."""

import numpy as np

from tests.support import records

KEEPS_PLACE, USUAL_APP = 0.7, 0.8


def habitual_records(users=40, hours=150, seed=0):
    """Each hour a user stays, or takes the next of their four places. A place has a usual app."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        places, apps = rng.permutation(20)[:4], rng.permutation(8)
        at = np.cumsum(rng.random(hours) > KEEPS_PLACE) % 4
        using = np.where(rng.random(hours) < USUAL_APP, at, 4)
        rows += [
            (f"u{user}", h, f"l{places[at[h]]}", f"a{apps[using[h]]}", 1) for h in range(hours)
        ]
    return records(rows)
