"""The datasheet of exported aggregates. It comes from the release and the costs alone."""

import math

from whenwhere.privacy.aggregates.margins import MARGIN_SDS
from whenwhere.privacy.aggregates.release import COUNTED, AggregateRelease, NoisyTable
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.guarantee import describe_guarantee
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.tables.schema import Table

TITLE = "# Aggregates from whenwhere"
_SURE_SDS = 4  # a total below this is mostly noise, and so is any share of it
_ONCE_EACH = {
    PRIVATE_PRESENCE: "hours in one zone each",
    PRIVATE_FLOWS: "trips that differ in zones or date",
}
_SAFE = "These are counts of about {users:,} real users of phones, with noise added."
_PERSONAL = """\
**These files count as personal data. Do not hand them out:** {reason}.
The guarantee below is too weak to protect the people who were counted."""
_TEXT = """{title}

{opening}

## The guarantee of the aggregates

{guarantee}

## The counts

- `private_presence` has the users who have a record in a zone in an hour. Someone who was in two
  zones counts in both, and someone whose phone was silent counts in none.
- `private_flows` has the trips between two zones, by the date of arrival. A trip is a change of a
  user's most used zone from one record to the next, within {trip_hours:g} hours. A long journey
  may be several trips, and a phone that flips between towers across a border makes trips too.
- A record is a bin of {terms.bin_minutes} minutes, and counts in the hour in which it starts. Local
  times are in {terms.timezone}. {dates}
- {zones} Records at a location with no zone are not counted.

## The error

A missing row does not mean 0, but that the count was too small to tell from the noise. A sum of
rows is therefore too low.

For 95% of the rows or more, the count before the noise lies within `margin` of the published one.
The margin is wider just above the threshold, where a count may have been published by luck.

The margin does not cover clipping. Each user's counts in a table, over all zones and dates, are
scaled down until their Euclidean length (the root of the sum of their squares) is within a bound.
The bound was chosen within the budget. Clipping lowers the counts most where very active people
are, and its estimate below takes in only a part of what the most extreme users lose.

{errors}
"""


def aggregates_datasheet(
    release: AggregateRelease, account: Account, why_personal: str | None
) -> str:
    """Returns the Markdown that goes with exported aggregates."""
    dates = "No date had enough users to be counted."
    if release.dates:
        dates = (
            f"The dates with enough users lie between {release.dates[0]} and {release.dates[-1]}."
        )
    opening = _PERSONAL if why_personal else _SAFE
    return _TEXT.format(
        title=TITLE,
        opening=opening.format(users=release.users, reason=why_personal),
        guarantee=describe_guarantee(release.terms, release.cost, account),
        trip_hours=release.terms.longest_trip_minutes / 60,
        terms=release.terms,
        dates=dates,
        zones=_describe_zones(release),
        errors="\n".join(f"- {describe_error(release, table)}" for table in COUNTED),
    )


def describe_error(release: AggregateRelease, table: Table) -> str:
    """Returns a few sentences on a table's noise, its threshold and its clipping."""
    noisy, unit = release.tables[table.name], COUNTED[table]
    if not noisy.cells:
        return f"{table.name}: no rows, since too few users share any zone and date."
    text = (
        f"{table.name}: {len(noisy.counts):,} rows. The margin is at least "
        f"{math.ceil(MARGIN_SDS * noisy.noise_sd + 0.5):,} {unit}, and counts below "
        f"{math.ceil(noisy.threshold):,} are left out. Each user is clipped to a length of "
        f"{noisy.bound:.3g}, which is {round(noisy.bound**2):,} {_ONCE_EACH[table]}."
    )
    return f"{text} {_describe_losses(noisy)}"


def _describe_losses(noisy: NoisyTable) -> str:
    """Returns sentences on how much of the true total clipping and the threshold take."""
    if noisy.kept < _SURE_SDS * noisy.totals_noise_sd:
        return "There are too few users to tell by how much that lowers the counts."
    inside = noisy.unclipped
    published = min(sum(noisy.counts) / (inside + max(noisy.outside, 0)), 1)
    return (
        f"That lowers the counts by about {1 - noisy.kept / inside:.1%} (give or take "
        f"{MARGIN_SDS * noisy.totals_noise_sd / inside:.1%}). The rows add up to about "
        f"{published:.0%} of the true total."
    )


def _describe_zones(release: AggregateRelease) -> str:
    resolution = release.terms.zone_h3_resolution
    kind = "the publisher's own" if resolution is None else "H3 cells (https://h3geo.org)"
    chosen = "They are those that enough users share, chosen within the budget."
    if "outline" in release.terms.public:
        chosen = "They are polygons that the publisher declared public."
    elif release.terms.public:
        chosen = "`zones`, which the publisher declared public, gives the zone of each location."
    cut = " Only the busiest zones and pairs of zones were counted." * release.is_cut_to_size
    return f"There are {release.zones:,} zones, which are {kind}. {chosen}{cut}"
