"""What the owner of the log is told about its releases. Only the totals are exported."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.guarantee import why_personal
from whenwhere.privacy.core.release import Cost, Kind, Terms

_PLACEHOLDER_NOTE = (
    ". Even the dates are stand-ins: `whenwhere release --from D --to D` states them"
)
_TABLES_AND_COMMANDS: dict[Kind, tuple[str, str]] = {
    "traces": ("synthetic_traces", "whenwhere release"),
    "aggregates": ("private_presence and private_flows", "whenwhere release --aggregates"),
}


class ReleaseStatus(NamedTuple):
    """Holds the terms of a kind's latest release, and the terms and input of a new one."""

    latest: Terms
    wanted: Terms
    input_fingerprint: str


def releases_table(
    entries: Sequence[Mapping[str, Any]],
    statuses: Mapping[Kind, ReleaseStatus],
    users_needed: int | None,
) -> pl.DataFrame:
    """Returns the table `releases`, given each kind's status and the users that traces need."""
    costs = [Cost(**entry["cost"]) for entry in entries]
    totals = [total_spent(costs[: number + 1]) for number in range(len(costs))]
    of_input = {"first_date", "last_date", "keep_days", "h3_resolution", "towers_have_districts"}
    of_input.add("has_apps")
    kind = pl.col("kind")
    is_latest = kind.is_last_distinct()
    inputs = {name: status.input_fingerprint for name, status in statuses.items()}
    have_changed = {
        name: latest.model_dump(exclude=of_input) != wanted.model_dump(exclude=of_input)
        for name, (latest, wanted, _) in statuses.items()
    }
    return (
        pl.DataFrame(entries, infer_schema_length=None)
        .unnest("cost")
        .rename({"number": "release"})
        .with_columns(
            total_epsilon=pl.Series([epsilon for epsilon, _ in totals]),
            total_delta=pl.Series([delta for _, delta in totals]),
            is_older_than_input=pl.col("input_fingerprint") != kind.replace_strict(inputs),
            is_older_than_settings=pl.when(is_latest).then(kind.replace_strict(have_changed)),
            users_needed=pl.when(is_latest, kind == "traces").then(users_needed),
        )
    )


def name_exposure(releases: pl.DataFrame) -> str | None:
    """Returns a warning if the releases have spent so much that they count as personal data."""
    release = releases.row(-1, named=True)
    reason = why_personal(release["total_epsilon"], release["total_delta"], releases["users"])
    tables, _ = _TABLES_AND_COMMANDS[release["kind"]]
    return reason and impersonal(f"{tables} count as personal data: {reason}")


def latest_release(releases: pl.DataFrame, kind: Kind) -> dict[str, Any] | None:
    """Returns the last row of a kind in the table `releases`, or None."""
    return next(iter(releases.filter(kind=kind).tail(1).to_dicts()), None)


def name_shortfall(releases: pl.DataFrame) -> str | None:
    """Returns a warning if too few users leave the latest traces largely noise."""
    release = latest_release(releases, "traces")
    if not release or release["users"] >= release["users_needed"]:
        return None
    shortfall = (
        "With so few users, synthetic_traces are largely noise. At ε = {epsilon:g}, about "
        "{users_needed:,} users would be enough"
    ).format(**release)
    return impersonal(shortfall + (_PLACEHOLDER_NOTE if release["dates_are_invented"] else ""))


def name_staleness(releases: pl.DataFrame, changed: str) -> str | None:
    """Returns a warning if the `input`, or `settings`, are newer than a kind's latest release."""
    warnings = []
    for kind, (tables, command) in _TABLES_AND_COMMANDS.items():
        release = latest_release(releases, kind) or {}
        if release.get(f"is_older_than_{changed}"):
            warnings.append(
                f"{tables} come from release {release['release']} (ε = {release['epsilon']:g}), "
                f"which is older than the {changed}. `{command}` draws a new one, "
                "and spends more budget"
            )
    return impersonal(". ".join(warnings)) if warnings else None
