"""Prints the asset graph as SVG. `make docs` stores it as docs/asset-graph.svg."""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from itertools import cycle
from typing import NamedTuple

from whenwhere.pipelines.registry import module_of, recipes_for
from whenwhere.resources.engine.lineage import parents_of, with_ancestors
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.settings import Settings

_BOTH_LOGS = {
    "timezone": "UTC",
    "osm": "city.osm.pbf",
    "usage": {"path": "log.csv"},
    "lifelog": {"sources": [{"path": "sensors.csv"}]},
}
_COLOURS = ("#2b6cb0", "#c05621", "#2f855a", "#6b46c1", "#b83280")
_LABELS_PX, _ROW_PX, _BOX_PX, _LETTER_PX, _TRACK_PX = 140, 32, 22, 7, 7

Parents = dict[str, list[str]]


class _Box(NamedTuple):
    left: int
    right: int
    # Where the lines from this table run up or down. No two tables share one.
    track: int
    colour: str


def nearest_parents(recipes: dict[str, Recipe]) -> Parents:
    """Returns each table's inputs, less those that it also reaches through another of them."""
    above = {name: with_ancestors(name, recipes) - {name} for name in recipes}
    return {
        name: sorted(parents_of(recipe).difference(*map(above.__getitem__, parents_of(recipe))))
        for name, recipe in recipes.items()
    }


def graph_picture() -> str:
    """Returns the SVG, with a band for each module of `assets/` and inputs to the left."""
    every = recipes_for(Settings.model_validate(_BOTH_LOGS))
    # The report reads every table, and its arrows would hide the rest.
    recipes = {name: recipe for name, recipe in every.items() if recipe.kind is not Kind.REPORT}
    parents = nearest_parents(recipes)
    columns = _columns(parents)
    boxes = _boxes(columns)
    width = max(box.right for box in boxes.values()) + 12
    middles: dict[str, int] = {}
    shapes, top = [], 0
    for (stage, names), fill in zip(_stages(recipes, columns).items(), cycle(("#edf2f7", "#fff"))):
        rows = _rows(names, parents)
        height = (max(rows.values()) + 1) * _ROW_PX + 8
        middles |= {name: top + 4 + row * _ROW_PX + _ROW_PX // 2 for name, row in rows.items()}
        shapes += [
            f'<rect y="{top}" width="{width}" height="{height}" fill="{fill}"/>',
            f'<text x="8" y="{top + 24}" font-weight="bold">{stage}</text>',
        ]
        top += height
    shapes += _arrows(parents, boxes, middles)
    shapes += (_table(recipes[name], boxes[name], middles[name]) for name in recipes)
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" width="{width}" '
        'font-family="Helvetica, Arial, Liberation Sans, sans-serif" font-size="13">'
    )
    return "\n".join([start, *shapes, "</svg>\n"])


def _columns(parents: Parents) -> dict[str, int]:
    """Returns each table's column, which is the first to the right of all its inputs."""
    columns: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        columns[name] = max((columns[parent] + 1 for parent in parents[name]), default=0)
    return {name: columns[name] for name in parents}


def _boxes(columns: dict[str, int]) -> dict[str, _Box]:
    """Returns the horizontal place and the colour of each table's box."""
    boxes, left = {}, _LABELS_PX
    for column in sorted(set(columns.values())):
        names = [name for name in columns if columns[name] == column]
        right = left + max(map(len, names)) * _LETTER_PX + 10
        for number, (name, colour) in enumerate(zip(names, cycle(_COLOURS)), 1):
            boxes[name] = _Box(left, right, right + number * _TRACK_PX, colour)
        left = right + (len(names) + 2) * _TRACK_PX
    return boxes


def _stages(recipes: dict[str, Recipe], columns: dict[str, int]) -> dict[str, list[str]]:
    """Returns the tables of each band: usage, then inputs, then lifelog, so none cross."""
    stages: dict[str, list[str]] = {}
    for name in sorted(recipes, key=columns.__getitem__):
        stages.setdefault(module_of(recipes[name]).replace(".", "/"), []).append(name)
    sides = {"usage": 0, "inputs": 1, "osm": 1, "lifelog": 2}
    return dict(sorted(stages.items(), key=lambda stage: sides[stage[0].partition("/")[0]]))


def _rows(names: list[str], parents: Parents) -> dict[str, int]:
    """Returns each table's row in its band. It shares one only behind its sole input."""
    rows, last_in_row = {}, list[str]()
    for name in names:
        if len(parents[name]) == 1 and parents[name][0] in last_in_row:
            rows[name] = last_in_row.index(parents[name][0])
            last_in_row[rows[name]] = name
        else:
            rows[name] = len(last_in_row)
            last_in_row.append(name)
    return rows


def _arrows(parents: Parents, boxes: dict[str, _Box], middles: dict[str, int]) -> Iterator[str]:
    """Yields an SVG arrow to each table from each of its inputs."""
    for name, inputs in parents.items():
        for number, parent in enumerate(inputs):
            source, end = boxes[parent], boxes[name].left
            y = middles[name] + 6 * number - 3 * (len(inputs) - 1)
            yield (
                f'<path d="M{source.right} {middles[parent]}H{source.track}V{y}H{end}'
                f'm-5 -3l5 3l-5 3" fill="none" stroke="{source.colour}"/>'
            )


def _table(recipe: Recipe, box: _Box, middle: int) -> str:
    """Returns the SVG of a table's box and name. A sharded table is yellow."""
    fill = "#fefcbf" if recipe.table.sharded else "#fff"
    return (
        f'<rect x="{box.left}" y="{middle - _BOX_PX // 2}" width="{box.right - box.left}" '
        f'height="{_BOX_PX}" rx="4" fill="{fill}" stroke="{box.colour}"/>'
        f'<text x="{box.left + 6}" y="{middle + 4}">{recipe.table.name}</text>'
    )


if __name__ == "__main__":
    print(graph_picture(), end="")
