"""`whenwhere export`. It opens the releases and no table, so it leaks no more than they do."""

import tempfile
from pathlib import Path

from pipelines.commands.output import write_batches
from resources.project import Project
from whenwhere.errors import UserError
from whenwhere.tables.traces import SYNTHETIC_TRACES
from whenwhere.usage.private.budget import total_spent
from whenwhere.usage.private.datasheet import TITLE, datasheet
from whenwhere.usage.private.invented_people import InventedPeople
from whenwhere.usage.private.release import Release
from whenwhere.usage.private.release_summary import why_personal
from whenwhere.usage.records import SIDES

DATASHEET = "DATASHEET.md"
_STEMS = (SYNTHETIC_TRACES.name, *(f"{side}s" for side in SIDES))


def why_traces_are_personal(project: Project) -> str | None:
    """By the ledger or, while that is empty, by the settings of the first release."""
    entries, privacy = project.ledger.entries(), project.settings.privacy
    if not entries:
        return why_personal(privacy.epsilon, privacy.delta, users=1)
    return why_personal(*total_spent([entry.cost for entry in entries]), entries[-1].users)


def export_traces(project: Project, out: Path, suffix: str, *, personal: bool = False) -> Release:
    """Writes the latest release's traces. Those that count as personal data need `personal`."""
    entries = project.ledger.entries()
    if not entries:
        # It imports every model, which an export is otherwise spared.
        from assets.registry import refuse_impossible

        refuse_impossible(project, [SYNTHETIC_TRACES.name])
        raise UserError(
            "There is no release to export. `whenwhere run --select synthetic_traces` draws one."
        )
    release = project.ledger.release(len(entries))
    if release.terms.public and not project.settings.privacy.public_side_tables:
        raise UserError(
            f"Release {len(entries)} holds the side tables, which were declared public then and "
            "are not now. Draw one without them: `whenwhere release`."
        )
    reason = why_traces_are_personal(project)
    if reason and not personal:
        raise UserError(
            f"The traces count as personal data: {reason}. "
            "Add --personal to write them all the same."
        )
    earlier = _earlier_export(out)
    invented = InventedPeople(release, project.settings.seed)
    out.mkdir(mode=0o700 if reason else 0o777, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as name:
        new = Path(name)
        traces = (SYNTHETIC_TRACES.conform(rows).collect() for rows in invented.batches())
        write_batches(traces, new / f"{SYNTHETIC_TRACES.name}.{suffix}")
        for side, listing in release.cells.listings.items():
            write_batches([listing.table(f"{side}_id")], new / f"{side}s.{suffix}")
        text = datasheet(release, [entry.cost for entry in entries])
        (new / DATASHEET).write_text(text, encoding="utf-8")
        for path in earlier:
            path.unlink()
        for path in new.iterdir():
            if reason:
                path.chmod(0o600)
            path.replace(out / path.name)
    return release


def _earlier_export(out: Path) -> list[Path]:
    """The folder is there to be handed out, so it may hold nothing else."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a new or empty folder.")
    files = list(out.glob("*"))
    ours = {DATASHEET, *(f"{stem}.{suffix}" for stem in _STEMS for suffix in ("csv", "parquet"))}
    sheet = out / DATASHEET
    is_ours = sheet.is_file() and sheet.read_bytes().startswith(TITLE.encode())
    if files and not (is_ours and all(file.name in ours for file in files)):
        raise UserError(f"{out} holds other files. Name a new or empty folder.")
    return files
