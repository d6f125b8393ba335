"""Charts of the inputs, the patterns, the predictions and the traces."""

import polars as pl

from whenwhere.report.vega_lite import (
    BLUE,
    GREEN,
    GREY,
    HOURS,
    ORANGE,
    PERCENT,
    Chart,
    mark,
    name,
    number,
    panels,
    sized,
)

_MAX_SENSORS = 12
_FORWARD = (pl.col("split") == "forward") & pl.col("top1").is_not_null()
_MODELS = {"domain": ["best", "paper", "own_frequencies"], "range": [BLUE, ORANGE, GREY]}
_TRACES = ["real", "private", "personal"]
_KINDS = {
    "color": name("kind", scale={"domain": _TRACES, "range": ["#1a202c", GREEN, ORANGE]}),
    "strokeDash": name("kind", scale={"domain": _TRACES, "range": [[1, 0], [6, 3], [2, 2]]}),
}


def daily_rows(days: pl.DataFrame) -> Chart:
    """Charts the rows of each day in `usage_days` or `lifelog_days`, by week in a long log."""
    days = days if "sensor" in days else days.with_columns(sensor=pl.lit("usage"))
    busiest = days.group_by("sensor").agg(pl.sum("rows")).sort("rows", "sensor").tail(_MAX_SENSORS)
    rows = days.join(busiest, on="sensor", how="semi").sort("sensor", "local_date")
    # A bar for each day of ten years would be too thin to see, and too many to store.
    if is_long := rows["local_date"].n_unique() > 400:
        weeks = rows.group_by("sensor", pl.col("local_date").dt.truncate("1w"), maintain_order=True)
        rows = weeks.agg(pl.sum("rows"), pl.col("is_unusual").any())
    bars = mark(
        {"type": "bar", "binSpacing": int(rows["local_date"].n_unique() < 40)},
        x={
            "field": "local_date",
            "timeUnit": "utcyearweek" if is_long else "utcyearmonthdate",
            "title": "Local date",
            "axis": {"format": "%e %b %y", "labelOverlap": True, "labelSeparation": 12},
        },
        y=number("rows", "Rows", axis={"format": "~s", "tickCount": 3}),
        color={"condition": {"test": "datum.is_unusual", "value": ORANGE}, "value": BLUE},
    )
    is_one = len(busiest) == 1
    spec = sized(bars, 820, 110) if is_one else panels("sensor", sized(bars, 250, 60), 3, "x", "y")
    title = f"{'Rows' if is_one else 'Readings'} per {'week' if is_long else 'day'}"
    return Chart(
        title, rows.select("sensor", "local_date", "rows", "is_unusual"), spec, "Orange is unusual."
    )


def cumulative_shares(quantiles: pl.DataFrame, title: str) -> Chart:
    """Charts the `share` of people up to each `value` of each `measure`, by `kind` if given."""
    colour = _KINDS if "kind" in quantiles else {}
    line = mark(
        {"type": "line", "interpolate": "step-after"},
        x=number("value", None, axis={"tickCount": 5}),
        y=number("share", None, **PERCENT),
        order=number("share", None),
        **colour,
    )
    spec = panels("measure", sized(line, 230, 110), 3, "x")
    note = "The share of people at or below each value."
    if "kind" not in quantiles:
        note += (
            " A record is a time bin with any use. The radius is how far a person usually ranges."
        )
    return Chart(title, quantiles, spec, note)


def pattern_hours(patterns: pl.DataFrame) -> Chart:
    """Charts a dot for each pattern, at its mean hour and its share of the records."""
    dots = mark(
        {"type": "circle", "opacity": 0.8, "size": 80},
        x=number("mean_hour", "Local hour", **HOURS),
        y=number("share", "Share of records", **PERCENT),
    )
    return Chart(
        "Patterns", patterns, sized(dots, 520, 200), "Each dot is a pattern, at its mean hour."
    )


def pattern_heatmap(hours: pl.DataFrame) -> Chart:
    """Charts a row for each `pattern`, with its `weight` in each `hour`."""
    cells = mark(
        "rect",
        x=name("hour", sort="ascending", axis={"labelAngle": 0, "labelOverlap": True}),
        y=name("pattern"),
        color=number(
            "weight",
            None,
            scale={"range": ["white", BLUE], "interpolate": "rgb"},
            legend={"format": ".0%"},
        ),
    )
    note = "The share of its records in each local hour."
    return Chart("Each pattern's hours", hours, sized(cells, 480), note)


def convergence(fit_sweeps: pl.DataFrame) -> Chart:
    """Charts the log-likelihood and the number of patterns, sweep by sweep."""
    rows = fit_sweeps.rename({"log_likelihood": "Log-likelihood", "patterns": "Patterns"})
    rows = rows.gather_every(len(rows) // 500 + 1).unpivot(index="sweep")
    line = mark(
        "line",
        x=number("sweep", "Sweep"),
        y=number("value", "Value", scale={"zero": False}, axis={"format": "~s"}),
    )
    spec = panels("variable", sized(line, 380, 130), 2, "y")
    note = "A sweep places every record anew. Log-likelihood is the fit. Both should end flat."
    return Chart("How the fit settled", rows, spec, note)


def scores(prediction_scores: pl.DataFrame, measure: str = "top1") -> Chart:
    """Charts each model's `measure`, `top1` or `log_loss`, as a bar with its interval."""
    is_loss = measure == "log_loss"
    rows = prediction_scores.filter(_FORWARD).sort(
        pl.col("target") == "app", pl.col(measure) * (1 if is_loss else -1)
    )
    colour = {"condition": {"test": "datum.model == 'best'", "value": BLUE}, "value": GREY}
    axis = {} if is_loss else PERCENT
    label = "Log-loss" if is_loss else "First guesses that are right"
    layers = [
        mark("bar", x=number(measure, label, **axis), color=colour),
        mark(
            {"type": "rule", "color": "black"},
            x=number(f"{measure}_low", label),
            x2={"field": f"{measure}_high"},
        ),
    ]
    title = "Log-loss: lower is better" if is_loss else "How often the first guess is right"
    spec = sized({"layer": layers, "encoding": {"y": name("row")}}, 420)
    note = "On each person's last fifth, which no model saw. Lines are 95% intervals."
    loss = " Log-loss is large where the true answer was given a small probability." * is_loss
    shown = rows.select("model", f"^{measure}.*$", row=pl.format("{}: {}", "target", "model"))
    return Chart(title, shown, spec, note + loss)


def breakdown(prediction_breakdown: pl.DataFrame) -> Chart:
    """Charts the accuracy for each quarter of the people, ranked by each trait."""
    rows = prediction_breakdown.filter(_FORWARD, pl.col("model").is_in(_MODELS["domain"]))
    panel = pl.format("{}, by {}", "target", pl.col("trait").str.replace("_", " "))
    line = mark(
        {"type": "line", "point": True},
        x=name("quarter", sort="ascending", axis={"labelAngle": 0}),
        y=number("top1", None, **PERCENT),
        color=name("model", scale=_MODELS),
        shape=name("model", scale={"domain": _MODELS["domain"]}),
    )
    spec = panels("panel", sized(line, 160, 100), 4)
    note = "First guesses that are right, for each quarter of the people, from the lowest."
    return Chart("For whom it works", rows.with_columns(panel=panel).sort("panel"), spec, note)


def calibration(prediction_calibration: pl.DataFrame) -> Chart:
    """Charts how often a first guess is right, against the probability that it was given."""
    rows = prediction_calibration.filter(
        pl.col("model").is_in(_MODELS["domain"]), pl.col("records") >= 10, split="forward"
    )
    whole = {"scale": {"domain": [0, 1]}, **PERCENT}
    layers = [
        mark(
            {"type": "rule", "strokeDash": [4, 4], "color": GREY},
            x={"datum": 0},
            y={"datum": 0},
            x2={"datum": 1},
            y2={"datum": 1},
        ),
        mark(
            {"type": "line", "point": True},
            x=number("probability", "Stated probability", **whole),
            y=number("top1", "First guesses that are right", **whole),
            color=name("model", scale=_MODELS),
            shape=name("model", scale={"domain": _MODELS["domain"]}),
        ),
    ]
    spec = panels("target", sized({"layer": layers}, 240, 200), 2)
    return Chart(
        "Calibration", rows, spec, "On the dashed line, a guess is right as often as it says."
    )


def real_and_synthetic(fidelity_curves: pl.DataFrame) -> list[Chart]:
    """Charts the real log against both kinds of synthetic traces.

    The "private" ones have differential privacy, and may be handed out. The "personal" ones imitate
    real people, and may not.
    """
    kinds = {
        "usage_records": "real",
        "synthetic_traces": "private",
        "personal_synthetic_traces": "personal",
    }
    rows = fidelity_curves.with_columns(
        pl.col("measure").str.replace_all("_", " "), kind=pl.col("source").replace(kinds)
    )
    line = mark(
        "line",
        x=number("value", None),
        y=number("share", None, axis={"format": ".1%"}),
        **_KINDS,
    )
    spec = panels("measure", sized(line, 230, 110), 3, "x", "y")
    title = "Hours and apps" if "app rank" in rows["measure"] else "Hours"
    return [
        Chart(title, rows.filter(~pl.col("is_cumulative")), spec, "Shares of records."),
        cumulative_shares(rows.filter("is_cumulative"), "People, real and synthetic"),
    ]
