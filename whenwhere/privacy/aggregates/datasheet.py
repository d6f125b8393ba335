"""The datasheet of exported aggregates. It comes from the release and the costs alone."""

import math
import textwrap

from whenwhere.base.dates import name_dates
from whenwhere.base.errors import counted
from whenwhere.privacy.aggregates.grains import MEASURES, Grain
from whenwhere.privacy.aggregates.margins import MARGIN_SDS
from whenwhere.privacy.aggregates.release import AggregateRelease
from whenwhere.privacy.core.account import Account
from whenwhere.privacy.core.guarantee import describe_guarantee
from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.schema import Table

TITLE = "# Aggregates from whenwhere"
_SURE_SDS = 4  # a total below this is mostly noise, and so is any share of it
_SAFE = "These are counts of about {users:,} real users of phones, with noise added."
_PERSONAL = """\
**These files count as personal data. Do not hand them out:** {reason}.
The guarantee below is too weak to protect the people who were counted."""
_STAYS = """\
These are counts of the publisher's users, and are not scaled to the population. Each user's stays
were estimated from that user's own rows on the counted dates, the publisher's tables and calendar,
and nothing else. Silences are filled in from the user's own routine, for up to 2 to 5 days, so
people count while their phone is idle. Short stays and rare outings are often missed, most of all
in sparse records, so trips tend to be too few. Machines, and second devices such as tablets and
watches, are left out if the publisher's table of subscribers lists them only as that.

- `private_presence` has the users in a zone at half past an hour. Nobody is in two zones at once.
- `private_flows` has the trips from a stay in one zone to the next stay, in another zone, by the
  date of arrival.
- `private_residents` has the users whose home is in a zone. That is the place where they spent
  most hours. Only those who were in the network for two fifths of the time, and were seen on two
  dates, have one. A release of a single date therefore counts no residents and no commuters, and
  any row in those two files is noise alone.
- `private_commuters` has the residents who have a workplace, which is the other place with most
  hours among those where they spent 4 hours on a quarter of their days at that home, and on at
  least two. It may be a school or a second home, and may lie in the home's zone.

What is too small to publish is counted again at a coarser grain, which the column `grain` names.
A coarser row holds only what no finer row does, so adding up rows counts nothing twice. It is not
the whole of its zone or pair unless that has no finer rows.

| File | `grain` | A row holds |
|---|---|---|
| `private_pooled_presence` | `typical_hour` | The mean `users` of a zone at one hour of the \
working days, or of the days off, on those dates that `private_presence` lacks |
| `private_pooled_presence` | `period` | The mean `users` of a zone in all its other hours |
| `private_pooled_flows` | `pair` | All `trips` between two zones on the `days` that \
`private_flows` lacks |
| `private_pooled_flows` | `origin` | All other `trips` out of a zone |
| `private_commuters` | `pair` | The `commuters` from one zone to another, or within one |
| `private_commuters` | `home` | All other `commuters` who live in a zone |

Multiply a mean by its `hours` before you add it to rows of `private_presence`.

- Local times are in {timezone}. {dates}
- {zones}
- A stay at a location with no zone is not counted, nor is a trip or a commute to or from one."""
_RECORDS = """\
- `private_presence` has the users who have a record in a zone in an hour. Someone who was in two
  zones counts in both, and someone whose phone was silent counts in none.
- `private_flows` has the trips between two zones, by the date of arrival. A trip is a change of a
  user's most used zone from one record to the next, within {trip_hours:g} hours. A long journey
  may be several trips, and a phone that flips between towers across a border makes trips too.
- A record is a bin of {bin_minutes} minutes, and counts in the hour in which it starts. Local
  times are in {timezone}. {dates}
- {zones} Records at a location with no zone are not counted."""
_TEXT = """{title}

{opening}

## The guarantee of the aggregates

{guarantee}

## The counts

{counts}

## The error

A missing row does not mean 0, but that the count was too small to tell from the noise, or that its
zone, pair of zones or date was not among those counted. A sum of rows lacks those counts. Rows just
above the threshold are too high on average, since lucky noise lifted some of them over it.

The count before the noise is expected to lie within `margin` of the published one for 95% of the
rows or more. The margin is wider just above the threshold.

The margin does not cover clipping, or how far the log is from what people really did. Each user's
counts at one grain, over all its zones and dates, are scaled down until their Euclidean length (the
root of the sum of their squares) is within a bound. The bound is fixed, or was chosen within the
budget. Clipping lowers the counts most where very active people are, and its estimate below takes
in only a part of what the most extreme users lose.

{errors}
"""


def aggregates_datasheet(
    release: AggregateRelease, account: Account, why_personal: str | None
) -> str:
    """Returns the Markdown that goes with exported aggregates."""
    terms, opening = release.terms, _PERSONAL if why_personal else _SAFE
    counts = (_STAYS if release.counts_stays else _RECORDS).format(
        trip_hours=max(3, terms.bin_minutes / 60 + 1),
        bin_minutes=terms.bin_minutes,
        timezone=terms.timezone,
        dates=_describe_dates(release),
        zones=_describe_zones(release),
    )
    return _TEXT.format(
        title=TITLE,
        opening=opening.format(users=release.users, reason=why_personal),
        guarantee=describe_guarantee(terms, release.cost, account),
        counts=counts,
        errors=textwrap.indent(describe_errors(release), "- "),
    )


def describe_errors(release: AggregateRelease) -> str:
    """Returns lines on the error of each table that the release holds."""
    return "\n".join(_describe_error(release, table) for table in filter(release.holds, COUNTED))


def _describe_error(release: AggregateRelease, table: Table) -> str:
    """Returns a line on each of a table's grains, and one on what its measure loses."""
    lines = [_describe_noise(release, grain) for grain in release.grains(table)]
    for measure in release.totals:
        drawn = [grain for grain in MEASURES[measure] if grain.name in release.tables]
        if drawn[-1].table is table and any(release.tables[g.name].cells for g in drawn):
            lines.append(_describe_losses(release, measure, drawn))
    return "\n".join(lines)


def _describe_noise(release: AggregateRelease, grain: Grain) -> str:
    """Returns sentences on a grain's margin, threshold and bound."""
    noisy, unit = release.tables[grain.name], COUNTED[grain.table]
    name = grain.table.name + (f" by {grain.label}" if grain.label else "")
    if not noisy.cells:
        return f"{name}: no rows, since no cells were left to count."
    if grain in MEASURES["presence"][1:]:
        unit = "in users × hours"
    text = (
        f"{name}: {counted(len(noisy.counts), 'row')}. The margin is at least "
        f"{math.floor(MARGIN_SDS * noisy.noise_sd):,} {unit}, and counts below "
        f"{math.floor(noisy.threshold):,} are left out."
    )
    if grain in (*MEASURES["residents"], *MEASURES["commuters"]):
        return f"{text} Each user counts once at most."
    return f"{text} Each user is clipped to a length of {noisy.bound:,.1f}."


def _describe_losses(release: AggregateRelease, measure: str, grains: list[Grain]) -> str:
    """Returns sentences on how much of a measure's total clipping and the thresholds take."""
    totals = release.totals[measure]
    if totals.kept < _SURE_SDS * totals.totals_noise_sd:
        return f"There are too few users to tell by how much clipping lowers the {measure}."
    inside = totals.unclipped
    whole = inside + max(totals.outside, 0)
    whole_sd = math.sqrt(3) * totals.totals_noise_sd  # it is a sum of three noisy parts
    shares = [sum(release.tables[grain.name].counts) / whole for grain in grains]
    text = (
        f"Clipping lowers all {measure} by about {1 - totals.kept / inside:.1%} (give or take "
        f"{MARGIN_SDS * totals.totals_noise_sd / inside:.1%}). The rows add up to about "
        f"{sum(shares):.0%} of a noisy estimate of the total before clipping, which may itself be "
        f"off by {MARGIN_SDS * whole_sd / whole:.0%}"
    )
    parts = (
        f"{share:.0%} {f'by {grain.label}' if grain.label else f'in {grain.name}'}"
        for grain, share in zip(grains, shares, strict=True)
    )
    return (
        f"{text}. Of that estimate, they have {', '.join(parts)}."
        if len(grains) > 1
        else f"{text}."
    )


def _describe_dates(release: AggregateRelease) -> str:
    if not release.dates:
        return "No date had enough users to be counted."
    if not release.counts_stays:
        return (
            f"The dates with enough users lie between {release.dates[0]} and {release.dates[-1]}."
        )
    named, off = (name_dates(dates, len(dates)) for dates in (release.dates, release.days_off))
    first, last = release.end_hours
    return (
        f"The counted dates are {named}, from {first:02}:00 on the first to {last:02}:59 on the "
        "last. Noisy counts of users chose those. Where the log has a gap within them, people are "
        f"inferred or missing. The days off among them are: {off or 'none'}."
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
