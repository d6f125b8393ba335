"""What one person's diary says, in sentences."""

from collections.abc import Iterator

import polars as pl

from whenwhere.base.errors import counted
from whenwhere.report.built_tables import Tables
from whenwhere.report.person_places import ask_with_names, named_places
from whenwhere.settings import MINUTES_PER_DAY


def clock(hour: float) -> str:
    """Writes an hour such as 8.5 as 08:30, wrapping at midnight."""
    return "{:02}:{:02}".format(*divmod(round(hour * 60) % MINUTES_PER_DAY, 60))


def _hours_in_words(hours: float) -> str:
    return counted(int(hours + 0.5), "hour") if hours >= 1 else "under an hour"


def sentences(tables: Tables, user_id: str) -> Iterator[str]:
    """Yields the findings on one person's diary, the most telling first."""
    if not tables.has_diary_of(user_id):
        return
    size = tables.ask_of_person("size", user_id).row(0, named=True)
    first, last = size["first_date"], size["last_date"]
    when = f"On {first}" if first == last else f"From {first} to {last}"
    if not size["stays"] + size["trips"]:
        yield f"{when}, there were too few readings of position or Wi-Fi to find a stay or a trip."
        return
    yield (
        f"{when}, the diary has "
        f"{counted(size['stays'], 'stay')} at {counted(size['places'], 'place')} and "
        f"{counted(size['trips'], 'trip')}. It accounts for {size['known_share']:.0%} of that time."
    )
    places = named_places(tables, user_id).head(3).to_dicts()
    if places:
        spent = (f"{place['name']} ({_hours_in_words(place['hours'])})" for place in places)
        yield f"Most time was spent at {', then '.join(spent)}."
    totals = tables.ask_of_person("months", user_id)
    if totals["nights_away"].count() and totals["nights_known"].sum():
        away, known = (int(totals[name].sum()) for name in ("nights_away", "nights_known"))
        yield (
            f"The diary knows {counted(known, 'night')}, "
            f"and {f'has {away:,}' if away else 'has none'} of them away from home."
        )
    modes = totals.select(pl.col("^(on_foot|by_.*)$").sum()).row(0, named=True)
    if (km := sum(modes.values()) + totals["mode_unknown"].sum()) >= 1:
        most = max(modes, key=modes.__getitem__)
        share = f", {modes[most] / km:.0%} of it {most.replace('_', ' ')}" if modes[most] else ""
        yield f"The trips add up to {km:,.0f} km{share}."
    for row in ask_with_names(tables, "routines", user_id).head(1).to_dicts():
        yield (
            f"The main routine is being {row['doing']} from {clock(row['start_hour'])} to "
            f"{clock(row['end_hour'])}, about {row['times_per_week']:.1f} times a week."
        )
    if size["unusual_days"]:
        yield f"{counted(size['unusual_days'], 'day')} had an unusual stay or trip."
