"""Holidays and days by town, on diaries that are worked out by hand."""

import datetime as dt

import polars as pl
import pytest

from whenwhere.lifelog.diary.holidays import list_holidays
from whenwhere.lifelog.diary.tables import list_town_days
from whenwhere.lifelog.wording import with_place_names

PLACES = pl.DataFrame(
    [
        ("home", 52.09, 5.12, "Utrecht", "NL", "home"),
        ("partner", 52.12, 5.05, "Utrecht", "NL", None),
        ("plant", 51.44, 5.47, "Eindhoven", "NL", "work"),
        ("paris", 48.86, 2.35, "Paris", "FR", None),
        ("lyon", 45.76, 4.84, "Lyon", "FR", None),
        ("ghent", 51.05, 3.72, "Ghent", "BE", None),
        ("new home", 45.07, 7.69, "Turin", "IT", "home"),
    ],
    ["place_id", "latitude", "longitude", "town", "country", "role"],
    orient="row",
).with_columns(user_id=pl.lit("ann"))


def diary(text):
    """Reads "home 1.18, trip 2.9" as at home until 18:00 on 1 May, then moving until 09:00."""
    rows, start = [], dt.datetime(2024, 4, 30)
    for number, part in enumerate(text.split(", ")):
        what, until = part.rsplit(" ", 1)
        end = dt.datetime(2024, 5, *map(int, until.split(".")))
        state = {"trip": "moving", "off": "unknown"}.get(what, "stationary")
        rows.append((number, state, what if state == "stationary" else None, start, end))
        start = end
    names = ["event_id", "state", "place_id", "local_start_time", "local_end_time"]
    start, end = (pl.col(name).dt.replace_time_zone("UTC") for name in names[3:])
    return pl.DataFrame(rows, names, orient="row").with_columns(
        user_id=pl.lit("ann"),
        timezone=pl.lit("UTC"),
        start_time=start,
        end_time=end,
        local_date=start.dt.date(),
        duration_minutes=(end - start).dt.total_minutes(),
        is_at_home=pl.col("place_id").str.ends_with("home"),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("home 3.9, trip 3.13, paris 5.15, trip 5.19, home 9.0", [(3, 5, 2, 2)]),
        # A night on the way out, and one with the phone off.
        (
            "home 3.22, trip 4.7, lyon 5.20, off 6.11, paris 8.9, trip 8.14, home 9.0",
            [(3, 8, 5, 3)],
        ),
        # A night flight home, which nothing records.
        ("home 3.9, trip 3.13, paris 5.22, off 6.8, home 9.0", [(3, 6, 3, 2)]),
        # Two weekends, with a week between them that may have been spent at home.
        ("home 3.9, paris 5.15, off 10.19, lyon 12.15, home 13.0", [(3, 5, 2, 2), (10, 12, 2, 2)]),
        ("home 1.9, off 20.12, paris 22.15, home 23.0", [(20, 22, 2, 2)]),
        ("home 3.9, paris 4.9, partner 5.9, lyon 6.9, home 9.0", [(3, 4, 1, 1), (5, 6, 1, 1)]),
        ("home 3.19, partner 6.9, home 9.0", []),
        ("home 3.19, plant 4.7, home 9.0", []),
        ("home 3.22, off 4.11, paris 4.17, trip 4.21, home 9.0", []),
        ("home 3.9, trip 3.18, lyon 4.9, trip 4.15, new home 20.0", []),
        ("home 3.9, new home 15.9, paris 17.9, new home 20.0", [(15, 17, 2, 2)]),
        ("paris 3.9, home 9.9, lyon 12.0", []),
    ],
)
def test_the_dates_and_nights_of_holidays(text, expected):
    found = list_holidays(diary(text), PLACES)
    days = pl.col("first_date", "last_date").dt.day()
    assert found.select(days, "nights", "nights_known").rows() == expected


def test_a_holiday_has_the_towns_of_its_nights_and_is_one_persons():
    tour = diary("home 3.9, ghent 3.13, paris 5.9, lyon 6.9, paris 7.9, home 9.0")
    gone, back = diary("home 3.9, lyon 9.0"), diary("lyon 3.9, home 9.0")
    rows, places = (
        pl.concat(
            each.with_columns(user_id=pl.lit(name))
            for name, each in zip("abc", frames, strict=True)
        )
        for frames in ((gone, back, tour), [PLACES] * 3)
    )
    (found,) = list_holidays(rows.reverse(), places).to_dicts()
    assert (found["user_id"], found["holiday_id"]) == ("c", 0)
    assert (found["towns"], found["countries"]) == (["Paris", "Lyon"], ["BE", "FR"])
    assert found["farthest_km"] == pytest.approx(704, abs=2)


def test_a_day_counts_in_each_town_in_which_it_has_a_stay():
    rows = list_town_days(diary("home 1.6, partner 1.9, trip 1.20, paris 2.3"), PLACES)
    assert rows.select(
        pl.col("local_date").dt.day(), "town", pl.col("stay_minutes") / 60
    ).rows() == [
        (30, "Utrecht", 24),
        (1, "Paris", 4),
        (1, "Utrecht", 9),
        (2, "Paris", 3),
    ]


def test_a_place_with_no_label_goes_by_its_number_and_town():
    places = PLACES.with_row_index("rank").with_columns(pl.col("town").replace("Lyon", None))
    places = places.with_columns(guessed_name=pl.when(place_id="ghent").then(pl.lit("Belfry")))
    rows = diary("home 3.9, trip 3.13, paris 4.9, lyon 5.9, ghent 6.9")
    rows = rows.with_columns(label=pl.Series(["Home", None, None, None, None]))
    names = with_place_names(rows, places, "label")["label"]
    assert names.to_list() == ["Home", None, "Place 4, Paris", "Place 5", "Belfry (guess)"]
