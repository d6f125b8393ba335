"""What the owner of the log is told about its releases. Only the totals are exported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from whenwhere.errors import impersonal
from whenwhere.usage.private.budget import Budget, total_spent
from whenwhere.usage.private.release import Cost, Terms

_PLACEHOLDER_NOTE = ". Even the dates are stand-ins, since the release was given no `from` and `to`"
_COVERED_SHARE = 0.8
_USERS_PER_SIGMA = 100  # for the spread of activity and variety to show
_VOTE_GAIN = 1.5  # a rare item has more of the votes than of the uses
_DISTRICT_SIGMAS = 2  # a cell is one of many unused ones, and its district has to show too
_HIGHEST_SAFE_EPSILON = 10
_HIGHEST_SAFE_DELTA = 1e-3


def releases_table(
    entries: Sequence[Mapping[str, Any]],
    latest: Terms,
    wanted: Terms,
    input_fingerprint: str,
    uses: Mapping[str, pl.Series],
) -> pl.DataFrame:
    """Returns `releases`. `wanted` are the terms that the settings would give a new release."""
    costs = [Cost(**entry["cost"]) for entry in entries]
    totals = [total_spent(costs[: number + 1]) for number in range(len(costs))]
    window = {"first_date", "last_date", "h3_resolution"}  # which counts as part of the input
    is_latest = pl.col("release") == len(entries)
    return (
        pl.DataFrame(entries, infer_schema_length=None)
        .unnest("cost")
        .rename({"number": "release"})
        .with_columns(
            total_epsilon=pl.Series([epsilon for epsilon, _ in totals]),
            total_delta=pl.Series([delta for _, delta in totals]),
            is_older_than_input=pl.col("input_fingerprint") != input_fingerprint,
            is_older_than_settings=pl.when(is_latest).then(
                latest.model_dump(exclude=window) != wanted.model_dump(exclude=window)
            ),
            users_needed=pl.when(is_latest).then(users_needed(latest, uses)),
        )
    )


def users_needed(terms: Terms, uses: Mapping[str, pl.Series]) -> int:
    """Estimates how many users lift the items with four fifths of the uses clear of the noise.

    A user adds about 1 to a count in all, once the heavy users are cut to length.
    """
    budget = Budget(terms)
    if len(uses.get("app", ())) <= 1:
        budget.forgo_apps()
    needed = [_USERS_PER_SIGMA * budget.noise_users("records")]
    for side, counts in uses.items():
        shares = counts.sort(descending=True).to_numpy() / max(int(counts.sum()), 1)
        if shares.any():
            rarest = shares[np.searchsorted(np.cumsum(shares), _COVERED_SHARE)]
            bar = budget.noise_users(f"{side}s")
            if side == "location" and terms.selects_districts:
                bar *= _DISTRICT_SIGMAS
            elif side not in terms.public:
                bar = budget.threshold_users(f"{side}_votes") / _VOTE_GAIN
            needed.append(bar / rarest)
    return int(float(f"{max(needed):.2g}"))


def why_personal(total_epsilon: float, total_delta: float, users: int) -> str | None:
    """Why traces count as personal data after releases of that total cost, if they do.

    Publishing a share δ of the users whole would meet the guarantee. So δ must be below one user's
    share, by the noisy count.
    """
    if total_epsilon > _HIGHEST_SAFE_EPSILON:
        return f"the total ε is {total_epsilon:g}, which is above {_HIGHEST_SAFE_EPSILON}"
    if total_delta > _HIGHEST_SAFE_DELTA:
        return f"the total δ is {total_delta:g}, which is above {_HIGHEST_SAFE_DELTA:g}"
    if total_delta * users > 1:
        return f"the total δ is {total_delta:g}, which is above 1 in {users:,} users"
    return None


def name_exposure(release: Mapping[str, Any]) -> str | None:
    """Warns, from a row of `releases`, if even the private traces must not be handed out."""
    reason = why_personal(release["total_epsilon"], release["total_delta"], release["users"])
    return reason and impersonal(f"synthetic_traces count as personal data: {reason}")


def name_shortfall(release: Mapping[str, Any]) -> str | None:
    """Warns, from a row of `releases`, if too few users leave the traces largely noise."""
    if release["users"] >= release["users_needed"]:
        return None
    shortfall = (
        "With so few users, synthetic_traces are largely noise. At ε = {epsilon:g}, about "
        "{users_needed:,} users would be enough"
    ).format(**release)
    return impersonal(shortfall + (_PLACEHOLDER_NOTE if release["dates_are_invented"] else ""))


def name_staleness(release: Mapping[str, Any]) -> str | None:
    """Warns, from a row of `releases`, if the input or the settings have changed since."""
    newer = [what for what in ("input", "settings") if release[f"is_older_than_{what}"]]
    if not newer:
        return None
    return impersonal(
        f"synthetic_traces come from release {release['release']} (ε = {release['epsilon']:g}), "
        f"which is older than the {' and the '.join(newer)}. `whenwhere release` draws a new one, "
        "and spends more budget"
    )


def describe_total(costs: Sequence[Cost]) -> str:
    """Words the composed ε and δ, with the plain sum of the εs where that is larger."""
    epsilon, delta = total_spent(costs)
    total = f"epsilon = {epsilon:g}, delta = {delta:g}"
    plain_sum = sum(cost.epsilon for cost in costs)
    if plain_sum > epsilon + 0.001:
        return f"{total} (simply adding them up gives the looser epsilon = {plain_sum:g})"
    return total
