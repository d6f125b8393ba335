"""Counts a shard's users so that none of them can move a statistic by more than one `UNIT`.

Every statistic is a sum over users of a vector that depends on that user's records alone, and that
`clipped_units` has cut to length. There are several rounds: later cells depend on earlier answers.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.geography import geo
from whenwhere.inputs.limits import FIRST_YEAR, LAST_YEAR
from whenwhere.privacy.core.clipping import is_within_item_limit
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.h3_cells import parents
from whenwhere.privacy.core.release import OTHER, Listing, Terms
from whenwhere.privacy.core.rounds import Counts, lazily
from whenwhere.privacy.traces.districts import resolution_of
from whenwhere.privacy.traces.release import (
    ACTIVE_DAY_EDGES,
    DAY_SIZE_EDGES,
    DISTANCE_EDGES_M,
    EVENNESS_CLASSES,
    EVENNESS_LEVELS,
    GAP_EDGES_MINUTES,
    KINDS,
    LENGTH_EDGES,
    MOBILITY_LEVELS,
    RANKS,
    RECORD_EDGES,
    STEP_EDGES_M,
    TIDE_EDGES_HOURS,
    Cells,
    bucket_of,
    sides_of,
)
from whenwhere.privacy.traces.weighted_rows import (
    Anchors,
    Items,
    WeightedRows,
    clipped_sums,
    entry_users,
    row_lengths,
)
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.records import SIDES

Round = Callable[[WeightedRows], Counts]

LENGTH_KINDS = ("location", "app", "pair", "hour", "move", "day")
MONTHS = 12 * (LAST_YEAR - FIRST_YEAR + 1)
COLUMNS = ("user_id", "bin_start", "local_time", "local_date", "location_id", "app_id", "count")
"""The columns of `usage_records` that are counted."""


def count_shard(
    counter: Round,
    terms: Terms,
    cells: Cells,
    kept_out: list[str],
    shard: pl.DataFrame | Path,
    fallback: Mapping[str, str] | None = None,
) -> Counts:
    """Runs one round of counting on the users of a shard who are not `kept_out`.

    `shard` holds `usage_records`, sorted by user and bin, and all those of each of its users.
    A tower in `fallback` counts as the district that is given there.
    """
    is_kept = ~pl.col("user_id").is_in(pl.Series(kept_out, dtype=pl.String).implode())
    rows = (
        lazily(shard).filter(in_window(terms), is_kept, pl.col("location_id") != "").select(COLUMNS)
    )
    weighted = WeightedRows.of(
        rows.with_columns(pl.col("app_id").fill_null(OTHER)).collect(), terms, cells
    )
    if fallback:
        towers = weighted.items["location"]
        weighted.items["location"] = towers.renamed(towers.ids.replace(fallback))
    return counter(weighted)


def count_sizes(shard: WeightedRows) -> Counts:
    """Counts the users, how active they are, in which months, and their votes for ids to select."""
    location, app = (shard.items[side].of_row for side in SIDES)
    pair = location * (app.max(initial=0) + 1) + app
    hour = (location * 2 + shard.day_type) * MINUTES_PER_DAY + shard.slot
    lengths = [row_lengths(shard.per_user(items)) for items in (location, app, pair, hour)]
    track = shard.track
    lengths.append(row_lengths(track.per_user(*_moves(track, track.items["location"].of_row))))
    lengths.append(row_lengths(track.per_user(*_day_sizes(track))))
    date = pl.col("local_date").dt
    month = shard.column((date.year() - FIRST_YEAR) * 12 + date.month() - 1)
    selected = (side for side in sides_of(shard.terms) if side not in shard.terms.public)
    ids = {side: shard.items[side] for side in selected}
    if shard.terms.selects_districts:
        ids["location"] = _coarser(shard, "regions")
    return {f"{side}_votes": _votes(shard, ids[side]) for side in ids} | {
        "users": shard.histogram(np.zeros(shard.users, np.int64), size=1),
        "records": shard.histogram(bucket_of(shard.records, RECORD_EDGES), size=len(RECORD_EDGES)),
        "lengths": shard.histogram(
            *(bucket_of(n, LENGTH_EDGES) + k * len(LENGTH_EDGES) for k, n in enumerate(lengths)),
            size=len(lengths) * len(LENGTH_EDGES),
        ).reshape(len(lengths), -1),
        "months": shard.table("months", (np.clip(month, 0, MONTHS - 1), MONTHS)),
    }


def count_districts(shard: WeightedRows) -> Counts:
    """Counts records by district of the selected regions."""
    districts = pl.Series(shard.cells.districts, dtype=pl.String)
    ids, of_row = _coarser(shard, "districts")
    district = positions_in(districts, ids)[of_row]
    return {"districts": shard.table("districts", (district, len(districts)), where=district >= 0)}


def count_district_votes(fallback: Mapping[str, str], shard: WeightedRows) -> Counts:
    """Counts votes for districts, from the records at the towers that fall back on them."""
    towers = shard.items["location"]
    district = towers.ids.replace_strict(fallback, default=OTHER, return_dtype=pl.String)
    return {"district_votes": _votes(shard, towers.renamed(district))}


def count_margins(shard: WeightedRows) -> Counts:
    """Counts records by date, by time of day, by location and by app."""
    dates = pl.Series(shard.cells.dates, dtype=pl.Date)
    day = positions_in(dates, shard.times["local_date"])[shard.record]
    slots = MINUTES_PER_DAY // shard.terms.slot_minutes
    location = shard.items["location"].of_row
    anchors = shard.anchors(location)
    who = (anchors.kind[shard.user], KINDS), (shard.rank(location, anchors), RANKS)
    counts: Counts = {
        "days": shard.table("days", (day, len(dates)), where=day >= 0),
        "hours": shard.table("hours", *who, (shard.day_type, 2), (shard.slot, slots)),
    }
    for side in sides_of(shard.terms):
        listing = shard.cells.listings[side]
        item, size = shard.listed_items(side, listing), len(listing.ids)
        counts[f"{side}s"] = shard.table(f"{side}s", (item, size), where=item < size)
    return counts


def count_joints(shard: WeightedRows) -> Counts:
    """Counts how times, locations and apps go together, how varied users are, and their moves."""
    cells, sides = shard.cells, sides_of(shard.terms)
    items = {side: shard.listed_items(side, cells.listings[side]) for side in sides}
    groups = {
        side: (np.array(cells.groups[side])[items[side]], max(cells.groups[side]) + 1)
        for side in sides
    }
    patterns = np.reshape(cells.pattern_of_slot, (2, -1))
    pattern = patterns[shard.day_type, shard.slot], max(cells.pattern_of_slot) + 1
    are_others = [(items[side] == len(cells.listings[side].ids), 2) for side in sides]
    # Unlisted locations are told apart here, so that a commute between two of them is one.
    location = shard.items["location"].of_row
    anchors = shard.anchors(location)
    listed = np.zeros(len(shard.items["location"].ids), np.int64)
    listed[location] = items["location"]
    home, second = listed[anchors.home], listed[anchors.second]
    area = np.array(cells.commute_areas)[items["location"]], max(cells.commute_areas) + 1
    is_away = shard.rank(location, anchors) > 0
    counts: Counts = {
        "others": shard.table("others", *are_others),
        "nearness": _nearness(shard, items["location"], home[shard.user], is_away),
        "area_times": shard.table("area_times", area, pattern),
        "location_times": shard.table("location_times", groups["location"], pattern),
    }
    if shard.terms.has_apps:
        counts["location_apps"] = shard.table("location_apps", *groups.values())
        slot = shard.slot, patterns.shape[1]
        counts["app_hours"] = shard.table("app_hours", groups["app"], slot)
        counts["app_days"] = shard.table("app_days", groups["app"], (shard.day_type, 2))
    activity = bucket_of(shard.records, cells.activity_edges)
    levels = {side: _evenness_level(shard.per_user(items[side]), shard.records) for side in sides}
    for side, level in levels.items():
        counts[f"{side}_evenness"] = shard.histogram(
            activity * EVENNESS_LEVELS + level, size=len(cells.activity_edges) * EVENNESS_LEVELS
        ).reshape(-1, EVENNESS_LEVELS)
    counts["kinds"] = shard.histogram(
        levels["location"] * KINDS + anchors.kind, size=EVENNESS_LEVELS * KINDS
    ).reshape(-1, KINDS)
    counts |= _count_commutes(shard, anchors, home, second)
    return counts | _count_days(shard.track, activity, anchors)


def _count_commutes(shard: WeightedRows, anchors: Anchors, home: Ints, work: Ints) -> Counts:
    """Counts users by home and workplace, which are given as positions in the listing."""
    cells, commutes, has_second = shard.cells, anchors.kind > 0, anchors.second >= 0
    area, areas = np.array(cells.commute_areas), max(cells.commute_areas) + 1
    group, groups = np.array(cells.groups["location"]), max(cells.groups["location"]) + 1
    points = listed_points_m(cells.listings["location"])
    length_m = np.linalg.norm(points[home] - points[work], axis=1)
    length = commutes * len(STEP_EDGES_M) + bucket_of(length_m, STEP_EDGES_M)
    length[~(np.isfinite(length_m) & has_second)] = -1

    def commuters(bucket: Ints, size: int) -> Ints:
        return shard.histogram(np.where(commutes, bucket, -1), size=size)

    return {
        "anchors": shard.histogram(
            commutes * areas + area[home],
            np.where(commutes, 2 * areas + area[work], -1),
            size=3 * areas,
        ).reshape(3, areas),
        "workplaces": commuters((anchors.kind - 1) * groups + group[work], 2 * groups).reshape(
            2, -1
        ),
        "commutes": commuters(area[home] * areas + area[work], areas**2).reshape(areas, areas),
        "commute_lengths": shard.histogram(length, size=2 * len(STEP_EDGES_M)).reshape(2, -1),
    }


def _count_days(track: WeightedRows, activity: Ints, anchors: Anchors) -> Counts:
    """Counts how full users' days are, and when, how far and between which places they move."""
    cells = track.cells
    day_size, starts_day = _day_sizes(track)
    gap = bucket_of(track.gap_minutes, GAP_EDGES_MINUTES), len(GAP_EDGES_MINUTES)
    has_moved = track.changes(track.items["location"].of_row)
    is_move = has_moved & track.is_step

    location = track.listed_items("location", cells.listings["location"])
    points = listed_points_m(cells.listings["location"])[location]
    length_m = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
    length = bucket_of(length_m, STEP_EDGES_M), len(STEP_EDGES_M)
    areas = max(cells.areas) + 1
    area = np.array(cells.areas)[location]
    pair = pair_number(area, np.roll(area, 1)), areas * (areas - 1) // 2

    steps, moves = (
        np.bincount(track.user, flags, track.users) for flags in (track.is_step, is_move)
    )
    mobility = np.minimum(moves * MOBILITY_LEVELS // np.maximum(steps, 1), MOBILITY_LEVELS - 1)
    evenness = _evenness_level(track.per_user(location), track.records)
    rank = track.rank(track.items["location"].of_row, anchors)
    pattern = np.reshape(cells.pattern_of_slot, (2, -1))[track.day_type, track.slot]
    tide = bucket_of(track.column(pl.col("local_time").dt.hour()), TIDE_EDGES_HOURS)
    end, ends = np.array(cells.commute_areas)[location], max(cells.commute_areas) + 1
    days = np.bincount(track.user[starts_day], minlength=track.users)
    return {
        "active_days": track.histogram(
            bucket_of(days, ACTIVE_DAY_EDGES), size=len(ACTIVE_DAY_EDGES)
        ),
        "tides": track.table(
            "tides",
            (tide, len(TIDE_EDGES_HOURS)),
            (np.roll(end, 1), ends),
            (end, ends),
            where=track.changes(end) & track.is_step,
        ),
        "departures": track.table(
            "departures",
            (anchors.kind[track.user], KINDS),
            (np.roll(rank, 1), RANKS),
            (rank, RANKS),
            (pattern, max(cells.pattern_of_slot) + 1),
            where=is_move,
        ),
        "day_sizes": track.table(
            "day_sizes",
            (activity[track.user], len(cells.activity_edges)),
            (day_size, len(DAY_SIZE_EDGES)),
            where=starts_day,
        ),
        "gaps": track.table("gaps", gap, (has_moved.astype(np.int64), 2), where=~starts_day),
        "mobility": track.table(
            "mobility",
            (evenness[track.user] * EVENNESS_CLASSES // EVENNESS_LEVELS, EVENNESS_CLASSES),
            (mobility.astype(np.int64)[track.user], MOBILITY_LEVELS),
            where=track.is_step,
        ),
        "move_lengths": track.table(
            "move_lengths", length, where=has_moved & ~starts_day & np.isfinite(length_m)
        ),
        "moves": track.table("moves", pair, where=track.changes(area) & track.is_step),
    }


def _day_sizes(track: WeightedRows) -> tuple[Ints, Flags]:
    """Gives the bucket of the size of each row's day, and tells whether the row starts that day."""
    starts_day = track.changes(track.column(pl.col("local_date")))
    day = np.cumsum(starts_day) - 1
    return bucket_of(np.bincount(day)[day], DAY_SIZE_EDGES), starts_day


def _moves(track: WeightedRows, location: Ints) -> tuple[Ints, Flags]:
    """Numbers each row's pair of locations, and tells whether the row ends a move."""
    pair = np.unique(pair_number(location, np.roll(location, 1)), return_inverse=True)[1]
    return pair, track.changes(location) & track.is_step


def pair_number(one: Ints, another: Ints) -> Ints:
    """Returns a number from 0 for each unordered pair of two different whole numbers."""
    high = np.maximum(one, another).astype(np.int64)
    return np.asarray(high * (high - 1) // 2 + np.minimum(one, another))


def _coarser(shard: WeightedRows, level: str) -> Items:
    """Returns the rows' H3 cells at a coarser level, `regions` or `districts`."""
    cells = shard.items["location"]
    return cells.renamed(parents(cells.ids, resolution_of(level, shard.terms)).fill_null(OTHER))


def _votes(shard: WeightedRows, items: Items) -> Counter[str]:
    """Sums users' clipped votes by id. A vote is the root of a use, so no few ids take it all."""
    ids, weights = items.ids, shard.per_user(items.of_row)
    weights.data = np.sqrt(weights.data) * is_within_item_limit(entry_users(weights), weights.data)
    counts = clipped_sums(weights, len(ids))
    return Counter(
        {text: int(n) for text, n in zip(ids, counts, strict=True) if n and text != OTHER}
    )


def _nearness(shard: WeightedRows, location: Ints, home: Ints, is_away: Flags) -> Ints:
    """Counts records away from a user's home by distance from it or, without positions, by pair."""
    if size := shard.cells.paired_groups:
        paired = np.minimum(shard.cells.groups["location"], size - 1)
        return shard.table(
            "nearness", (paired[home], size), (paired[location], size), where=is_away
        )
    points = listed_points_m(shard.cells.listings["location"])
    distance_m = np.linalg.norm(points[location] - points[home], axis=1)
    axis = bucket_of(distance_m, DISTANCE_EDGES_M), len(DISTANCE_EDGES_M)
    return shard.table("nearness", axis, where=is_away & np.isfinite(distance_m))


def listed_points_m(listing: Listing) -> Floats:
    """Returns the public position of each location and then of `OTHER`, with NaN for none."""
    points = np.full((len(listing.ids) + 1, 3), np.nan)
    if "latitude" in listing.details:
        points[:-1] = geo.points_m(listing.table("location_id"))
    return points


def _evenness_level(weights: csr_array, records: Ints) -> Ints:
    """Returns each user's level of entropy, as a share of the most that their records allow."""
    user = entry_users(weights)
    share = weights.data / records[user]
    entropy = np.bincount(user, -share * np.log(share + 1e-300), len(records))
    evenness = entropy / np.log(np.maximum(records, 2))
    return np.clip((evenness * EVENNESS_LEVELS).astype(np.int64), 0, EVENNESS_LEVELS - 1)
