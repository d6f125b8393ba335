"""How closely synthetic traces resemble the real log (section 5.5, figure 7 a to d)."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats
from whenwhere.privacy.audit.comparison import Metric
from whenwhere.privacy.audit.profiles import Profile
from whenwhere.usage.features import NO_POSITIONS

_BUSIEST_LOCATIONS = 6
_TOP_APPS = 50
_WEIGHT = pl.col("weight")


def fidelity_metrics(real: Profile, synthetic: Profile) -> list[Metric]:
    """Compares the shares of hours, locations and apps, and the spread of per-user measures."""
    if not len(real.per_user["records"]):
        return [Metric("hour_bc", None, reason="the log has no rows in the release's window")]
    hourly = _hourly_visits_bc(real, synthetic)
    busiest = hourly["bc"].head(_BUSIEST_LOCATIONS).to_numpy()
    metrics = [
        Metric("hourly_visits_bc_busiest", busiest.mean()),
        Metric("hourly_visits_bc_all", np.average(hourly["bc"], weights=hourly["weight"])),
        *(_joint_bc(real, synthetic, axes) for axes in sorted(real.weights, key=len)),
        *(
            metric
            for name, values in real.per_user.items()
            for metric in _per_user(name, values, synthetic.per_user[name])
        ),
        *_top_apps(real, synthetic),
    ]
    return [metric for metric in metrics if real.has_apps or "app" not in metric.metric]


def curves(source: Profile, real: Profile) -> pl.DataFrame:
    """Returns the `fidelity_curves` of one source, whose apps and locations `real` ranks."""
    apps = _ranked(real, "app").head(_TOP_APPS).select("app").with_row_index("value", 1)
    busiest = _ranked(real, "location").head(_BUSIEST_LOCATIONS)
    at_busiest = source.weights["hour", "location"].join(busiest, on="location", how="semi")
    parts = [
        rows.group_by(value=pl.col(axis).cast(pl.Float64))
        .agg(share=_WEIGHT.sum() / (rows["weight"].sum() or 1))
        .drop_nulls()
        .with_columns(measure=pl.lit(name), is_cumulative=False)
        for name, rows, axis in (
            ("hour", source.weights["hour",], "hour"),
            ("hour_at_the_busiest_locations", at_busiest, "hour"),
            ("app_rank", source.weights["app",].join(apps, on="app", how="left"), "value"),
        )
    ]
    shares = np.linspace(0, 0.99, 34)
    for name, values in source.per_user.items():
        if len(values):
            points = pl.DataFrame({"value": np.quantile(values, shares), "share": shares})
            parts.append(points.with_columns(measure=pl.lit(name), is_cumulative=True))
    points = pl.concat(parts).with_columns(pl.col("value", "share").round(6))
    if not real.has_apps:
        points = points.filter(~pl.col("measure").str.starts_with("app_"))
    return points.sort("measure", "value", "share")


def _ranked(profile: Profile, axis: str) -> pl.DataFrame:
    """Returns apps or locations, the most used first. Weights are rounded, so ties are ties."""
    rounded = profile.weights[axis,].with_columns(_WEIGHT.round(6))
    return rounded.sort(-_WEIGHT, pl.col(axis).cast(pl.String))


def _hourly_visits_bc(real: Profile, synthetic: Profile) -> pl.DataFrame:
    """Returns equation 14's coefficient and the `weight` of each real location, busiest first."""
    ours, theirs = (
        profile.weights["hour", "location"].with_columns(_WEIGHT / _WEIGHT.sum().over("location"))
        for profile in (real, synthetic)
    )
    both = ours.join(theirs, on=["hour", "location"]).group_by("location").agg(bc=_overlap())
    ranked = _ranked(real, "location")
    return ranked.join(both, on="location", how="left", maintain_order="left").fill_null(0)


def _joint_bc(real: Profile, synthetic: Profile, axes: tuple[str, ...]) -> Metric:
    """Returns the Bhattacharyya coefficient of the two sources' shares along these axes."""
    ours, theirs = (
        profile.weights[axes].with_columns(_WEIGHT / _WEIGHT.sum()) for profile in (real, synthetic)
    )
    return Metric("_".join([*axes, "bc"]), ours.join(theirs, on=axes).select(_overlap()).item())


def _overlap() -> pl.Expr:
    """Returns the expression for the Bhattacharyya coefficient of `weight` and `weight_right`."""
    return (_WEIGHT * pl.col("weight_right")).sqrt().sum()


def _per_user(name: str, real: Floats, synthetic: Floats) -> list[Metric]:
    """Compares a per-user measure by its two means, and by the Kolmogorov-Smirnov distance."""
    if not (len(real) and len(synthetic)):
        reason = "no trace visits a location with coordinates" if len(real) else NO_POSITIONS
        return [Metric(f"{name}_{kind}", None, reason=reason) for kind in ("mean", "ks")]
    both = np.append(real, synthetic)
    ours, theirs = (np.searchsorted(some, both, "right") / len(some) for some in (real, synthetic))
    gap = np.abs(ours - theirs).max()
    return [Metric(f"{name}_mean", synthetic.mean(), real.mean()), Metric(f"{name}_ks", gap)]


def _top_apps(real: Profile, synthetic: Profile) -> list[Metric]:
    """Compares the log's most used apps, by their total share and by their spread within it."""
    ours, theirs = (
        _ranked(profile, "app").with_columns(_WEIGHT / _WEIGHT.sum())
        for profile in (real, synthetic)
    )
    both = ours.head(_TOP_APPS).join(theirs, on="app", how="left").fill_null(0)
    real_share, share = both["weight"].to_numpy(), both["weight_right"].to_numpy()
    overlap = np.sqrt(real_share * share).sum() / np.sqrt(real_share.sum() * (share.sum() or 1))
    return [Metric("top_apps_share", share.sum(), real_share.sum()), Metric("top_apps_bc", overlap)]
