"""Makes a project folder from a simulation, whole or not at all."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from whenwhere.base.errors import UserError, suggest
from whenwhere.base.files import make_private
from whenwhere.settings.loading import SETTINGS_FILE
from whenwhere.simulator.settings_text import settings_text
from whenwhere.simulator.simulation import Simulation

LOGS = ("usage", "lifelog")
# The settings come last, because they are what makes a folder a project.
OUTPUTS = ("inputs", "truth", SETTINGS_FILE)


def simulate(
    folder: Path,
    *,
    users: int,
    days: int,
    seed: int = 0,
    only: Literal["usage", "lifelog"] | None = None,
) -> dict[str, int]:
    """Writes raw inputs, the planted truth and settings. Returns the rows in each kind of log."""
    for name, value, least in (("users", users, 1), ("days", days, 1), ("seed", seed, 0)):
        if value < least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
    if only is not None and only not in LOGS:
        raise UserError(f"There is no log called {only!r}. {suggest(only, LOGS)}")
    _refuse_to_overwrite(folder)

    logs = [only] if only else LOGS
    try:
        make_private(folder)
        with TemporaryDirectory(prefix=".simulating-", dir=folder) as temporary:
            draft = Path(temporary)
            simulation = Simulation(draft, users, days, seed, logs)
            simulation.run()
            (draft / SETTINGS_FILE).write_text(settings_text(seed, logs), encoding="utf-8")
            _move_outputs(draft, folder)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    return simulation.rows


def _refuse_to_overwrite(folder: Path) -> None:
    if taken := [name for name in OUTPUTS if os.path.lexists(folder / name)]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Simulate into another folder.")


def _move_outputs(draft: Path, folder: Path) -> None:
    """Moves the finished outputs from the draft into the folder: all of them, or else none."""
    # Something else may have written to the folder in the meantime.
    _refuse_to_overwrite(folder)
    try:
        for name in OUTPUTS:
            (draft / name).rename(folder / name)
    except BaseException:
        for name in OUTPUTS:
            if not (draft / name).exists():
                (folder / name).rename(draft / name)
        raise
