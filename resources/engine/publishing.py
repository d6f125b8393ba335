"""How a run ends: what it has built is shown to queries as a whole, or not yet."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from whenwhere.base.errors import UserError
from whenwhere.resources.engine.expiry import discard_expired, shows_expired_rows
from whenwhere.resources.engine.plan import Plan
from whenwhere.store.store import Store


def end_run(
    plan: Plan, roles: Collection[str], *, has_failed: bool, to_come: Collection[str] = ()
) -> None:
    """Publishes a run's work. Hold the lock. `roles` are the inputs that it needed.

    That of a failed run waits for the next, unless it replaces nothing, or rows have expired.
    `to_come` names the tables of a run that goes on in other processes or stages.
    """
    store = plan.project.store
    if not has_failed:
        discard_expired(plan, roles, to_come)
        plan.project.publish()
        return
    # The run's own error says more than a second one.
    with suppress(UserError, OSError):
        published = Store(store.folder, sees_pending=False)
        replaces = any(published.table(name).index().parts for name in store.pending_names())
        if not replaces or shows_expired_rows(plan, roles):
            discard_expired(plan, roles)
            plan.project.publish()


@contextmanager
def published_as_a_whole(plan: Plan, roles: Collection[str]) -> Iterator[None]:
    """Ends the run when the block does. An interrupted one publishes nothing."""
    try:
        yield
    except Exception:
        end_run(plan, roles, has_failed=True)
        raise
    end_run(plan, roles, has_failed=False)
