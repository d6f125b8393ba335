"""When an invented person has records: on which dates, and in which bins of each."""

import numpy as np

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.randomness import keyed_uniform
from whenwhere.privacy.traces import marginals, sampling
from whenwhere.privacy.traces.generative_model import DayModel, cumulative
from whenwhere.privacy.traces.release import (
    DAY_SIZE_EDGES,
    GAP_EDGES_MINUTES,
    RANKS,
    RECORD_EDGES,
    Release,
    bucket_of,
)
from whenwhere.privacy.traces.sampling import kth_smallest, pick

_TRIAL_PEOPLE, _TRIAL_DAYS, _TRIAL_ROUNDS = 200, 4, 6


def fit_bursts(release: Release, model: DayModel) -> float:
    """Finds by trials the `burst_bins` at which a day's records have the released gaps."""
    gaps, users = marginals.gaps(release).sum(axis=1), cumulative(marginals.records(release))
    records = RECORD_EDGES[np.searchsorted(users, (np.arange(_TRIAL_PEOPLE) + 0.5) / _TRIAL_PEOPLE)]
    activity = bucket_of(records, release.cells.activity_edges)
    drawn = np.minimum(records, min(_TRIAL_DAYS, model.max_days) * model.max_records)
    keys = np.arange(_TRIAL_PEOPLE, dtype=np.uint64)
    person = np.repeat(np.arange(_TRIAL_PEOPLE), drawn)
    tilts = np.ones((_TRIAL_PEOPLE, *model.rank_times().shape[1:]))
    model = model._replace(bins=model.bins.sum(axis=0, keepdims=True))
    kind = np.zeros(_TRIAL_PEOPLE, np.int64)
    buckets = np.arange(len(gaps))
    low, high = 0.0, np.log(model.pattern.shape[1] / 4 + 1)
    for _ in range(_TRIAL_ROUNDS):
        middle = (low + high) / 2
        day, bin_ = draw_days(
            model, keys, run_offsets(drawn), activity, kind, np.exp(middle), tilts
        )
        follows = (np.diff(day) == 0) & (np.diff(person) == 0)
        minutes = np.diff(bin_)[follows] * release.terms.bin_minutes
        bucket = bucket_of(minutes, GAP_EDGES_MINUTES)
        found = np.bincount(bucket, (records / drawn)[person[1:][follows]], len(gaps)) + 1e-9
        is_loose = np.average(buckets, weights=found) > gaps @ buckets
        low, high = (middle, high) if is_loose else (low, middle)
    return float(np.exp(low))


def draw_days(
    model: DayModel,
    keys: Ints,
    start: Ints,
    activity: Ints,
    kind: Ints,
    burst_bins: float,
    tilts: Floats,
) -> tuple[Ints, Ints]:
    """Draws the day and the bin of each record, by person and in order, with no bin twice.

    `tilts` multiply the `model.bins` of a person's `kind`, by person, rank and pattern.
    """
    day, bin_ = np.empty((2, start[-1]), np.int64)
    dates, bins = len(model.date_share), model.pattern.shape[1]
    scratch = np.empty(dates), np.empty(dates, np.int64), np.empty(bins), np.empty(max(dates, bins))
    _draw_days(model, keys, start, activity, kind, burst_bins, tilts, day, bin_, *scratch)
    return day, bin_


@allocation_free
def _draw_days(
    model: DayModel,
    keys: Ints,
    start: Ints,
    activity: Ints,
    kind: Ints,
    burst_bins: float,
    tilts: Floats,
    day: Ints,
    bin_: Ints,
    sizes: Floats,
    dates: Ints,
    shares: Floats,
    arrivals: Floats,
) -> None:
    """Fills in `day` and `bin_` for `draw_days`. The four arrays after them are scratch space."""
    bins, most = len(shares), model.max_records
    for person in range(len(keys)):
        key, row, end = keys[person], start[person], start[person + 1]
        days = _draw_day_sizes(model, key, activity[person], end - row, sizes)
        _draw_distinct(model.date_share, key, sampling.DATE, 0, 1.0, arrivals, dates[:days])
        left = 0.0
        for number in range(days):
            # Someone who is seen on most dates can show the quiet ones only by fewer records.
            sizes[number] *= model.date_share[dates[number]] ** (days / len(dates))
            left += sizes[number]
        for number in range(days):
            date, later = dates[number], days - number - 1
            size = int((end - row) * sizes[number] / left + 0.5)
            size = min(min(max(max(size, 1), end - row - later * most), most), end - row - later)
            left -= sizes[number]
            day_type = model.day_type[date]
            for each in range(bins):
                shares[each] = 0
                for rank in range(RANKS):
                    tilt = tilts[person, rank, model.pattern[day_type, each]]
                    shares[each] += tilt * model.bins[kind[person], rank, day_type, each]
            drawn = bin_[row : row + size]
            _draw_distinct(shares, key, sampling.BIN, date * bins, burst_bins, arrivals, drawn)
            for _ in range(size):
                day[row] = date
                row += 1


@inlined
def _draw_day_sizes(
    model: DayModel, key: np.uint64, activity: int, records: int, sizes: Floats
) -> int:
    """Fills `sizes` until days hold about `records` or dates run out, and returns the days."""
    total, max_days = 0, min(records, model.max_days)
    for days in range(max_days):
        bucket = pick(model.sizes[activity], keyed_uniform(key, sampling.DAY_SIZE, days))
        low, high = DAY_SIZE_EDGES[bucket], DAY_SIZE_EDGES[bucket + 1]
        size = int(low + (high - low) * keyed_uniform(key, sampling.WITHIN_SIZE, days))
        size = min(size, model.max_records)
        # Dates run out for some, so the others need more of them. That concerns only a full diary.
        fullness = model.fullness ** (((days + 1) / model.max_days) ** 2)
        if (total + size / 2) * fullness > records and days * model.max_records >= records:
            return days
        sizes[days], total = size, total + size
    return max_days


@inlined
def _draw_distinct(
    shares: Floats,
    key: np.uint64,
    purpose: int,
    first: int,
    run: float,
    arrivals: Floats,
    drawn: Ints,
) -> None:
    """Fills `drawn` with ascending cells, each with a chance close to its length × their share.

    Neighbouring cells share their luck, in runs of mean length `run`.
    """
    size, total, wait, found = len(drawn), 0.0, 0.0, 0
    for share in shares:
        total += share
    for cell in range(len(shares)):
        if not cell or size == 1 or keyed_uniform(key, sampling.BURST, first + cell) * run < 1:
            wait = -np.log(keyed_uniform(key, purpose, first + cell))
        arrivals[cell] = wait / (1e-300 - np.log1p(-min(shares[cell] * (size / total), 0.99)))
    last = kth_smallest(arrivals[: len(shares)], size)
    for cell in range(len(shares)):
        if arrivals[cell] <= last and found < size:
            drawn[found] = cell
            found += 1
