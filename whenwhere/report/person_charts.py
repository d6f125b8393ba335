"""Charts of one person's weeks and months."""

import polars as pl

from whenwhere.report.vega_lite import HOURS, PALETTE, Chart, mark, name, number, panels, sized

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MAX_COLOURED = 5
_OTHER_PLACES = "Other places"
# As `MODES` in `scripts/day.js` colours them.
_MODES = {
    "on_foot": "#009e73",
    "by_bicycle": "#e69f00",
    "by_road": "#0072b2",
    "by_rail": "#cc79a7",
    "by_air": "#56b4e9",
    "mode_unknown": "#3d4654",
    "across_gaps": "#c3cad4",
}


def typical_week(half_hours: pl.DataFrame) -> Chart:
    """Charts a week as runs of half-hours with one commonest place. Long runs bear its name."""
    hour, doing = pl.col("from_hour"), pl.col("doing")
    commonest = half_hours.group_by("doing").len().sort("len", "doing", descending=[True, False])
    coloured = commonest["doing"].head(_MAX_COLOURED).to_list()
    is_new = (doing != doing.shift()) | (hour.diff() != 0.5)
    runs = (
        half_hours.group_by(
            "weekday", is_new.fill_null(True).cum_sum().alias("run"), maintain_order=True
        )
        .agg(doing.first(), hour.min(), pl.mean("share").round(2), to_hour=hour.max() + 0.5)
        .with_columns(
            day=pl.col("weekday").replace_strict(range(1, 8), _WEEKDAYS, return_dtype=pl.String),
            group=pl.when(doing.is_in(coloured)).then(doing).otherwise(pl.lit(_OTHER_PLACES)),
        )
    )
    colours = dict(zip(coloured, PALETTE, strict=False))
    colours |= {_OTHER_PLACES: "#c3cad4"} if len(commonest) > len(coloured) else {}
    where = {
        "x": number("from_hour", "Local hour", **HOURS),
        "y": name("day", scale={"domain": _WEEKDAYS}),
        "tooltip": [name("doing", "Mostly"), number("share", "Share of the time", format=".0%")],
    }
    bars = mark(
        {"type": "bar", "stroke": "white", "fillOpacity": 0.55},
        x2={"field": "to_hour"},
        color=name("group", scale={"domain": [*colours], "range": [*colours.values()]}),
        **where,
    )
    room = "(datum.to_hour - datum.from_hour) / 24 * width - 6"
    label = {"type": "text", "align": "left", "dx": 4, "color": "black"}
    label |= {"limit": {"expr": room}, "opacity": {"expr": f"{room} > 24 ? 1 : 0"}}
    spec = sized({"layer": [bars, mark(label, text=name("doing"), **where)]}, 760, 210)
    note = "The commonest place at each time, over the latest 26 weeks. Blank is never recorded."
    return Chart("Where the week goes", runs, spec, note)


def distance_by_mode(months: pl.DataFrame) -> Chart:
    """Charts each month's distance in a panel for each mode, lest a flight flatten the walks."""
    modes = [mode for mode in _MODES if mode in months]
    rows = months.select("month", *modes).unpivot(index="month", value_name="km").drop_nulls()
    rows = rows.with_columns(
        mode=pl.col("variable").str.replace("_", " "), km=pl.col("km").cast(float).round(1)
    )
    bars = mark(
        {"type": "bar", "binSpacing": int(len(months) < 40)},
        x={
            "field": "month",
            "timeUnit": "utcyearmonth",
            "title": None,
            "axis": {"format": "%b %Y", "labelOverlap": True, "labelSeparation": 10, "grid": False},
        },
        y=number("km", "km", axis={"tickCount": 3}),
        color=name(
            "variable", scale={"domain": [*_MODES], "range": [*_MODES.values()]}, legend=None
        ),
        tooltip=[name("month", "Month"), number("km", "km")],
    )
    spec = panels("mode", sized(bars, 250, 80), 3, "y")
    return Chart("Distance in each month, by mode", rows, spec, "Each panel has its own scale.")
