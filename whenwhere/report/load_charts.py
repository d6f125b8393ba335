"""Charts of the load's forecast and anomalies. They name no location, since the UI shows them."""

import polars as pl

from whenwhere.report.vega_lite import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Chart,
    Spec,
    mark,
    name,
    number,
    sized,
)
from whenwhere.tables.load import MEASURES

_MAX_SPANS = 200
_KINDS = {"domain": ["drop", "surge", "feed"], "range": [BLUE, ORANGE, GREY]}
_DAYS_AND_HOURS = {
    "tickCount": {"expr": "width / 55"},
    "labelFlush": False,
    "labelExpr": "[utcFormat(datum.value, '%H:%M'),"
    " utchours(datum.value) ? '' : utcFormat(datum.value, '%a %-d %b')]",
}


def coming_week(load_forecast: pl.LazyFrame) -> Chart:
    """Charts the forecast of the log's first measure and its interval, as means over locations."""
    counts = load_forecast.select(pl.col(MEASURES).count()).collect(engine="streaming")
    measure = max(MEASURES, key=lambda measure: counts[measure].item() > 0)
    ends = {end: pl.mean(f"{measure}_{end}") for end in ("low", "high")}
    means = load_forecast.group_by("local_time").agg(middle=pl.mean(measure), **ends)
    when = pl.col("local_time").dt.strftime("%a %-d %b %H:%M")
    means = means.sort("local_time").with_columns(_as_utc("local_time"), when=when)
    rows = means.collect(engine="streaming")
    x = _local_time_axis("local_time", "%H:%M") | {"axis": _DAYS_AND_HOURS}
    title = f"{measure.capitalize()} in a bin"
    band = mark(
        {"type": "area", "opacity": 0.2},
        x=x,
        y=number("low", title),
        y2={"field": "high"},
    )
    amounts = {"middle": title, "low": "Likely from", "high": "Likely up to"}
    values = [number(field, text, format=",.3~r") for field, text in amounts.items()]
    unseen = {"type": "rule", "opacity": 0, "strokeWidth": 6}
    tips = mark(unseen, x=x, tooltip=[name("when", "Bin from"), *values])
    spec = sized({"layer": [band, mark("line", x=x, y=number("middle", title)), tips]}, 820, 160)
    note = "For the average location. A location's band should hold four of its bins in five."
    return Chart("The coming week", rows, spec, note)


def coming_peaks(load_outlook: pl.DataFrame) -> Chart:
    """Charts the weekly peak and its bound, as means over locations."""
    week = pl.col("week_start").cast(pl.Datetime("us"))
    means = load_outlook.group_by(week).agg(pl.mean("peak", "peak_high"))
    rows = means.sort("week_start").with_columns(_as_utc("week_start"))
    x, title = _local_time_axis("week_start", "%e %b"), "Load in the busiest bin"
    peak = number("peak", title)
    band = mark({"type": "area", "opacity": 0.2}, x=x, y=peak, y2={"field": "peak_high"})
    spec = sized({"layer": [band, mark("line", x=x, y=peak)]}, 820, 160)
    note = "For the average location. A location should pass the top of its band one week in ten."
    return Chart("The coming weeks' peaks", rows, spec, note)


def backtest(scores: pl.DataFrame) -> Chart:
    """Charts the relative errors in `load_forecast_scores`, by days ahead."""
    scores = scores.drop_nulls("relative_error")
    measures = {"domain": [measure for measure in MEASURES if measure in scores["measure"]]}
    lines = mark(
        {"type": "line", "point": True},
        x=name("days_ahead", "Days ahead", sort="ascending", axis={"labelAngle": 0}),
        y=number("relative_error", "Relative error"),
        color=name("measure", scale=measures | {"range": [BLUE, ORANGE, GREEN]}),
        shape=name("measure", scale=measures),
    )
    even = mark({"type": "rule", "color": GREY}, y={"datum": 1})
    spec = sized({"layer": [even, lines]}, 420, 160)
    note = "On the log's last days, over the error of repeating the week before. Under 1 is better."
    return Chart("The forecast's error", scores, spec, note)


def largest_anomalies(anomalies: pl.DataFrame) -> Chart:
    """Charts the first rows of `load_anomalies`, by their start and their excess load."""
    rows = anomalies.head(_MAX_SPANS).select(
        "kind", _as_utc("local_start_time"), excess=pl.col("observed") - pl.col("expected")
    )
    points = mark(
        {"type": "circle", "size": 60},
        x=_local_time_axis("local_start_time", "%e %b %H:%M"),
        # One missing day of the whole network would flatten all else on a linear scale.
        y=number("excess", "Load above the usual", axis={"format": "~s"}, scale={"type": "sqrt"}),
        color=name("kind", scale=_KINDS),
    )
    note = f"Up to {_MAX_SPANS} spans, each at its start."
    return Chart("The largest anomalies", rows, sized(points, 820, 160), note)


def _as_utc(column: str) -> pl.Expr:
    """Spells a wall clock as UTC, since Vega reads a time with no zone on the machine's clock."""
    return pl.col(column).dt.strftime("%Y-%m-%dT%H:%M:%SZ")


def _local_time_axis(column: str, labels: str) -> Spec:
    axis = {"format": labels, "tickCount": 7}
    scale = {"type": "utc"}
    return {
        "field": column,
        "type": "temporal",
        "title": "Local time",
        "scale": scale,
        "axis": axis,
    }
