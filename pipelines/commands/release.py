"""`whenwhere release`: the only way, after the first build, to spend privacy budget."""

import datetime as dt
from dataclasses import dataclass

from assets.registry import refuse_impossible, start_build
from assets.usage.releases import draw, terms_for
from pipelines.commands.run import run
from resources.build.step import Step
from resources.project import Project
from whenwhere.errors import UserError
from whenwhere.tables.traces import RELEASES
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.private.budget import Budget, total_spent
from whenwhere.usage.private.release_summary import describe_total, why_personal


@dataclass
class NextRelease:
    """Making one brings the records up to date, and spends nothing."""

    project: Project
    first_date: dt.date | None
    last_date: dt.date | None

    def __post_init__(self) -> None:
        settings = self.project.settings
        if settings.usage is None or settings.is_bridged:
            raise UserError("A release needs a usage log, and the settings have no usage.path.")
        refuse_impossible(self.project, [RELEASES.name])
        first = max(filter(None, (self.first_date, settings.first_date)), default=None)
        last = min(filter(None, (self.last_date, settings.last_date)), default=None)
        if first and last and first > last:
            raise UserError(f"The release would start on {first}, after its end on {last}.")
        self._earlier = self.project.ledger.entries()
        run(self.project, [USAGE_RECORDS.name])
        self._build = start_build(self.project)
        self._step = Step(self._build, self._build.recipes[RELEASES.name], None)
        self._terms = terms_for(
            self._step, settings.privacy, settings.timezone, settings.usage.bin_minutes, first, last
        )

    def announcement(self) -> str:
        """What it would spend, and what the total would then be."""
        cost = Budget(self._terms).cost
        costs = [*(entry.cost for entry in self._earlier), cost]
        users = self._earlier[-1].users if self._earlier else 1
        reason = why_personal(*total_spent(costs), users)
        return (
            f"Release {len(costs)} spends epsilon = {cost.epsilon:g}, delta = {cost.delta:g}. "
            f"The total will be {describe_total(costs)}."
        ) + (f" The traces will count as personal data: {reason}." if reason else "")

    def draw(self) -> None:
        """Spends the budget, unless another run has changed what was announced."""
        with self.project.lock():
            shards = self.project.warehouse.parts(USAGE_RECORDS)
            if self.project.ledger.entries() != self._earlier or self._build.stale_parts(
                USAGE_RECORDS, shards
            ):
                raise UserError("Another run has changed the project, so no release was drawn.")
            draw(self._step, self._terms)
