"""Gaps: the times when a phone is off and records nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from whenwhere.base.arrays import Flags, Ints
from whenwhere.simulator.clock import HOUR_S, MINUTE_S, timeline_key
from whenwhere.simulator.diary import Diary
from whenwhere.simulator.draws import draw_skewed
from whenwhere.simulator.people import People


@dataclass(frozen=True)
class Gaps:
    """Holds the times when phones are off, by person and time. They do not overlap."""

    person: Ints
    start_s: Ints
    end_s: Ints

    def started_by(self, person: Ints, time_s: Ints) -> Ints:
        """Counts the gaps that have started by each time, in the order of people and then time."""
        starts = timeline_key(self.person, self.start_s)
        return np.searchsorted(starts, timeline_key(person, time_s), side="right")

    def cover(self, person: Ints, time_s: Ints) -> Flags:
        """Returns whether each person's phone is off at each time."""
        ends = timeline_key(self.person, self.end_s)
        ended = np.searchsorted(ends, timeline_key(person, time_s), side="right")
        return self.started_by(person, time_s) > ended


def draw_gaps(people: People, diary: Diary, random: Generator) -> Gaps:
    """Draws when phones are off. Gaps start at random, and last from 15 minutes to two days."""
    person, start_s = diary.draw_moments(people.gaps_per_day, random)
    duration_s = draw_skewed(2 * HOUR_S, 0.9, len(person), random).clip(15 * MINUTE_S, 48 * HOUR_S)
    end_s = np.minimum(start_s + duration_s.astype(np.int64), diary.until_s[person])
    # A phone that is already off cannot be switched off.
    latest_end = np.maximum.accumulate(timeline_key(person, end_s))
    is_new = timeline_key(person, start_s) > np.append(-1, latest_end)[:-1]
    return Gaps(person[is_new], start_s[is_new], end_s[is_new])
