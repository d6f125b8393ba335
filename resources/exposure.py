"""Whether a project's releases have spent so much that they count as personal data."""

from collections.abc import Sequence

from whenwhere.privacy.core.account import Account, why_personal
from whenwhere.privacy.core.release import Spending
from whenwhere.resources.project import Project


def account_of(project: Project, planned: Sequence[Spending] = ()) -> Account:
    """Returns the account of the ledger and of any planned releases, by today's `[privacy]`."""
    privacy, drawn = project.settings.privacy, (e.spending for e in project.ledger.entries())
    return Account([*drawn, *planned], privacy.period, privacy.id_lifetime)


def why_traces_are_personal(project: Project) -> str | None:
    """Returns why the project's releases count as personal data, or None if they do not.

    While the ledger is empty, the settings of the first release decide.
    """
    account, privacy = account_of(project), project.settings.privacy
    if account.releases:
        return account.why_personal()
    return why_personal(privacy.epsilon, privacy.delta, ())
