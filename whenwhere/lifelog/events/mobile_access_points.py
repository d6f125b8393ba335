"""Tells an access point that travels with the phone, as a bus's does, from a fixed one.

A contact is a run of one access point's readings. A transient access point has no contact of more
than a few minutes, and any other is steady. A fixed one is heard beside steady ones. A mobile one
is heard beside few of those, while transient ones go by. A logistic model weighs the two.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.lifelog.events import mobile_weights
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US

PASSING_US = 3 * MINUTE_US
"""A walker hears an access point for less than this. The fit of `mobile_weights` depends on it."""

_CONTACT_BREAK_US = 65 * MINUTE_US  # so that hourly scans still form contacts
_APPROACH_US = 90 * SECOND_US
_USUAL_RIDE_US = 60 * MINUTE_US


def is_mobile(time_us: Ints, scan: Ints, access_point: Ints) -> Flags:
    """Returns whether each Wi-Fi reading is of an access point that travels with the phone.

    Each user has access points of their own, and readings in time order.
    """
    contact, contacts = find_contacts(time_us, scan, access_point)
    weighed = sum(weight * pl.col(name) for name, weight in mobile_weights.WEIGHTS.items())
    # The labelled recordings are too short to show that long rides are rarer than long stays.
    prior = -(pl.col("usual_us") / _USUAL_RIDE_US - 1).clip(0)
    log_odds = mobile_weights.INTERCEPT + weighed + prior
    verdicts = contacts.select(pl.col("has_transients") & (log_odds > 0)).to_series()
    return np.asarray(verdicts.to_numpy()[contact])


def find_contacts(time_us: Ints, scan: Ints, access_point: Ints) -> tuple[Ints, pl.DataFrame]:
    """Returns each reading's contact number, and a row of the model's features for each contact.

    Without `has_transients` nothing shows movement, and the model is not asked. `usual_us` is the
    length of the access point's contacts, averaged over the time spent in them.
    """
    order = np.argsort(access_point, kind="stable")
    # A logger that reports every second has each access point in a scan several times.
    is_distinct = _changes(access_point[order]) | _changes(scan[order])
    kept = order[is_distinct]
    contact, contacts = _contacts(time_us[kept], scan[kept], access_point[kept])
    in_given_order = np.empty(len(order), np.int32)
    in_given_order[order] = contact[np.cumsum(is_distinct) - 1]
    return in_given_order, contacts


def _contacts(time_us: Ints, scan: Ints, access_point: Ints) -> tuple[Ints, pl.DataFrame]:
    """Returns what `find_contacts` does, for readings sorted by access point and then by time."""
    wait_us = np.diff(time_us, prepend=0)
    is_first = _changes(access_point) | (wait_us > _CONTACT_BREAK_US)
    contact, first, last = _runs(is_first)
    length_us, owner = time_us[last] - time_us[first], access_point[first]
    is_lasting, readings = length_us >= PASSING_US, last - first + 1
    is_steady = (np.bincount(owner, is_lasting) > 0)[access_point]

    def in_scan(is_counted: Flags) -> Floats:
        """Counts for each reading the marked readings of its scan."""
        return np.asarray(np.bincount(scan, is_counted)[scan], np.float64)

    def mean(values: Flags | Floats) -> Floats:
        """Returns the mean of the values over each contact."""
        return np.asarray(np.bincount(contact, values) / readings)

    # Anyone who walks up to a house, or away from it, hears transients beside its access point.
    is_back = (wait_us > PASSING_US) & (np.diff(scan, prepend=0) > 1)
    visit, came, went = _runs(is_first | is_back)
    is_inner = time_us > (time_us[came] + _APPROACH_US)[visit]
    is_inner &= time_us < (time_us[went] - _APPROACH_US)[visit]
    share = mean(is_inner & (in_scan(~is_steady) > 0))
    # Access points that are mostly heard together move together, so one can witness for another.
    highest = np.zeros(scan.max(initial=0) + 1)
    np.maximum.at(highest, scan, share[contact])
    has_transients = is_lasting & (mean(highest[scan] > 0) > 0.5)
    usual_us = np.bincount(owner, length_us**2.0) / np.bincount(owner, length_us).clip(1)
    return contact, pl.DataFrame(
        {
            "has_transients": has_transients,
            "usual_us": usual_us[owner],
            "log_steady_per_scan": np.log(mean(in_scan(is_steady)).clip(1)),
            "log_share_with_transients": np.log(np.where(has_transients, mean(highest[scan]), 1)),
        }
    )


def _changes(numbers: Ints) -> Flags:
    """Returns whether each number differs from the one before it."""
    return np.asarray(np.diff(numbers, prepend=-1) != 0)


def _runs(is_first: Flags) -> tuple[Ints, Ints, Ints]:
    """Returns each row's run number, and each run's first and last row."""
    first = np.flatnonzero(is_first)
    return np.cumsum(is_first, dtype=np.int32) - 1, first, np.append(first, len(is_first))[1:] - 1
