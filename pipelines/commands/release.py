"""`whenwhere release`: the only way, after the first build, to spend privacy budget."""

import datetime as dt
from dataclasses import dataclass
from typing import cast

from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.updating import update_tables
from whenwhere.pipelines.registry import refuse_impossible, start_build
from whenwhere.privacy.aggregates.datasheet import describe_error
from whenwhere.privacy.aggregates.mechanism import aggregate_budget, refuse_unfit_zones
from whenwhere.privacy.aggregates.release import COUNTED, AggregateRelease, AggregateTerms
from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.guarantee import describe_total, why_personal
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_releases import PlannedAggregates, PlannedTraces, terms_for
from whenwhere.resources.project import Project
from whenwhere.tables.aggregates import PRIVATE_PRESENCE
from whenwhere.tables.traces import RELEASES, SYNTHETIC_TRACES
from whenwhere.tables.usage import USAGE_RECORDS

_CHOSEN_DATES = (
    " Because of keep_days, its first date is chosen with noise. Unless the log's last date has "
    "some thousands of users, that counts back from today: give --from for a smaller, older log."
)


@dataclass
class NextRelease:
    """Prepares a release of either kind. Making one updates the records, and spends nothing."""

    project: Project
    first_date: dt.date | None
    last_date: dt.date | None
    of_aggregates: bool = False

    def __post_init__(self) -> None:
        settings = self.project.settings
        if settings.usage is None or settings.is_usage_from_lifelog:
            raise UserError("A release needs a usage log, and the settings have no usage.path.")
        table = PRIVATE_PRESENCE if self.of_aggregates else SYNTHETIC_TRACES
        refuse_impossible(self.project, [table.name])
        first = max(filter(None, (self.first_date, settings.first_date)), default=None)
        last = min(filter(None, (self.last_date, settings.last_date)), default=None)
        if first and last and first > last:
            raise UserError(f"The release would start on {first}, after its end on {last}.")
        self._earlier = self.project.ledger.entries()
        update_tables(self.project, [USAGE_RECORDS.name])
        self._build = start_build(self.project)
        step = Step(self._build, self._build.recipes[RELEASES.name], None)
        keep_days = settings.keep_days
        if first and self.first_date:
            if first < step.files("usage").first_kept_date(keep_days):
                raise UserError(
                    f"keep_days may have deleted rows from {first} on, so no release was drawn. "
                    "Give a later --from, or leave it out to have it chosen with noise."
                )
            keep_days = None
        terms = terms_for(step, first, last, keep_days)
        self._planned: PlannedTraces | PlannedAggregates
        if self.of_aggregates:
            self._planned = PlannedAggregates(step, terms, settings.privacy.public_side_tables)
            refuse_unfit_zones(self._planned.terms, self._planned.zones)
        else:
            self._planned = PlannedTraces(step, terms)

    def announcement(self) -> str:
        """Returns sentences on what the release would spend, and what the total would be."""
        terms = self._planned.terms
        budget = (
            aggregate_budget(terms) if isinstance(terms, AggregateTerms) else TracesBudget(terms)
        )
        cost = budget.cost
        costs = [*(entry.cost for entry in self._earlier), cost]
        reason = why_personal(*total_spent(costs), (entry.users for entry in self._earlier))
        return (
            f"Release {len(costs)} spends epsilon = {cost.epsilon:g}, delta = {cost.delta:g}. "
            f"The total will be {describe_total(costs)}."
        ) + (
            (f" All that is released will count as personal data: {reason}." if reason else "")
            + (_CHOSEN_DATES if terms.keep_days else "")
        )

    def expected_error(self) -> str:
        """Describes the error of aggregates, from a trial that is not stored and so is free."""
        with self.project.lock():
            trial = cast(AggregateRelease, self._planned.draw())
        opening = (
            "Expect about this, from a trial on the real log. It is outside the budget, so keep "
            "these figures to yourself."
        )
        return "\n".join([opening, *(describe_error(trial, table) for table in COUNTED)])

    def draw(self) -> None:
        """Draws the release and adds it to the ledger, unless another run changed the project."""
        with self.project.lock():
            has_new_release = self.project.ledger.entries() != self._earlier
            if has_new_release or self._build.stale_shards(USAGE_RECORDS):
                raise UserError("Another run has changed the project, so no release was drawn.")
            fingerprint = self._planned.input_fingerprint()
            self.project.ledger.add(self._planned.draw(), fingerprint)


def draw_first_aggregates(project: Project) -> None:
    """Draws a release of aggregates, unless there is one."""
    with project.lock():
        if not project.ledger.latest("aggregates"):
            NextRelease(project, None, None, of_aggregates=True).draw()
