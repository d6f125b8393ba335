"""Charts of the kinds of app that are used near each kind of place."""

import polars as pl

from whenwhere.report.vega_lite import BLUE, GREY, PERCENT, Chart, mark, name, number, sized

_MAX_ROWS = 20


def city_mix(app_mix: pl.DataFrame) -> Chart:
    """Charts the most used categories of app over all locations."""
    totals = app_mix.group_by("app_category").agg(pl.sum("uses"))
    shares = totals.select("app_category", share=pl.col("uses") / pl.sum("uses"))
    rows = shares.sort("share", "app_category", descending=True).head(_MAX_ROWS)
    bars = mark("bar", x=number("share", "Share of uses", **PERCENT), y=name("app_category"))
    return Chart("The city's app mix", rows, sized(bars, 420), "Over all locations.")


def strongest_affinities(affinity: pl.DataFrame) -> Chart:
    """Charts the pairs of app and POI category whose lift is most surely large, findings first."""
    strongest = affinity.drop_nulls("lift_low").sort("is_finding", "lift_low", descending=True)
    rows = strongest.head(_MAX_ROWS).select(
        "^lift.*$", "is_finding", pair=pl.format("{} apps near {}", "app_category", "poi_category")
    )
    colour = {"condition": {"test": "datum.is_finding", "value": BLUE}, "value": GREY}
    shared = {"y": name("pair"), "color": colour}
    layers = [
        mark("rule", x=number("lift_low", "Lift"), x2={"field": "lift_high"}, **shared),
        mark({"type": "circle", "opacity": 1, "size": 60}, x=number("lift", "Lift"), **shared),
        mark({"type": "rule", "strokeDash": [3, 3], "color": GREY}, x={"datum": 1}),
    ]
    note = "With 95% intervals. 1 is the city's average, and blue is a finding."
    return Chart("Apps and places", rows, sized({"layer": layers}, 420), note)


def predicted_ranges(predicted: pl.DataFrame) -> Chart:
    """Charts how far each category's predicted share varies between locations."""
    share = pl.col("share")
    ranges = predicted.group_by("app_category").agg(
        low=share.quantile(0.05), median=share.median(), high=share.quantile(0.95)
    )
    rows = ranges.sort("median", "app_category", descending=True).head(_MAX_ROWS)
    low, median = (number(field, "Share of uses", **PERCENT) for field in ("low", "median"))
    layers = [
        mark("rule", x=low, x2={"field": "high"}, y=name("app_category")),
        mark({"type": "circle", "opacity": 1, "size": 60}, x=median, y=name("app_category")),
    ]
    note = "The median location, and the range that holds 90% of them."
    return Chart("Predicted app mix", rows, sized({"layer": layers}, 420), note)


def scores(app_mix_scores: pl.DataFrame) -> Chart:
    """Charts the error of the app mix predicted from POIs, beside that of the city's average."""
    residual = number("residual", "Share of uses put in the wrong category", **PERCENT)
    bars = mark("bar", x=residual, y=name("model"))
    rows = app_mix_scores.drop_nulls("residual")
    return Chart("App mix at locations left out", rows, sized(bars, 420, 60), "Lower is better.")
