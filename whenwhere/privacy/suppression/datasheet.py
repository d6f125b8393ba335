"""The datasheet of suppressed tables. It is made from the terms alone, and from no count."""

import datetime as dt

TITLE = "# Counts of people by zone from whenwhere, with small counts left out"
_TEXT = """{title}

These are counts from a log of phone use. No noise was added, and what rests on fewer than {k}
users was left out. **This is not differential privacy.** It gives no bound on what can be learned
about a person, and it does not by itself make the files anonymous in law.

## The files

The export covers {dates}.
Dates and hours are local to {timezone}.
Any row may rest on records of other dates, even outside these. A date's stays are estimated from
the weeks before and after it, and homes from the whole month's stays and at times from those around
it. Relocations and weights also rest on earlier months.

- `zones` has each zone's name and population, if the publisher gave any.
- `zone_presence` counts those in a zone at half past an hour.
- `zone_trips` counts moves from a stay in one zone to a stay in another or the same, by the hour of
  arrival.
- `zone_visitors` counts those from one home zone who had a stay in another on a date. `overnight`
  ones were there at 04:00. An empty home zone means no known home in any zone.
- `zone_residents` counts those whose home was in a zone in a month.
- `relocations` counts those who moved house, by the first month in which the new home has most
  hours. A change to or from a second tower or a workplace is none, nor is one from a home of over
  three months ago, or one of under 1 km where both positions are known.

`users`, `overnight_users` and `residents` are exact counts of distinct user ids. Stays and homes
are estimated from where phones were used, and silences are filled in from each user's routine.
If the publisher gave a table of subscribers, those whom it lists only as machines, or as second
devices such as tablets and watches, are not counted. Any other device counts as a user.
**A missing row or an empty value need not be zero**, so sums may be too low, above all for trips.

## What was done

1. Every row with fewer than {k} users, counted before any scaling, was left out.
2. `overnight` and `overnight_users` are empty unless at least {k} of the row's users were there at
   04:00, and at least {k} were not.
3. A second trip by the same user in the same row is counted only if at least {k} users made one.
4. `people`, `overnight` and `trips` are counts times a weight, rounded to whole numbers. A home
   zone's weight is its population over its latest published `residents` up to that month, or for
   relocations the month before. It is 1 for a zone with published residents but no population, and
   for users with no home zone. A zone with no published residents by then takes the mean weight of
   the others' residents, or else 1. In presence and trips, a row takes the mean weight of those of
   its users who are among at least {k} in the row from one home zone, or with none. If it has no
   such users, it takes that same mean of all residents.
5. A row of `zone_residents` was left out if, beside another published or empty month and the
   published relocations, it gave the exact number of fewer than {k} users who moved in, or out,
   while nobody in a left-out row moved the other way.
6. A row of `zone_presence` was left out if it differed by 1 to {fewer} users from what could be
   expected, while nobody in a left-out row or value went the other way. That was tested against
   each other published or empty hour of its date with the published trips between, and against
   the zone's residents and overnight visitors with the published trips since or until 04:00.
7. It was also left out if it differed from the zone's residents, plus the date's published visitors
   to the zone and less those from it, by exactly those left out in one direction, and they were
   1 to {fewer} users. Here and in 6, a zone's residents count as left-out visitors to it if they
   are fewer than {k}.
8. Each hour's published presence was summed over all zones, and set against the sum of each other
   hour of its date and that of the month's published residents. Where one sum was lower by 1 to
   {fewer} users, and they were exactly those in its left-out rows, or exactly those by whom such
   rows exceeded the other's, the hour or one of the two hours also lost its smallest row. A sum
   that already lacked a row of {k} or more was not tested.
9. No totals are given. {zones}

## What it does not stop

- **Knowledge from elsewhere.** Whoever knows where all but one of a row's users were, or controls
  that many phones, learns where the last one was.
- **Matching a known routine.** Whoever knows some of a person's movements may be able to tell from
  many exact counts whether that person is in the log, and then learn more of their movements.
- **How much was left out.** Where the same users are in the zones all day, the residents' sum less
  an hour's presence is about the number in that hour's left-out rows, and may be exactly that.
- **Other differences.** Only those above were tested. Presence on different dates, presence against
  residents of another month, trips or visitors against residents or each other, and other sums over
  zones can still give a count of fewer than {k}, even of one. A difference that passed may be close
  to such a count. Solving all the files together may narrow down or fix a left-out row, also one
  that was left out to hide another, as when all who came to a zone are in published trips.
- **What a gap says.** A missing row between large ones shows that a few users came or went.
- **Facts about a whole group.** If all of a zone's residents went to one place, the files show that
  of each of them. A weight can show that at least {k} of a row's users live in a certain zone, and
  the weights of several such zones can give the exact number of the row's other users, even one.
- **Other publications.** An export with another minimum or other zones, or one made after the log
  has changed, can be subtracted from this one. So can totals that are published elsewhere. The ε of
  a differentially private release from the same log does not cover these files.
- **One person with several ids.** Several phones, or an id that changes, count as several users.
"""
_GIVEN_ZONES = "`zones` is the publisher's own list."
_FOUND_ZONES = "`zones` lists only those that a published row names."


def datasheet(
    min_count: int, first: dt.date | None, last: dt.date | None, timezone: str, has_own_zones: bool
) -> str:
    """Returns the Markdown that goes with the tables. It names only dates that were stated."""
    return _TEXT.format(
        title=TITLE,
        k=min_count,
        fewer=min_count - 1,
        dates=f"the dates from {first or 'the start of the log'} to {last or 'the end of the log'}",
        timezone=timezone,
        zones=_GIVEN_ZONES if has_own_zones else _FOUND_ZONES,
    )
