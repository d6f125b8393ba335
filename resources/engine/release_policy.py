"""Which runs may draw a release, which tables wait for one, and which are left out without one."""

import datetime as dt
from collections.abc import Iterable, Mapping
from functools import cached_property

from whenwhere.base.fingerprints import digest
from whenwhere.privacy.core.release import Kind as ReleaseKind
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.ledger import Entry, Ledger
from whenwhere.tables.schema import Table

WAITING = (
    "the first release spends privacy budget, so only `whenwhere run` or a run launched in the UI "
    "draws it. Choose privacy.epsilon first."
)
FIRST_TRACES = "first traces"
_NO_AGGREGATES = (
    "its release spends privacy budget, so only `whenwhere release --aggregates`, or `whenwhere "
    "run --select private_presence`, draws it"
)


class ReleasePolicy:
    """Answers one run's questions about releases, from the ledger and the recipes.

    An unattended run, such as the schedule's, never draws a first release: nobody has chosen its ε.
    """

    def __init__(self, ledger: Ledger, recipes: Mapping[str, Recipe], is_unattended: bool) -> None:
        self._ledger, self._recipes, self._is_unattended = ledger, recipes, is_unattended
        # Only the runs of the schedule and the sensor draw finished periods.
        self.is_scheduled = False
        self._may_draw_traces = not is_unattended and _any_needs_traces(recipes.values())

    def limit_to(self, needed: Iterable[Recipe]) -> None:
        """Forbids drawing traces if the run needs none, and `releases` has a release to list."""
        if self._entries and not _any_needs_traces(needed):
            self._may_draw_traces = False

    @property
    def must_draw_traces(self) -> bool:
        """Tells whether the first release of traces is missing, and is for this run to draw."""
        return self._may_draw_traces and not self._times_drawn("traces")

    def waits(self, table: Table) -> bool:
        """Tells whether a table needs a first release that this run may not draw."""
        recipe = self._recipes[table.name]
        if not self._is_unattended or recipe.kind is Kind.REPORT:
            return False
        if recipe.needs_traces:
            return not self._times_drawn("traces")
        if recipe.uses_release:
            return not (self._entries or self.why_left_out(recipe))
        return any(map(self.waits, recipe.reads))

    def why_left_out(self, recipe: Recipe) -> str | None:
        """Returns why runs leave out a recipe that uses aggregates, or None if they build it."""
        has_traces = self._times_drawn("traces") or _any_needs_traces(self._recipes.values())
        is_built = self._times_drawn("aggregates") or (recipe.uses_release and has_traces)
        return None if is_built else _NO_AGGREGATES

    def inputs(self, recipe: Recipe) -> dict[str, str]:
        """Returns what the releases add to the inputs in the provenance of a recipe's table."""
        inputs = {read.name: "waits" for read in recipe.reads if self.waits(read)}
        if recipe.uses_release:
            inputs["release"] = digest(self._times_drawn("traces"))
        if recipe.uses_aggregates:
            inputs["aggregates"] = digest(self._times_drawn("aggregates"))
            if recipe.uses_release and self.must_draw_traces:
                inputs[FIRST_TRACES] = "to be drawn"
        return inputs

    def reload(self) -> None:
        """Forgets the ledger's entries, so that they are read again after a release is drawn."""
        vars(self).pop("_entries", None)

    @cached_property
    def _entries(self) -> list[Entry]:
        return self._ledger.entries()

    def _times_drawn(self, kind: ReleaseKind) -> list[dt.datetime]:
        return [entry.drawn_at for entry in self._entries if entry.kind == kind]


def _any_needs_traces(recipes: Iterable[Recipe]) -> bool:
    return any(recipe.needs_traces for recipe in recipes)
