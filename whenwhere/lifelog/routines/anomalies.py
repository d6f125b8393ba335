"""Stays and trips that a person's own history makes unlikely, and why.

An event is held against its peers: the person's other stays at that place, or trips on that route.
It is rare if hardly any peer is like it, and if few peers are as alone as it is. So a person who
keeps no hours has no odd hour, and one who always explores has no odd place.
"""

import math

import numpy as np
import polars as pl

from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.lifelog.routines.spans import on_the_clock
from whenwhere.lifelog.wording import WEEKDAYS, clock_text, count_text, distance_text, duration_text
from whenwhere.settings import MINUTES_PER_DAY, Method

_MAX_ANOMALY_SHARE = 0.05  # of a person's stays and trips
MIN_KNOWN_DAYS, _MIN_PEERS = 10, 10
_MINOR_SHARE = 0.1  # of the known time, above which no place is seldom visited
_RARE = 0.02  # of its peers, that may be like a rare event
_MAX_RARE_SHARE = 0.1  # of a set of peers, that may be rare in one way
_CLEAR_SPREADS = 2  # median absolute deviations, beyond which two peers are not alike
_TIME_REACH_MINUTES = (90, 180)
_SIZE_REACH = (math.log(1.25), math.log(2.5))
# Added before a ratio is taken, so that twice a few minutes or metres is no difference.
_SLACK_MINUTES, _SLACK_M = 30, 1000
_FAR_RATIO, _FAR_M, _ONE_JOURNEY_DAYS = 3, 10_000, 14
_EVENT = ("user_id", "event_id")
_PLACE = ("user_id", "place_id")
_IS_STAY = pl.col("state") == "stationary"


def find_anomalies(
    events: pl.DataFrame, method: Method = "best", calendar: Calendar = PLAIN_WEEK
) -> pl.DataFrame:
    """Returns `user_id, event_id, anomaly_reason` of the anomalies among events.

    The events have their `cluster_id`, and the `home_place_id` of their time.
    """
    if method == "paper":  # section 4.3
        alone = events.filter(pl.col("state") != "unknown", pl.col("cluster_id").is_null())
        return alone.select(*_EVENT, anomaly_reason=pl.lit("It fits no routine."))
    known = _with_peers(events)
    stays = known.filter(_IS_STAY)
    # A stay's start says when the trip to it was made, so only round trips are asked.
    is_round_trip = pl.col("origin_place_id") == pl.col("destination_place_id")
    is_timed = (_IS_STAY | is_round_trip) & pl.col("starts_seen") & ~pl.col("is_pooled")
    whole = known.filter("starts_seen", "ends_seen")
    # A phone that was off makes a long stay, unless its logger is always silent during stays.
    observed = pl.col("observed_minutes") / pl.col("duration_minutes")
    timed_whole = whole.filter(~(observed < observed.median().over("peers") / 2))
    rare = [
        _far_places(stays),
        _rare_places(stays),
        _rare_sizes(whole, "distance_m", _SLACK_M),
        _rare_times(known.filter(is_timed)),
        _rare_sizes(timed_whole, "duration_minutes", _SLACK_MINUTES),
    ]
    # A routine vouches for all of these, but it does not look at the day of the week.
    rare = [rows.filter(pl.col("cluster_id").is_null()) for rows in rare]
    rare.append(_rare_weekdays(stays.filter("starts_seen", ~pl.col("is_pooled")), known, calendar))
    columns = (*_EVENT, "duration_minutes", "most", "chance", "anomaly_reason")
    found = (
        pl.concat(rows.select(columns) for rows in rare).unique(_EVENT, keep="first").sort(_EVENT)
    )
    # An odd stay may bring an odd trip and an odd return after it, which give way to others.
    follows_another = (pl.col("event_id").diff() <= 2).over("user_id").fill_null(False)
    return (
        found.sort(
            "user_id",
            follows_another,
            "chance",
            -pl.col("duration_minutes"),
            "event_id",
        )
        .filter(pl.int_range(1, pl.len() + 1).over("user_id") <= pl.col("most"))
        .select(*_EVENT, "anomaly_reason")
    )


def _with_peers(events: pl.DataFrame) -> pl.DataFrame:
    """Returns known events of people with enough history. Rare places or routes share `peers`."""
    where = pl.struct("user_id", "state", "place_id", "origin_place_id", "destination_place_id")
    has_ends = (
        pl.col("origin_place_id").is_not_null() & pl.col("destination_place_id").is_not_null()
    )
    minutes = pl.col("duration_minutes").sum()
    is_minor = minutes.over(where) < _MINOR_SHARE * minutes.over("user_id")
    is_pooled = ((pl.len().over(where) < _MIN_PEERS) & is_minor) | ~(_IS_STAY | has_ends)
    return (
        on_the_clock(events)
        .filter(pl.col("state") != "unknown")
        .with_columns(
            most=pl.len().over("user_id") * _MAX_ANOMALY_SHARE,
            is_pooled=is_pooled,
        )
        .join(_known_dates(events).group_by("user_id").len("known_days"), on="user_id")
        .filter(pl.col("known_days") >= MIN_KNOWN_DAYS)
        .with_columns(
            peers=pl.struct(
                "user_id", "state", own=pl.when(~pl.col("is_pooled")).then(where.rank("dense"))
            )
            .rank("dense")
            .cast(pl.Int64)
        )
    )


def _known_dates(events: pl.DataFrame) -> pl.DataFrame:
    """Returns each user's dates with a stay or a trip."""
    last = pl.col("local_end_time") - pl.duration(microseconds=1)
    dates = pl.date_ranges("local_date", last.dt.date().clip("local_date"))
    known = events.filter(pl.col("state") != "unknown")
    return known.select("user_id", local_date=dates).explode("local_date").unique()


def _far_places(stays: pl.DataFrame) -> pl.DataFrame:
    """Returns the stays of a single journey that lie far beyond the usual range from home."""
    main = pl.col("duration_minutes").sum().over(_PLACE)
    dates = pl.col("local_date")
    placed = stays.drop_nulls(["latitude", "place_id"]).with_columns(*geo.to_axes(), main=main)
    main_place_id = pl.col("place_id").get(pl.col("main").arg_max()).over("user_id")
    centres = placed.group_by(_PLACE).agg(pl.col(geo.AXES).median().name.suffix("_base"))
    placed = placed.with_columns(base=pl.coalesce("home_place_id", main_place_id)).join(
        centres, left_on=("user_id", "base"), right_on=_PLACE, maintain_order="left"
    )
    has_home = pl.col("home_place_id").is_not_null()
    diameter_m, away_m = 2 * geo.EARTH_RADIUS_M, pl.col("away_m")
    range_m = away_m.quantile(0.9, "higher").over("user_id")
    return (
        placed.with_columns(
            away_m=diameter_m * (geo.distance_m("_base") / diameter_m).clip(0, 1).arcsin()
        )
        .with_columns(
            range_m=range_m,
            chance=away_m.rank("max", descending=True).over("user_id") / pl.len().over("user_id"),
        )
        .filter(
            away_m > _FAR_RATIO * pl.col("range_m") + _FAR_M,
            (dates.max() - dates.min()).dt.total_days().over(_PLACE) <= _ONE_JOURNEY_DAYS,
        )
        .with_columns(
            anomaly_reason=pl.format(
                "Stayed {} from {}; nine in ten of their stays are within {} of it.",
                distance_text(away_m),
                pl.when(has_home).then(pl.lit("home")).otherwise(pl.lit("their main place")),
                distance_text(pl.col("range_m")),
            )
        )
    )


def _rare_places(stays: pl.DataFrame) -> pl.DataFrame:
    """Returns the stays at places visited on about one day, if the person has few such stays."""
    days = pl.col("local_date").n_unique().over(_PLACE)
    is_rare = pl.col("days") - 1 <= _RARE / 2 * pl.col("known_days")
    return (
        stays.drop_nulls("place_id")
        .with_columns(days=days)
        .with_columns(chance=pl.col("days").rank("max").over("user_id") / pl.len().over("user_id"))
        .filter(is_rare, pl.col("chance") <= _MAX_RARE_SHARE)
        .with_columns(
            anomaly_reason=pl.format(
                "Came here on only {} of {} days; {}% of their stays are at more familiar places.",
                count_text(pl.col("days")),
                count_text(pl.col("known_days")),
                (100 * (1 - pl.col("chance"))).floor().cast(pl.Int64),
            )
        )
    )


def _rare_weekdays(stays: pl.DataFrame, known: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Returns the stays on a weekday on which the person was often seen, but hardly ever there."""
    date = pl.col("local_date")
    # A holiday says nothing about its weekday, nor its weekday about it.
    is_ordinary = calendar.is_ordinary(date)
    seen = (
        _known_dates(known)
        .filter(is_ordinary)
        .group_by("user_id", weekday=date.dt.weekday())
        .agg(seen=date.n_unique())
        .with_columns(known_days=pl.sum("seen").over("user_id"))
    )
    stays = stays.filter(is_ordinary).drop("known_days").with_columns(weekday=date.dt.weekday())
    stays = stays.join(seen, on=("user_id", "weekday"))
    on_weekday, others = pl.col("on_weekday"), pl.col("days") - pl.col("on_weekday")
    rate = others / (pl.col("known_days") - pl.col("seen"))
    # A place of long stays, such as home, is lived in on days on which nobody arrives.
    by_day = pl.col("duration_minutes").median().over("peers") < MINUTES_PER_DAY / 2
    return (
        stays.with_columns(
            days=date.n_unique().over("peers"), on_weekday=date.n_unique().over("peers", "weekday")
        )
        .with_columns(chance=on_weekday / pl.col("days"))
        .filter(
            on_weekday - 1 <= _RARE * pl.col("days"),
            pl.col("chance") <= _MAX_RARE_SHARE,
            (1 - rate) ** (pl.col("seen") - on_weekday) <= _RARE / 2,
            by_day,
        )
        .with_columns(
            anomaly_reason=pl.format(
                "Came here on only {} of {} {}s, against {} of {} other days.",
                on_weekday,
                count_text(pl.col("seen")),
                pl.lit(pl.Series(WEEKDAYS)).gather(pl.col("weekday") - 1),
                count_text(others),
                count_text(pl.col("known_days") - pl.col("seen")),
            )
        )
    )


def _rare_times(events: pl.DataFrame) -> pl.DataFrame:
    """Returns the events that start at an hour at which hardly any of their peers do."""
    minute, half_day = pl.col("start_minute"), MINUTES_PER_DAY / 2
    angle = minute * (math.pi / half_day)
    mean_minute = pl.arctan2(angle.sin().mean(), angle.cos().mean()) * (half_day / math.pi)
    shift = (minute - mean_minute.round() + half_day) % MINUTES_PER_DAY - half_day
    events = events.with_columns(reach=_reach(shift, _TIME_REACH_MINUTES).round())
    reach = pl.col("reach")
    alike = sum(
        _count_between(events, minute, minute + turn - reach, minute + turn + reach)
        for turn in (-MINUTES_PER_DAY, 0, MINUTES_PER_DAY)
    )
    return _keep_rare(events.with_columns(alike=alike)).with_columns(
        anomaly_reason=pl.format(
            "{} at {}; {} of {} other {} began between {} and {}.",
            pl.when(_IS_STAY).then(pl.lit("Arrived")).otherwise(pl.lit("Set out")),
            clock_text(minute),
            (pl.col("alike") - 1).cast(pl.String).replace("0", "none"),
            count_text(pl.col("others")),
            _peers_text(),
            clock_text(minute - reach),
            clock_text(minute + reach),
        )
    )


def _rare_sizes(events: pl.DataFrame, column: str, slack: float) -> pl.DataFrame:
    """Returns the events whose duration, or distance, is well beyond that of nearly all peers."""
    size, reach, median = (pl.col(column) + slack).log(), pl.col("reach"), pl.col("median")
    events = events.drop_nulls(column).with_columns(
        reach=_reach(size, _SIZE_REACH), median=pl.col(column).median().over("peers")
    )
    as_large = _count_between(events, size, size - reach, size.max())
    as_small = _count_between(events, size, size.min(), size + reach)
    is_distance = column == "distance_m"
    text = distance_text if is_distance else duration_text
    lasted = pl.when(_IS_STAY).then(pl.lit("Stayed")).otherwise(pl.lit("Took"))
    return (
        _keep_rare(events.with_columns(alike=as_large.zip_with(as_large < as_small, as_small)))
        # Unrelated places and routes have no usual size to fall short of.
        .filter(~pl.col("is_pooled") | (pl.col(column) > median))
        .with_columns(
            anomaly_reason=pl.format(
                "{} {}, against a median of {} in {} {}.",
                pl.lit("Travelled") if is_distance else lasted,
                text(pl.col(column)),
                text(median),
                count_text(pl.col("others") + 1),
                _peers_text(),
            )
        )
    )


def _reach(value: pl.Expr, bounds: tuple[float, float]) -> pl.Expr:
    """Returns how far apart the values of two peers may be for the two to count as alike."""
    return (_CLEAR_SPREADS * (value - value.median()).abs().median()).over("peers").clip(*bounds)


def _count_between(events: pl.DataFrame, value: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Series:
    """Counts for each event those of its `peers` group, itself too, from its `low` to `high`."""
    # Far enough apart that one sorted array serves every set.
    offset = pl.col("peers") * 10.0 * MINUTES_PER_DAY
    bounds = events.select(value=offset + value, low=offset + low, high=offset + high)
    values = np.sort(bounds["value"].to_numpy())
    first, stop = (
        np.searchsorted(values, bounds["low"]),
        np.searchsorted(values, bounds["high"], "right"),
    )
    return pl.Series(stop - first)


def _keep_rare(events: pl.DataFrame) -> pl.DataFrame:
    """Keeps the events that hardly any peer is like. `alike` counts such peers, and the event."""
    alike = pl.col("alike")
    return events.with_columns(
        others=pl.len().over("peers") - 1, chance=(alike.rank("max") / pl.len()).over("peers")
    ).filter(alike - 1 <= _RARE * pl.col("others"), pl.col("chance") <= _MAX_RARE_SHARE)


def _peers_text() -> pl.Expr:
    """Returns the words for an event's peers, such as "trips on this route"."""
    return (
        pl.when(_IS_STAY & pl.col("is_pooled"))
        .then(pl.lit("stays at seldom visited places"))
        .when(_IS_STAY)
        .then(pl.lit("stays here"))
        .when("is_pooled")
        .then(pl.lit("trips on seldom used routes"))
        .otherwise(pl.lit("trips on this route"))
    )
