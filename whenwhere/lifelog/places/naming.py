"""What each place is to its person: its totals, its role and its label."""

import polars as pl

from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.geography.towns import with_towns
from whenwhere.lifelog.places import labels as given
from whenwhere.lifelog.places.homes import home_periods, nights_between

_PLACE = ("user_id", "place_id")
_OFFICE_HOURS = (7, 19)
_MIN_WORKDAYS, _MIN_WORKDAY_SHARE, _WORKDAY_HOURS = 3, 0.2, 3
_START, _END = pl.col("local_start_time"), pl.col("local_end_time")
_HAS_BEEN_HOME = pl.col("home_periods").is_not_null()


def list_places(
    events: pl.DataFrame,
    labels: pl.DataFrame | None = None,
    reach_m: float = 200.0,
    calendar: Calendar = PLAIN_WEEK,
) -> pl.DataFrame:
    """Returns the table `places`. A label by coordinates with no radius reaches `reach_m`."""
    stays = events.drop_nulls("place_id")
    length = pl.col("end_time") - pl.col("start_time")
    places = (
        stays.with_columns(*geo.to_axes(), named_for=length.sum().over(*_PLACE, "place_name"))
        .group_by(_PLACE)
        .agg(
            pl.col(geo.AXES).median(),
            stays=pl.len(),
            duration_minutes=length.sum().dt.total_seconds() / 60,
            nights=nights_between(_START, _END).sum(),
            first_date=_START.dt.date().min(),
            last_date=_END.dt.date().max(),
            name=pl.col("place_name").sort_by("named_for", "event_id").drop_nulls().last(),
            category=pl.col("place_category").str.to_lowercase().drop_nulls().mode().min(),
        )
        .with_columns(geo.to_degrees())
        .pipe(with_towns)
        .sort("user_id", "duration_minutes", "place_id", descending=[False, True, False])
        .with_columns(rank=pl.int_range(pl.len()).over("user_id"))
        .join(_workdays(stays, calendar), on=_PLACE, maintain_order="left")
    )
    matches = None if labels is None else given.match_places(labels, stays, places, reach_m)
    return _with_label(_with_roles(given.with_labels(places, matches, "place_id"), stays))


def _workdays(stays: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Counts the workdays with some office hours at each place, and the user's days with stays."""
    midnight = _START.dt.truncate("1d")
    opens, closes = (midnight + pl.duration(hours=hour) for hour in _OFFICE_HOURS)
    in_office_hours = pl.min_horizontal(_END, closes) - pl.max_horizontal(_START, opens)
    is_workday = (pl.col("seconds") >= 3600 * _WORKDAY_HOURS) & ~calendar.is_day_off(pl.col("day"))
    return (
        stays.group_by(*_PLACE, day=midnight)
        .agg(seconds=in_office_hours.dt.total_seconds().clip(0).sum())
        .with_columns(user_days=pl.col("day").n_unique().over("user_id"))
        .group_by(_PLACE)
        .agg(pl.col("user_days").first(), workdays=is_workday.sum())
    )


def _with_roles(places: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    """Adds `role` and `home_periods`, from what the person or their export says and the stays."""
    nights, workdays, role = pl.col("nights"), pl.col("workdays"), pl.col("role")
    is_worked_in = (
        (workdays >= _MIN_WORKDAYS)
        & (workdays >= _MIN_WORKDAY_SHARE * pl.col("user_days"))
        & (2 * nights <= workdays)
    )
    given_role = pl.col("given_label").str.to_lowercase().str.extract("^(home|work)$")
    # Google writes "inferred home" or "type_home".
    stated = pl.coalesce(
        given_role,
        pl.col("category").str.extract("(?:^|[ _])(home|work)$"),
        pl.col("name").str.to_lowercase().str.extract("^(home|work)$"),
    )
    places = places.with_columns(role=stated, is_given=given_role.is_not_null())
    homes = home_periods(stays, places)
    fits = role.is_null() & is_worked_in & ~role.eq_missing("work").any()
    is_work = (fits & (fits.cum_sum() == 1)).over("user_id")
    return (
        places.join(homes, on=_PLACE, how="left", maintain_order="left")
        .with_columns(role=role.fill_null(pl.when(_HAS_BEEN_HOME).then(pl.lit("home"))))
        .with_columns(role=role.fill_null(pl.when(is_work).then(pl.lit("work"))))
    )


def _with_label(places: pl.DataFrame) -> pl.DataFrame:
    """Adds `label` and `label_source`: the label given, or else the role, or else the name."""
    label = pl.col("given_label")
    choices = {"given": label, "role": pl.col("role").str.to_titlecase(), "name": pl.col("name")}
    return places.with_columns(
        label=pl.coalesce(choices.values()),
        label_source=pl.coalesce(
            pl.when(choice.is_not_null()).then(pl.lit(source)) for source, choice in choices.items()
        ),
    )
