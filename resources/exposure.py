"""Whether a project's releases have spent so much that they count as personal data."""

from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.guarantee import why_personal
from whenwhere.resources.project import Project


def why_traces_are_personal(project: Project) -> str | None:
    """Returns why the project's releases count as personal data, or None if they do not.

    While the ledger is empty, the settings of the first release decide.
    """
    entries, privacy = project.ledger.entries(), project.settings.privacy
    costs = [entry.cost for entry in entries]
    epsilon, delta = total_spent(costs) if costs else (privacy.epsilon, privacy.delta)
    return why_personal(epsilon, delta, (entry.users for entry in entries))
