"""Which tables rest on which, however indirectly."""

from collections.abc import Callable, Iterable, Mapping
from graphlib import TopologicalSorter

from whenwhere.resources.engine.recipes import Recipe
from whenwhere.tables.schema import Table


def parents_of(recipe: Recipe) -> set[str]:
    """Returns the names of the tables that must be current before a recipe's is built."""
    return {table.name for table in (*recipe.after, *recipe.reads)}


def with_ancestors(name: str, recipes: Mapping[str, Recipe]) -> set[str]:
    """Returns the names of a table, its parents, their parents and so on."""
    return _reached(name, lambda table: parents_of(recipes[table]))


def with_all_read(table: Table, recipes: Mapping[str, Recipe]) -> list[Recipe]:
    """Returns a table's recipe, and those of all tables that it reads, however indirectly."""
    names = _reached(table.name, lambda name: {read.name for read in recipes[name].reads})
    return [recipes[name] for name in sorted(names)]


def parents_first(recipes: Iterable[Recipe]) -> list[Recipe]:
    """Sorts recipes into an order of building. A parent that is not among them is passed over."""
    by_name = {recipe.table.name: recipe for recipe in recipes}
    parents = {name: sorted(parents_of(r) & by_name.keys()) for name, r in by_name.items()}
    return [by_name[name] for name in TopologicalSorter(parents).static_order()]


def _reached(start: str, inputs_of: Callable[[str], set[str]]) -> set[str]:
    """Returns `start`, and every name that following `inputs_of` from it reaches."""
    found, waiting = set(), [start]
    while waiting:
        found.add(current := waiting.pop())
        waiting += inputs_of(current) - found
    return found
