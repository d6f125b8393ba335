"""Draws a release in rounds. Between rounds it sees only noisy statistics."""

import datetime as dt
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, sums_by
from whenwhere.base.shards import Compute
from whenwhere.inputs.limits import FIRST_YEAR
from whenwhere.privacy.core.dates import clear_of_expiry
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.privacy.core.rounds import Rounds
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.privacy.traces.contributions import (
    LENGTH_KINDS,
    Round,
    count_district_votes,
    count_districts,
    count_joints,
    count_margins,
    count_shard,
    count_sizes,
    listed_points_m,
)
from whenwhere.privacy.traces.districts import children, resolution_of, towers_and_districts
from whenwhere.privacy.traces.location_pairs import areas_of
from whenwhere.privacy.traces.release import (
    LENGTH_EDGES,
    RECORD_EDGES,
    TIDE_EDGES_HOURS,
    Release,
    sides_of,
)

_PATTERNS = 20
_ACTIVITY_CLASSES = 4
_SURE_SIGMAS = 5.5  # noise alone takes some run of months that high about once in 1,000 releases
_LIKELY_SIGMAS = 2.5
_OWN_GROUP_SIGMAS = 0.3
# Exact noise costs about 12 microseconds a cell.
_MAX_LOCATION_GROUPS, _MAX_JOINT_CELLS, _MAX_PAIRED_GROUPS = 4096, 1_000_000, 256
_USED_DISTRICT_SIGMAS, _MAX_DISTRICTS = 2, 5000
_MIN_AREAS, _LIKELY_MOVES_PER_AREA = 16, 8
_COMMUTE_PAIRS_PER_SIGMA = 4
_EMPHASIS_POWER, _RARE_SHARE = 0.35, 0.2  # the rarest rows, with that share of use, count alike
_EMPHASISED_LENGTH = 0.6  # of the plain one, since a user's heaviest cells are mostly common ones
_STEPS_OF_A_WHOLE_VOTE = 4  # fewer say little about how often a user moves
_PLACEHOLDER_DATES = (dt.date(FIRST_YEAR, 1, 1), dt.date(FIRST_YEAR, 1, 28))


def draw_release(
    shards: Sequence[pl.DataFrame | Path],
    terms: Terms,
    compute: Compute,
    kept_out: Iterable[str] = (),
    district_of_tower: Mapping[str, str] | None = None,
) -> Release:
    """Draws noisy statistics of the shards' `usage_records`, at a cost of the terms' ε and δ.

    `district_of_tower` serves terms whose towers have districts. It must not depend on the log.
    """
    budget = TracesBudget(terms)
    terms = clear_of_expiry(terms, shards, budget)
    release = Release(terms=terms, cost=budget.cost)

    rounds = Rounds(shards, budget, compute)
    cells, kept_out = release.cells, list(kept_out)
    fallback: dict[str, str] = {}

    def measure(counter: Round) -> dict[str, list[str]]:
        """Adds a round's noisy statistics to the release, and returns the ids that it selected."""
        work = functools.partial(count_shard, counter, terms, cells, kept_out, fallback=fallback)
        selected = {}
        for name in rounds.count(work):
            if name.endswith("_votes"):
                selected[name], release.statistics[name] = rounds.select(name)
            elif budget.covers(name):
                release.statistics[name] = rounds.noisy_array(name)
        return selected

    selected = measure(count_sizes)
    if terms.selects_districts:
        resolution = resolution_of("districts", terms)
        cells.districts = children(selected["location_votes"], resolution).ids
        measure(count_districts)
        cells.listings["location"] = children(
            _used_districts(release), resolution_of("locations", terms)
        )
    elif terms.towers_have_districts:
        towers, mapped = selected["location_votes"], district_of_tower or {}
        rest = {tower: mapped[tower] for tower in mapped.keys() - towers}
        districts = measure(functools.partial(count_district_votes, rest))["district_votes"]
        cells.listings["location"] = towers_and_districts(towers, districts, mapped)
        fallback = rest
    for side in sides_of(terms):
        listing = terms.public.get(side) or Listing(ids=selected[f"{side}_votes"])
        cells.listings.setdefault(side, listing)
    budget.fit_to_lists(cells.listings)
    _plan_margins(release, budget)
    measure(count_margins)
    _plan_joints(release, budget)
    measure(count_joints)
    return release


def _used_districts(release: Release) -> list[str]:
    """Returns the districts whose noisy counts stand clear of the noise, the busiest first."""
    sigmas = release.statistics["districts"].sigmas
    busiest = np.argsort(-sigmas, kind="stable")[:_MAX_DISTRICTS]
    return [release.cells.districts[n] for n in busiest if sigmas[n] > _USED_DISTRICT_SIGMAS]


def _plan_margins(release: Release, budget: TracesBudget) -> None:
    """Chooses the dates and the clipping bounds for the round of `count_margins`."""
    cells, bound = release.cells, functools.partial(_set_bound, release, budget)
    _choose_dates(release)
    bound("days", "pair", len(cells.dates))
    bound("hours", "hour", 48)
    for side in sides_of(release.terms):
        bound(f"{side}s", side, len(cells.listings[side].ids))


def _plan_joints(release: Release, budget: TracesBudget) -> None:
    """Chooses the groups, areas, patterns, classes and bounds for the round of `count_joints`."""
    cells, bound = release.cells, functools.partial(_set_bound, release, budget)
    uses = {side: marginals.item_sigmas(release, side) for side in sides_of(release.terms)}
    locations = _group(release, "location", uses["location"], _MAX_LOCATION_GROUPS)
    apps = (
        _group(release, "app", uses["app"], _MAX_JOINT_CELLS // locations) if "app" in uses else 0
    )
    points = listed_points_m(cells.listings["location"])
    # Most pairs of areas have next to no commuters, so there may be several for each that shows.
    pairs = _COMMUTE_PAIRS_PER_SIGMA * release.users / budget.noise_users("commutes")
    commute_areas = int(np.clip(np.sqrt(pairs), _MIN_AREAS, _MAX_PAIRED_GROUPS))
    if np.isnan(points).all():
        cells.paired_groups = min(locations, _MAX_PAIRED_GROUPS)
        cells.areas = np.minimum(cells.groups["location"], cells.paired_groups - 1).tolist()
        cells.commute_areas = np.minimum(cells.groups["location"], commute_areas - 1).tolist()
    else:
        # An area with fewer users than the noise could show none of its moves.
        most = np.clip(release.users / budget.noise_users("moves"), _MIN_AREAS, _MAX_PAIRED_GROUPS)
        cells.areas, cells.commute_areas = (
            areas_of(points, np.append(uses["location"], 0), int(n)).tolist()
            for n in (most, commute_areas)
        )
    cells.pattern_of_slot = _equal_parts(
        marginals.hours(release).sum(axis=(0, 1)).ravel(), _PATTERNS
    )
    classes = _equal_parts(marginals.records(release), _ACTIVITY_CLASSES)
    cells.activity_edges = RECORD_EDGES[np.unique(classes, return_index=True)[1]].tolist()
    bound("others", "location", 4)
    bound("nearness", "pair", cells.paired_groups**2 or 16)
    bound("area_times", "hour", commute_areas * _PATTERNS)
    bound("location_times", "hour", locations * _PATTERNS)
    if budget.covers("location_apps"):
        bound("app_hours", "pair", apps * _PATTERNS)
        bound("app_days", "app", apps)
        bound("location_apps", "pair", locations * apps)
        of_locations, of_apps = (
            sums_by(np.array(cells.groups[side]), np.append(uses[side], 0)) for side in uses
        )
        _emphasise(release, "app_hours", of_apps, marginals.hours(release).sum(axis=(0, 1, 2)))
        _emphasise(release, "location_apps", of_locations, of_apps)
    bound("moves", "move", _LIKELY_MOVES_PER_AREA * max(cells.areas))
    bound("tides", "move", _LIKELY_MOVES_PER_AREA * commute_areas * len(TIDE_EDGES_HOURS))
    bound("departures", "move", 2 * _PATTERNS)
    bound("day_sizes", "day", 16)
    if budget.covers("move_lengths"):
        bound("move_lengths", "move", 12)
    bound("gaps", "location", 24)
    cells.bounds["mobility"] = _STEPS_OF_A_WHOLE_VOTE


def _set_bound(release: Release, budget: TracesBudget, name: str, kind: str, size: int) -> None:
    """Sets the length to which users are clipped in a statistic of `size` cells.

    A low bound skews a table towards light users, and a high one drowns it in noise.
    The two errors are alike when as many users are cut as the table has noise in all.
    """
    noise_users = size * budget.noise_users(name)
    cut_share = np.clip(noise_users / max(release.users, 1), 0.03, 0.9)
    lengths = release.statistics["lengths"].sigmas[LENGTH_KINDS.index(kind)]
    # Noise alone lifts a lone bucket now and then, which must not set the bound far too high.
    is_high = np.pad(lengths > _LIKELY_SIGMAS, 1)
    is_real = (lengths > _SURE_SIGMAS) | (is_high[1:-1] & (is_high[:-2] | is_high[2:]))
    users_up_to = np.cumsum(np.where(is_real, lengths, 0))
    bucket = np.searchsorted(users_up_to, (1 - cut_share) * users_up_to[-1])
    release.cells.bounds[name] = float(LENGTH_EDGES[bucket]) * 2**0.25


def _emphasise(release: Release, name: str, rows: Floats, columns: Floats) -> None:
    """Lets a record count for more in a table's rarer rows and columns, given their likely use.

    A user's length is limited, and less of it then goes to cells that clear the noise anyway.
    """

    def emphasis(uses: Floats) -> list[float]:
        shares = (uses + 1e-9) / (uses + 1e-9).sum()
        ascending = np.sort(shares)
        floor = ascending[np.searchsorted(np.cumsum(ascending), _RARE_SHARE)]
        weights = np.maximum(shares, floor) ** -_EMPHASIS_POWER
        return list(np.round(weights / np.sqrt(shares @ weights**2), 4).tolist())

    release.cells.emphases[name] = emphasis(rows), emphasis(columns)
    release.cells.bounds[name] *= _EMPHASISED_LENGTH


def _choose_dates(release: Release) -> None:
    """Sets the release's dates: those of months that stand out, or the window, or four weeks."""
    first, last = release.terms.window
    month = np.timedelta64(1, "M")
    starts = np.datetime64(str(FIRST_YEAR), "M") + month * _significant_cells(
        release.statistics["months"].sigmas
    )
    days = (np.arange(start, start + month, dtype="M8[D]").tolist() for start in starts)
    dates = [day for of_month in days for day in of_month if (first or day) <= day <= (last or day)]
    if not dates:
        span = _PLACEHOLDER_DATES[1] - _PLACEHOLDER_DATES[0]
        start = first or (last - span if last else _PLACEHOLDER_DATES[0])
        dates = pl.date_range(start, last or start + span, eager=True).to_list()
        release.cells.dates_are_invented = not (first and last)
    release.cells.dates = dates
    is_off = release.terms.calendar.are_days_off(np.array(dates, "M8[D]"))
    release.cells.days_off = [*itertools.compress(dates, is_off)]


def _significant_cells(sigmas: Floats) -> Ints:
    """Returns the cells that clear the noise alone, and the run that most clearly does so."""
    sums, is_sure = np.append(0, np.cumsum(sigmas)), sigmas > _SURE_SIGMAS
    runs = ((sums[n:] - sums[:-n], n) for n in range(1, len(sums)))
    strength, start, length = max((run.max() / n**0.5, run.argmax(), n) for run, n in runs)
    is_sure[start : start + length] |= strength > _SURE_SIGMAS
    return np.flatnonzero(is_sure)


def _group(release: Release, side: str, likely_sigmas: Floats, max_groups: int) -> int:
    """Sorts a side's listed items into at most `max_groups` groups, and returns how many there are.

    Busiest first, each item that stands out gets a group. Then come the rest, then `OTHER`.
    """
    sigmas = release.statistics[f"{side}s"].sigmas
    rank = np.argsort(np.argsort(-sigmas, kind="stable"))
    own = min(int((likely_sigmas > _OWN_GROUP_SIGMAS).sum()), max_groups - 2)
    groups: Ints = np.minimum(rank, own)
    release.cells.groups[side] = [*groups.tolist(), int(groups.max(initial=-1)) + 1]
    return release.cells.groups[side][-1] + 1


def _equal_parts(shares: Floats, parts: int) -> list[int]:
    """Cuts the cells into runs of about equal shares, and returns each cell's run number."""
    middles = (np.cumsum(shares) - shares / 2) / shares.sum()
    part = np.minimum((middles * parts).astype(np.int64), parts - 1)
    return list(np.unique(part, return_inverse=True)[1].tolist())
