"""One user's time, cut into stretches of one state, and how several such cuts are combined."""

from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Ints

UNKNOWN, STATIONARY, MOVING = 0, 1, 2
STATES = ("unknown", "stationary", "moving")
SECOND_US = 10**6
MINUTE_US = 60 * SECOND_US
ROUNDING_GAP_US = 2 * MINUTE_US  # between given intervals, a shorter gap is rounding
_FRAGMENT_US = 15 * MINUTE_US


class Frames(NamedTuple):
    """Holds stretches of time in one state each. Frame i is from `bounds_us[i]` to the next."""

    bounds_us: Ints
    state: Ints

    def state_after(self, time_us: Ints) -> Ints:
        """Returns the state that holds just after each time: unknown outside the frames."""
        padded = np.concatenate([[UNKNOWN], self.state, [UNKNOWN]])
        return np.asarray(padded[self.bounds_us.searchsorted(time_us, "right")])

    def known_us(self, bounds_us: Ints) -> Ints:
        """Returns how much of the time between each two of these bounds has a known state."""
        if not len(self.state):
            return np.zeros(len(bounds_us) - 1, np.int64)
        is_known = np.concatenate([self.state != UNKNOWN, [False]])
        lengths_us = (self.bounds_us[1:] - self.bounds_us[:-1]) * is_known[:-1]
        before = np.concatenate([[0], lengths_us.cumsum()])
        within = np.maximum(bounds_us, self.bounds_us[0])
        frame = self.bounds_us.searchsorted(within, "right") - 1
        known: Ints = before[frame] + (within - self.bounds_us[frame]) * is_known[frame]
        return known[1:] - known[:-1]


NO_FRAMES = Frames(np.zeros(0, np.int64), np.zeros(0, np.int64))


def judge_intervals(start_us: Ints, end_us: Ints, state: Ints) -> Frames:
    """Returns frames of the input's whole visits and trips. One inside another adds nothing."""
    order = np.lexsort((-end_us, start_us))
    start_us, end_us, state = start_us[order], end_us[order], state[order]
    start_us = np.maximum(start_us, np.maximum.accumulate(np.append(0, end_us))[:-1])
    is_new = start_us < end_us
    start_us, end_us, state = start_us[is_new], end_us[is_new], state[is_new]
    end_us[:-1] = np.where(start_us[1:] - end_us[:-1] <= ROUNDING_GAP_US, start_us[1:], end_us[:-1])
    bounds = np.column_stack([start_us, end_us]).ravel()
    with_gaps = np.column_stack([state, np.full_like(state, UNKNOWN)]).ravel()
    return Frames(bounds, with_gaps[:-1])


def combine(given: Frames, by_priority: list[Frames], first_us: int, last_us: int) -> Frames:
    """Merges sets of frames into events, in which each moment takes the first known state.

    Frames of one state are joined. A `given` visit comes first, and is joined to no other visit,
    only to a fragment of a stay beside it.
    """
    if first_us == last_us:
        return Frames(np.array([first_us, last_us]), np.array([UNKNOWN]))
    span_us = np.array([first_us, last_us])
    bounds = np.union1d(span_us, np.concatenate([f.bounds_us for f in (given, *by_priority)]))
    state = given.state_after(bounds[:-1])
    for frames in by_priority:
        state = np.where(state == UNKNOWN, frames.state_after(bounds[:-1]), state)
    is_cut = np.zeros(len(bounds), np.bool_)
    is_cut[bounds.searchsorted(given.bounds_us)] = True
    is_cut[1:-1] = is_cut[1:-1] & (state[1:] == STATIONARY) | (state[1:] != state[:-1])
    is_cut[0] = is_cut[-1] = True
    events = Frames(bounds[is_cut], state[is_cut[:-1]])
    return _without_fragments(events, given) if len(given.state) else events


def _without_fragments(events: Frames, given: Frames) -> Frames:
    """Joins each short detected stay to a stay that it touches, the earlier if there are two."""
    is_stay = events.state == STATIONARY
    is_fragment = is_stay & (np.diff(events.bounds_us) < _FRAGMENT_US)
    is_fragment &= given.state_after(events.bounds_us[:-1]) == UNKNOWN
    joins_earlier = is_fragment & np.append(False, is_stay[:-1])
    takes_earlier = is_stay & np.append(False, (is_fragment & ~joins_earlier)[:-1])
    starts = ~joins_earlier & ~takes_earlier
    return Frames(events.bounds_us[np.append(starts, True)], events.state[starts])
