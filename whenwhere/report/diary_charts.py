"""Charts of one person's lifelog. A place has one colour in both."""

import polars as pl

from whenwhere.report.vega_lite import HOURS, Chart, Spec, mark, name, number, sized

_PLACE_COLOURS = ["#2b6cb0", "#dd6b20", "#2f855a", "#9f7aea", "#d69e2e", "#38b2ac", "#ed64a6"]
_OTHER_COLOURS = {"Elsewhere": "#b7c4d3", "Moving": "#1a202c", "Unknown": "#f1f4f8"}
_DIAMOND = {
    "type": "point",
    "shape": "diamond",
    "size": 24,
    "fill": "white",
    "stroke": "black",
    "strokeWidth": 0.7,
    "opacity": 1,
}


def timeline(spans: pl.DataFrame) -> Chart:
    """As in figure 1 of Rawassizadeh et al."""
    hours = number("from_hour", "Local hour", **HOURS)
    layers = [
        mark("bar", x=hours, x2={"field": "to_hour"}, y=name("day"), color=_colours(spans)),
        mark(_DIAMOND, x=number("anomaly_hour", "Local hour"), y=name("day")),
    ]
    note = "The latest well-observed days. A diamond marks a stay that is an anomaly."
    return Chart("Days", spans, sized({"layer": layers}, 680), note)


def place_map(places: pl.DataFrame) -> Chart:
    """Both axes have one scale, so that distances are true."""
    axes = {"x": places["east_km"].to_numpy(), "y": places["north_km"].to_numpy()}
    ends = {axis: (values.min(initial=0), values.max(initial=0)) for axis, values in axes.items()}
    reach = max(0.1, *(0.6 * (high - low) for low, high in ends.values()))
    x, y = (
        {"domain": [sum(ends[a]) / 2 - reach, sum(ends[a]) / 2 + reach], "nice": False}
        for a in axes
    )
    dots = mark(
        {"type": "circle", "opacity": 0.8},
        x=number("east_km", "km east", scale=x),
        y=number("north_km", "km north", scale=y),
        size=number("hours", "Hours", scale={"range": [40, 900]}, legend={"tickCount": 3}),
        color=_colours(places),
    )
    return Chart(
        "Places", places, sized(dots, 380, 380), "Around the main one. Far ones are left out."
    )


def _colours(rows: pl.DataFrame) -> Spec:
    """Only the first few places have a `rank` here."""
    ranked = rows.drop_nulls("rank").select("doing", "rank").unique().sort("rank").rows()
    colours = {label: _PLACE_COLOURS[rank] for label, rank in ranked}
    colours |= {label: colour for label, colour in _OTHER_COLOURS.items() if label in rows["doing"]}
    return name("doing", scale={"domain": [*colours], "range": [*colours.values()]})
