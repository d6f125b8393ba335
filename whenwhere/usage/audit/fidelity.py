"""How closely synthetic traces resemble the real log (section 5.5, figure 7 a to d)."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numba
import numpy as np
import polars as pl
import scipy  # loads scipy.stats, which is slow, only when it is used

from whenwhere.arrays import Ints, run_offsets
from whenwhere.usage.audit.comparison import Comparison, Metric
from whenwhere.usage.features import NO_POSITIONS
from whenwhere.usage.private.release import OTHER
from whenwhere.usage.user_quality import app_entropy, location_entropy, radius_of_gyration_km

_BUSIEST_LOCATIONS = 6
_TOP_APPS = 50
_AXES = {
    "hour": pl.col("local_time").dt.hour(),
    "location": pl.col("location_id"),
    "app": pl.col("app_id"),
}
_WEIGHT = pl.col("weight")


def fidelity_metrics(comparison: Comparison) -> list[Metric]:
    """Compares the shares of hours, locations and apps, and the spread of per-user measures."""
    if comparison.real.is_empty():
        return [Metric("hour_bc", None, reason="the log has no rows in the release's window")]
    hourly = hourly_visits_bc(comparison)
    busiest = hourly["bc"].head(_BUSIEST_LOCATIONS).to_numpy()
    return [
        Metric("hourly_visits_bc_busiest", busiest.mean()),
        Metric("hourly_visits_bc_all", np.average(hourly["bc"], weights=hourly["visits"])),
        *(_joint_bc(comparison, axes) for size in (1, 2, 3) for axes in combinations(_AXES, size)),
        *(metric for measure in _user_measures() for metric in _per_user(comparison, measure)),
        *_top_apps(comparison),
    ]


def curves(rows: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """`fidelity_curves` of one source, whose apps and locations are ranked by `real`."""
    apps, locations = (
        real.group_by(name).agg(_WEIGHT.sum().round(6)).sort(-_WEIGHT, name)[name]
        for name in ("app_id", "location_id")
    )
    rank = pl.col("app_id").replace_strict(apps, np.arange(1, len(apps) + 1), default=len(apps) + 1)
    at_busiest = rows.filter(
        pl.col("location_id").is_in(locations.head(_BUSIEST_LOCATIONS).implode())
    )
    parts = [
        some.group_by(value=axis.cast(pl.Float64))
        .agg(share=_WEIGHT.sum() / (some["weight"].sum() or 1))
        .filter(pl.col("value") <= min(_TOP_APPS, len(apps)) if axis is rank else True)
        .with_columns(measure=pl.lit(name), is_cumulative=False)
        for name, some, axis in (
            ("hour", rows, _AXES["hour"]),
            ("hour_at_the_busiest_locations", at_busiest, _AXES["hour"]),
            ("app_rank", rows, rank),
        )
    ]
    shares = np.linspace(0, 0.99, 34)
    for measure in _user_measures():
        if len(values := measure(rows)[measure.__name__].to_numpy()):
            points = pl.DataFrame({"value": np.quantile(values, shares), "share": shares})
            parts.append(points.with_columns(measure=pl.lit(measure.__name__), is_cumulative=True))
    points = pl.concat(parts).with_columns(pl.col("value", "share").round(6))
    return points.sort("measure", "value", "share")


def _user_measures() -> tuple[Callable[[pl.DataFrame], pl.DataFrame], ...]:
    return records, location_entropy, app_entropy, radius_of_gyration_km, contact_degree


def hourly_visits_bc(comparison: Comparison) -> pl.DataFrame:
    """Equation 14 for each real location, busiest first."""
    real, synthetic = (
        rows.group_by("location_id", hour=pl.col("local_time").dt.hour())
        .agg(_WEIGHT.sum())
        .with_columns(share=_WEIGHT / _WEIGHT.sum().over("location_id"))
        for rows in comparison
    )
    overlap = (pl.col("share") * pl.col("share_right")).sqrt().sum()
    return (
        real.join(synthetic, on=["location_id", "hour"], how="left")
        .group_by("location_id")
        .agg(bc=overlap, visits=_WEIGHT.sum().round(6))
        .sort("visits", "location_id", descending=[True, False])
    )


def _joint_bc(comparison: Comparison, axes: Sequence[str]) -> Metric:
    real, synthetic = (
        rows.group_by(_AXES[axis].alias(axis) for axis in axes)
        .agg(_WEIGHT.sum())
        .with_columns(_WEIGHT / _WEIGHT.sum())
        for rows in comparison
    )
    overlap = (_WEIGHT * pl.col("weight_right")).sqrt().sum()
    return Metric("_".join([*axes, "bc"]), real.join(synthetic, on=axes).select(overlap).item())


def records(rows: pl.DataFrame) -> pl.DataFrame:
    """Counts each user's records, as the sum of their rows' weights."""
    return rows.group_by("user_id").agg(records=_WEIGHT.sum().round(6))


def contact_degree(rows: pl.DataFrame) -> pl.DataFrame:
    """For each user, how many others were ever at the same location in the same bin."""
    user = pl.col("user_id").rank("dense").cast(pl.Int64) - 1
    meetings = (
        rows.select("location_id", "bin_start", user=user)
        .filter(pl.col("location_id") != OTHER)
        .group_by("location_id", "bin_start")
        .agg(pl.col("user").unique())["user"]
    )
    starts = run_offsets(meetings.list.len().to_numpy())
    met = _contact_bits(
        starts, meetings.explode().drop_nulls().to_numpy(), rows["user_id"].n_unique()
    )
    return pl.DataFrame({"contact_degree": np.maximum(np.bitwise_count(met).sum(axis=1), 1) - 1})


@numba.njit(cache=True, nogil=True)
def _contact_bits(meeting_start: Ints, members: Ints, users: int) -> Ints:
    """A row of bits per user for those they met, so a crowd costs its size, not its square."""
    met = np.zeros((users, users // 64 + 1), np.uint64)
    present = np.zeros(users // 64 + 1, np.uint64)
    for meeting in range(len(meeting_start) - 1):
        group = members[meeting_start[meeting] : meeting_start[meeting + 1]]
        for user in group:
            present[user // 64] |= np.uint64(1) << np.uint64(user % 64)
        for user in group:
            for word in range(len(present)):
                met[user, word] |= present[word]
        present.fill(0)
    return met


def _per_user(
    comparison: Comparison, measure: Callable[[pl.DataFrame], pl.DataFrame]
) -> list[Metric]:
    """The two means, and the largest gap between the two cumulative distributions."""
    name = measure.__name__
    real, synthetic = (measure(rows)[name].sort().to_numpy() for rows in comparison)
    if not (len(real) and len(synthetic)):
        reason = "no trace visits a location with coordinates" if len(real) else NO_POSITIONS
        return [Metric(f"{name}_{kind}", None, reason=reason) for kind in ("mean", "ks")]
    with np.errstate(divide="ignore", invalid="ignore"):  # of the p-value, which is not used
        gap = scipy.stats.ks_2samp(real, synthetic, method="asymp").statistic
    return [Metric(f"{name}_mean", synthetic.mean(), real.mean()), Metric(f"{name}_ks", gap)]


def _top_apps(comparison: Comparison) -> list[Metric]:
    real, synthetic = (
        rows.group_by("app_id").agg(_WEIGHT.sum().round(6)).with_columns(_WEIGHT / _WEIGHT.sum())
        for rows in comparison
    )
    top = real.sort("weight", "app_id", descending=[True, False]).head(_TOP_APPS)
    both = top.join(synthetic, on="app_id", how="left").fill_null(0)
    real_share, share = both["weight"].to_numpy(), both["weight_right"].to_numpy()
    overlap = np.sqrt(real_share * share).sum() / np.sqrt(real_share.sum() * (share.sum() or 1))
    return [Metric("top_apps_share", share.sum(), real_share.sum()), Metric("top_apps_bc", overlap)]
