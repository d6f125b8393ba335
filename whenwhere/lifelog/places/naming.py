"""What each place is to its person: its totals, its role and its label."""

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.places import labels as given

_PLACE = ("user_id", "place_id")
_NIGHT_HOUR, _OFFICE_HOURS = 4, (7, 19)
_MIN_NIGHTS, _MIN_NIGHT_SHARE, _HOME_TIME_RATIO = 2, 0.2, 2.5
_MIN_WORKDAYS, _MIN_WORKDAY_SHARE, _WORKDAY_HOURS = 3, 0.2, 3
_START, _END = pl.col("local_start_time"), pl.col("local_end_time")


def list_places(
    events: pl.DataFrame, labels: pl.DataFrame | None = None, reach_m: float = 200.0
) -> pl.DataFrame:
    """Returns the table `places`. A label by coordinates with no radius reaches `reach_m`."""
    stays = events.drop_nulls("place_id")
    night_of_start, night_of_end = (
        (time - pl.duration(hours=_NIGHT_HOUR)).dt.date() for time in (_START, _END)
    )
    nights = (night_of_end - night_of_start).dt.total_days()
    length = pl.col("end_time") - pl.col("start_time")
    places = (
        stays.with_columns(*geo.to_axes(), named_for=length.sum().over(*_PLACE, "place_name"))
        .group_by(_PLACE)
        .agg(
            pl.col(geo.AXES).median(),
            stays=pl.len(),
            duration_minutes=length.sum().dt.total_seconds() / 60,
            nights=nights.sum(),
            first_date=_START.dt.date().min(),
            last_date=_END.dt.date().max(),
            name=pl.col("place_name").sort_by("named_for", "event_id").drop_nulls().last(),
            category=pl.col("place_category").str.to_lowercase().drop_nulls().mode().min(),
        )
        .with_columns(geo.to_degrees())
        .sort("user_id", "duration_minutes", "place_id", descending=[False, True, False])
        .with_columns(rank=pl.int_range(pl.len()).over("user_id"))
        .join(
            _months_lived(stays.with_columns(nights=nights)),
            on=_PLACE,
            how="left",
            maintain_order="left",
        )
        .join(_workdays(stays), on=_PLACE, maintain_order="left")
    )
    matches = None if labels is None else given.match_places(labels, stays, places, reach_m)
    return _with_roles(given.with_labels(places, matches, "place_id"))


def _months_lived(stays: pl.DataFrame) -> pl.DataFrame:
    """Counts the months in which a place had half of the nights, and more time than any other."""
    minutes = pl.col("duration_minutes")
    return (
        stays.group_by(*_PLACE, month=_START.dt.truncate("1mo"))
        .agg(pl.sum("nights"), minutes.round().sum())
        .filter(pl.col("nights") >= 15, minutes == minutes.max().over("user_id", "month"))
        .group_by(_PLACE)
        .len("months_lived")
    )


def _workdays(stays: pl.DataFrame) -> pl.DataFrame:
    """Counts the weekdays with some office hours at each place, and the user's days with stays."""
    midnight = _START.dt.truncate("1d")
    opens, closes = (midnight + pl.duration(hours=hour) for hour in _OFFICE_HOURS)
    in_office_hours = pl.min_horizontal(_END, closes) - pl.max_horizontal(_START, opens)
    is_workday = (pl.col("seconds") >= 3600 * _WORKDAY_HOURS) & (pl.col("day").dt.weekday() <= 5)
    return (
        stays.group_by(*_PLACE, day=midnight)
        .agg(seconds=in_office_hours.dt.total_seconds().clip(0).sum())
        .with_columns(user_days=pl.col("day").n_unique().over("user_id"))
        .group_by(_PLACE)
        .agg(pl.col("user_days").first(), workdays=is_workday.sum())
    )


def _with_roles(places: pl.DataFrame) -> pl.DataFrame:
    """Adds `role` and `label`, as the person or their export says, or else by the evidence."""
    nights, workdays, label = pl.col("nights"), pl.col("workdays"), pl.col("given_label")
    is_slept_in = (nights >= _MIN_NIGHTS) & (nights >= _MIN_NIGHT_SHARE * nights.sum())
    is_worked_in = (
        (workdays >= _MIN_WORKDAYS)
        & (workdays >= _MIN_WORKDAY_SHARE * pl.col("user_days"))
        & (2 * nights <= workdays)
    )
    # Google writes "inferred home" or "type_home".
    stated = pl.coalesce(
        label.str.to_lowercase().str.extract("^(home|work)$"),
        pl.col("category").str.extract("(?:^|[ _])(home|work)$"),
        pl.col("name").str.to_lowercase().str.extract("^(home|work)$"),
    )
    # Someone who has moved has had several homes.
    is_long_lived_in = (pl.col("months_lived") >= 2) & label.is_null()
    places = places.with_columns(role=stated).with_columns(
        role=pl.coalesce("role", pl.when(is_long_lived_in).then(pl.lit("home")))
    )
    # A night worker's nights are mostly at work, but they spend far more time at home.
    minutes = pl.col("duration_minutes")
    is_lived_in = is_slept_in & (minutes * _HOME_TIME_RATIO >= minutes.filter(is_slept_in).max())
    is_home = is_lived_in & (nights == nights.filter(is_lived_in).max())
    for role, has_evidence in (("home", is_home.over("user_id")), ("work", is_worked_in)):
        is_open = pl.col("role").is_null() & ~pl.col("role").eq_missing(role).any().over("user_id")
        places = places.with_columns(fits=is_open & has_evidence).with_columns(
            role=pl.when(pl.col("fits") & (pl.col("fits").cum_sum().over("user_id") == 1))
            .then(pl.lit(role))
            .otherwise("role")
        )
    choices = {"given": label, "role": pl.col("role").str.to_titlecase(), "name": pl.col("name")}
    return places.with_columns(
        label=pl.coalesce(choices.values()),
        label_source=pl.coalesce(
            pl.when(choice.is_not_null()).then(pl.lit(source)) for source, choice in choices.items()
        ),
    )
