"""`whenwhere release`: draws a release, which spends privacy budget."""

import datetime as dt
from dataclasses import dataclass
from typing import cast

from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.updating import update_tables
from whenwhere.pipelines.registry import refuse_impossible, start_build
from whenwhere.privacy.aggregates.datasheet import describe_errors
from whenwhere.privacy.aggregates.mechanism import aggregate_budget, refuse_unfit_zones
from whenwhere.privacy.aggregates.release import AggregateRelease, AggregateTerms
from whenwhere.privacy.core.account import planned_spending
from whenwhere.privacy.core.guarantee import describe, describe_total
from whenwhere.privacy.traces.budget import TracesBudget
from whenwhere.resources.engine.step import Step
from whenwhere.resources.exposure import account_of
from whenwhere.resources.planned_aggregates import PlannedAggregates
from whenwhere.resources.planned_releases import plan_release, spend_on
from whenwhere.resources.project import Project
from whenwhere.resources.release_dates import next_terms, refuse_unfinished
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
        self._earlier = self.project.ledger.entries()
        update_tables(self.project, [USAGE_RECORDS.name])
        self._build = start_build(self.project)
        step = Step(self._build, self._build.recipes[RELEASES.name], None)
        terms = next_terms(step, self.first_date, self.last_date)
        if not (self.first_date or self.last_date):
            refuse_unfinished(step, terms)
        self._planned = plan_release(step, "aggregates" if self.of_aggregates else "traces", terms)
        if isinstance(self._planned, PlannedAggregates):
            refuse_unfit_zones(self._planned.terms, self._planned.zones)

    def announcement(self) -> str:
        """Returns sentences on what the release would spend, and what the total would be."""
        terms = self._planned.terms
        budget = (
            aggregate_budget(terms) if isinstance(terms, AggregateTerms) else TracesBudget(terms)
        )
        cost = budget.cost
        account = account_of(self.project, [planned_spending(terms, cost)])
        reason, period = account.why_personal(), account.period
        in_period = describe(account.worst_period_on(account.releases[-1].dates))
        dates = f"It is of {terms.first_date} to {terms.last_date}. "
        dates += f"The total for that {period} will be {in_period}. "
        return (
            f"Release {len(account.releases)} spends epsilon = {cost.epsilon:g}, "
            f"delta = {cost.delta:g}. "
            + dates * bool(period)
            + f"The total{' over all time' * bool(period)} will be {describe_total(account)}."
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
        return f"{opening}\n{describe_errors(trial)}"

    def draw(self) -> None:
        """Draws the release and adds it to the ledger, unless another run changed the project."""
        with self.project.lock():
            has_new_release = self.project.ledger.entries() != self._earlier
            if has_new_release or self._build.stale_shards(USAGE_RECORDS):
                raise UserError("Another run has changed the project, so no release was drawn.")
            spend_on(self._planned, self.project.ledger, self.project.settings.privacy.period)


def draw_first_aggregates(project: Project) -> None:
    """Draws a release of aggregates, unless there is one."""
    with project.lock():
        if not project.ledger.latest("aggregates"):
            NextRelease(project, None, None, of_aggregates=True).draw()
