"""What the owner of the log is told about its releases. Only the totals are exported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.privacy.core.account import Account, why_exposed
from whenwhere.privacy.core.release import Kind, Terms

_PLACEHOLDER_NOTE = (
    ". Even the dates are stand-ins: `whenwhere release --from D --to D` states them"
)
_TABLES_AND_COMMANDS: dict[Kind, tuple[str, str]] = {
    "traces": ("synthetic_traces", "whenwhere release"),
    "aggregates": ("the aggregates", "whenwhere release --aggregates"),
}


class ReleaseStatus(NamedTuple):
    """Holds the terms of a kind's latest release, and the terms and input of a new one."""

    latest: Terms
    wanted: Terms
    input_fingerprint: str


def releases_table(
    entries: Sequence[Mapping[str, Any]],
    account: Account,
    statuses: Mapping[Kind, ReleaseStatus],
    users_needed: int | None,
) -> pl.DataFrame:
    """Returns the table `releases`, given each kind's status and the users that traces need."""
    so_far = [replace(account, releases=account.releases[: n + 1]) for n in range(len(entries))]
    totals = [earlier.overall for earlier in so_far]
    in_periods = [earlier.worst_period_on(earlier.releases[-1].dates) for earlier in so_far]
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
            period_epsilon=pl.Series(
                [e if account.period else None for e, _ in in_periods], dtype=pl.Float64
            ),
            period_delta=pl.Series(
                [d if account.period else None for _, d in in_periods], dtype=pl.Float64
            ),
            is_older_than_input=pl.col("input_fingerprint") != kind.replace_strict(inputs),
            is_older_than_settings=pl.when(is_latest).then(kind.replace_strict(have_changed)),
            users_needed=pl.when(is_latest, kind == "traces").then(users_needed),
        )
    )


def name_exposure(releases: pl.DataFrame) -> str | None:
    """Returns a warning if the releases have spent so much that they count as personal data."""
    release = releases.row(-1, named=True)
    epsilon, delta = releases.select(pl.max("period_epsilon", "period_delta")).row(0)
    overall = release["total_epsilon"], release["total_delta"]
    reason = why_exposed(overall, epsilon and (epsilon, delta), releases["users"].to_list())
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
        # A period's release is meant to stay as it is while later rows come in.
        is_final = changed == "input" and release.get("period_epsilon") is not None
        if release.get(f"is_older_than_{changed}") and not is_final:
            warnings.append(
                f"{tables} come from release {release['release']} (ε = {release['epsilon']:g}), "
                f"which is older than the {changed}. `{command}` draws a new one, "
                "and spends more budget"
            )
    return impersonal(". ".join(warnings)) if warnings else None
