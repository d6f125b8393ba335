"""The datasheet of exported traces. It comes from the release and the costs alone."""

from whenwhere.geography.calendars import PLAIN_WEEK
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.guarantee import describe_guarantee
from whenwhere.privacy.core.release import OTHER
from whenwhere.privacy.traces.release import Release
from whenwhere.usage.records import SIDES

TITLE = "# Synthetic traces from whenwhere"
_SAFE = """\
These {people:,} people are invented. None of them stands for a real person: they were drawn from
noisy statistics of a real log of phone use."""
_PERSONAL = """\
**These files count as personal data. Do not hand them out:** {reason}.
These {people:,} people were drawn from statistics of a real log of phone use, and the guarantee
below is too weak to protect those who are in it. Guard the files like the log."""
_TEXT = """{title}

{opening}

## The guarantee

{guarantee}

## The files

`synthetic_traces` has a row for each record: one person's use of {used}, at a location, in a
bin of {terms.bin_minutes} minutes. Local times are in {terms.timezone}.

- {dates}
- {location}
- {app}
- Whatever is rare, alone or in combination, is mostly noise, and with fewer than some thousands of
  real users nearly everything is.
- {movement}
- Who meets whom means nothing, and nor does any change in a person from one date to the next.
{machines}"""
_NO_APPS = "The log names no apps. None was counted or drawn, and `app_id` is empty in every row."
_MACHINES = """\
- Users whom the publisher's table of subscribers lists only as machines, or as second devices such
  as tablets and watches, were not counted. That table is taken not to have come from the log.
"""
_MOVEMENT = """\
Each person has a home and a second place, and from one row to the next they stay or move. How
  often people move within two hours, and between which areas, was counted in the log, with noise.
  No route is real. Within two hours, a move's length does not depend on the minutes that it takes,
  so speeds mean nothing.
- """
_COMMUTING = """\
Pairs of home and workplace, and the direction of moves in four parts of the day, were counted
  with noise between areas of one or more locations. Home is a user's most used location, with
  nights counting more.
  A workplace is another location that is their most used from 09:00 to 17:00 on working days, or
  else from 22:00 to 06:00, so it may be a school or anything else. Where noise hides a flow, a
  guess that has little or no direction stands in. Net flows are therefore often too weak."""
_NO_COMMUTING = """\
This release has no statistics of commuting, or of the direction and time of day of moves. Do not
  count commuters or the flows of a rush hour in these traces."""
_GUESSED_MOVEMENT = """\
This release has no statistics of movement. How rows are grouped into days, and their order, are
  guesses that say nothing about the log."""
_DISTRICTS = f"""\
`locations` has every H3 cell of up to 5,000 districts whose noisy counts were high, within regions
  that enough users share. Noise lists some districts that nobody used.
  Thinly used cells look like the unused ones nearby. The rest are written as `{OTHER}`."""
_TOWERS = f"""\
`locations` has the towers that enough users share, chosen within the budget. Any other tower is
  written as its district, an H3 cell of about 36 km², if enough users share that, or else as
  `{OTHER}`. A district has the position of its centre, and a tower has none."""


def datasheet(release: Release, account: Account, why_personal: str | None) -> str:
    """Returns the Markdown that goes with exported traces, and says if they may be handed out."""
    opening = _PERSONAL if why_personal else _SAFE
    dates = f"The dates lie between {release.cells.dates[0]} and {release.cells.dates[-1]}."
    if release.cells.dates_are_invented:
        dates = "The dates are stand-ins: there were too few users to show the real ones."
    if release.terms.calendar != PLAIN_WEEK:
        days_off = ", ".join(map(str, release.cells.days_off or ())) or "none"
        dates += f" The days off, by the publisher's calendar, are: {days_off}."
    sides = {
        side: f"`{side}s` is a list that the publisher declared public. Any {side} that it lacks "
        f"is written as `{OTHER}`."
        if side in release.terms.public
        else f"`{side}s` has those that enough users share, chosen within the budget. The rest "
        f"are written as `{OTHER}`."
        for side in SIDES
    }
    if not release.terms.has_apps:
        sides["app"] = _NO_APPS
    if release.cells.districts:
        sides["location"] = _DISTRICTS
    elif release.terms.towers_have_districts:
        sides["location"] = _TOWERS
    movement = _GUESSED_MOVEMENT
    if "moves" in release.statistics:
        movement = _MOVEMENT + (_COMMUTING if "commutes" in release.statistics else _NO_COMMUTING)
    return _TEXT.format(
        title=TITLE,
        opening=opening.format(people=release.people, reason=why_personal),
        guarantee=describe_guarantee(release.terms, release.cost, account),
        terms=release.terms,
        used="an app" if release.terms.has_apps else "their phone",
        machines=_MACHINES if release.terms.leaves_out_machines else "",
        dates=dates,
        movement=movement,
        **sides,
    )
