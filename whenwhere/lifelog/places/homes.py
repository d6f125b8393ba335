"""Where each person lived when: the likeliest path through their places, a day at a time."""

import polars as pl

NIGHT_HOUR = 4
"""A night is spent where the person is at this hour."""
_PLACE = ("user_id", "place_id")
_DAY = ("user_id", "day")
_START, _END = pl.col("local_start_time"), pl.col("local_end_time")
_DAY_STARTS_HOUR = 12
# Evidence is in minutes at a place, and a night there adds to them.
_NIGHT_MINUTES, _FULL_DAY_MINUTES = 6 * 60, 20 * 60
# Without the night, a working day says nothing. What exceeds one finds a night worker's home.
_WORKING_DAY_MINUTES, _EXCESS_WEIGHT = 11 * 60, 4
_NO_HOME_MINUTES = _FULL_DAY_MINUTES // 5  # what each known night says for having no home
_CHANGE_MINUTES = 5 * _FULL_DAY_MINUTES  # the cost of giving up a home, and that of taking one
_LIVED_MINUTES, _MIN_LIVED_DAYS = 14 * 60, 2
_MAX_DAYS_PER_NIGHT, _NIGHTS_AROUND = 7, 7
_MIN_STATED_SHARE = 0.25  # of a period's days, on which a stated home must be visited to take it
_NONE = -1


def nights_between(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """Counts the times that the wall clock shows `NIGHT_HOUR` between two of its times."""
    first, last = ((time - pl.duration(hours=NIGHT_HOUR)).dt.date() for time in (start, end))
    return (last - first).dt.total_days().clip(0)


def home_periods(stays: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns `user_id, place_id, home_periods` of the places that have been a home.

    `places` has `first_date`, `last_date`, the `role` that is stated, and whether it `is_given`
    by the person themselves. A stated home always gets a period, and a stated workplace never.
    """
    days = _days_at_places(stays).join(places.select(*_PLACE, "role"), on=_PLACE)
    stated = places.filter(role="home")
    periods = _with_stated_homes(_likeliest_periods(days), days, stated)
    dates = ("first_date", "last_date")
    unchosen = stated.join(periods, on=_PLACE, how="anti")
    return (
        pl.concat(rows.select(*_PLACE, *dates) for rows in (periods, unchosen))
        .sort(*_PLACE, *dates)
        .group_by(_PLACE)
        .agg(home_periods=pl.struct(dates))
    )


def _days_at_places(stays: pl.DataFrame) -> pl.DataFrame:
    """Returns the `minutes` at each place on each `day` from noon to noon, and if it `is_night`."""
    to_noon = pl.duration(hours=_DAY_STARTS_HOUR)
    first, last = ((time - to_noon).dt.date() for time in (_START, _END))
    noon = pl.col("day").cast(pl.Datetime("us")) + to_noon
    night = noon + pl.duration(hours=24 - _DAY_STARTS_HOUR + NIGHT_HOUR)
    start, end = pl.max_horizontal(_START, noon), pl.min_horizontal(_END, noon.dt.offset_by("1d"))
    return (
        stays.select(*_PLACE, _START, _END, day=pl.date_ranges(first, last.clip(first)))
        .explode("day")
        .select(*_PLACE, "day", start=start, end=end, is_night=night.is_between(_START, _END))
        .filter(pl.col("start") < pl.col("end"))
        .group_by(*_PLACE, "day")
        .agg(
            pl.col("is_night").any(),
            minutes=(pl.col("end") - pl.col("start")).sum().dt.total_minutes(),
            first_date=pl.min("start").dt.date(),
            last_date=(pl.max("end") - pl.duration(microseconds=1)).dt.date(),
        )
    )


def _weigh_days(days: pl.DataFrame) -> pl.DataFrame:
    """Returns each day's `weight`, and the evidence for no home before it, after it and in all.

    A known night stands for the usual gap between those around it, so a patchy log weighs as much.
    """
    gap_days = pl.col("day").diff().dt.total_days().fill_null(1).clip(1, _MAX_DAYS_PER_NIGHT)
    usual_days = gap_days.rolling_median(_NIGHTS_AROUND, min_samples=1, center=True)
    weight = pl.when("is_night").then(usual_days.over("user_id", "is_night")).otherwise(1)
    own = (pl.col("is_night") * pl.col("weight") * _NO_HOME_MINUTES).cast(pl.Int64)
    return (
        days.group_by(_DAY)
        .agg(pl.col("is_night").any())
        .sort(_DAY)
        .with_columns(weight=weight)
        .select(
            *_DAY,
            "weight",
            no_home_before=own.cum_sum().over("user_id") - own,
            no_home_after=own.cum_sum().over("user_id"),
            no_home=own.sum().over("user_id"),
        )
    )


def _likeliest_periods(days: pl.DataFrame) -> pl.DataFrame:
    """Returns each `period` of the likeliest path, from the first to the last stay at its place."""
    is_lived = pl.col("is_night") | (pl.col("minutes") >= _LIVED_MINUTES)
    is_lived_in = is_lived.sum() >= _MIN_LIVED_DAYS
    evidence = (
        pl.when("is_night")
        .then(pl.col("minutes") + _NIGHT_MINUTES)
        .otherwise(_EXCESS_WEIGHT * (pl.col("minutes") - _WORKING_DAY_MINUTES))
        .clip(1, _FULL_DAY_MINUTES)  # above 0, so that a period runs to the last stay
    )
    rows = (
        days.filter(is_lived_in.over(_PLACE), pl.col("role").ne_missing("work"))
        .join(_weigh_days(days), on=_DAY)
        .sort(*_DAY, "place_id")
        .with_columns(
            user=pl.col("user_id").rle_id().cast(pl.Int64),
            number=pl.col("day").cast(pl.Int64),
            place=pl.struct(_PLACE).rank("dense").cast(pl.Int64) - 1,
            evidence=(evidence * pl.col("weight")).cast(pl.Int64),
        )
    )
    columns = ("user", "number", "place", "evidence", "no_home_before", "no_home_after", "no_home")
    period = pl.Series(_find_path(rows.select(columns)), dtype=pl.Int64)
    return (
        rows.with_columns(period=period)
        .filter(pl.col("period") != _NONE, is_lived_in.over("period"))
        .group_by(*_PLACE, "role", "period")
        .agg(pl.min("first_date"), pl.max("last_date"), days=pl.len())
    )


def _find_path(rows: pl.DataFrame) -> list[int]:
    """Numbers the `period` of each row on its user's best path, by the Viterbi algorithm.

    A row is a day at a place. A home's score stands still on the days away from it, and every
    change leads through having no home, so one step for each row is enough. Rows are so few that
    compiling this would take longer than running it.
    """
    user, day, place, evidence, no_home_before, no_home_after, no_home = map(list, rows)
    score, before, latest, period = ([_NONE] * len(rows) for _ in range(4))
    moves_in = [False] * len(rows)
    # The best path that has no home now: its lead over one that never had any, and its last row.
    lead, left, lead_today, left_today = 0, _NONE, 0, _NONE
    best = _NONE
    for row in range(len(user)):
        if row and day[row] != day[row - 1]:
            lead, left = lead_today, left_today
        before[row] = latest[place[row]]
        score[row] = 0 if before[row] == _NONE else score[before[row]]
        moved_in = no_home_before[row] + lead - _CHANGE_MINUTES
        if moved_in > score[row]:
            score[row], before[row], moves_in[row] = moved_in, left, True
        score[row] += evidence[row]
        latest[place[row]] = row
        moved_out = score[row] - _CHANGE_MINUTES - no_home_after[row]
        if moved_out > lead_today:
            lead_today, left_today = moved_out, row
        if best == _NONE or score[row] > score[best]:
            best = row
        if row + 1 == len(user) or user[row + 1] != user[row]:
            step = number = best if score[best] >= no_home[row] + lead_today else left_today
            while step != _NONE:
                period[step] = number
                if moves_in[step]:
                    number = before[step]
                step = before[step]
            lead, left, lead_today, left_today, best = 0, _NONE, 0, _NONE, _NONE
    return period


def _with_stated_homes(
    periods: pl.DataFrame, days: pl.DataFrame, stated: pl.DataFrame
) -> pl.DataFrame:
    """Gives each period at an unstated place to the stated homes that were often visited in it."""
    # An export marks the present home for all time, so its own period is all that it claims.
    claimants = pl.concat([stated.filter("is_given"), stated.join(periods, on=_PLACE, how="anti")])
    visits = days.join(claimants, on=_PLACE, how="semi").select(*_PLACE, "day")
    taken = (
        periods.filter(pl.col("role").is_null())
        .drop("place_id")
        .join(visits, on="user_id")
        .filter(pl.col("day").is_between("first_date", "last_date"))
        .filter(pl.len().over("period", "place_id") >= _MIN_STATED_SHARE * pl.col("days"))
        .select(periods.columns)
        .unique()
    )
    return pl.concat([periods.join(taken, on="period", how="anti"), taken])
