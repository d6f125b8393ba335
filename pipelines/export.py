"""`whenwhere export`. It opens the releases and no table, so it has nothing real to leak."""

import tempfile
from pathlib import Path

from pipelines.output import write_batches
from resources.project import Project
from whenwhere.errors import UserError
from whenwhere.tables.traces import SYNTHETIC_TRACES
from whenwhere.usage.private.datasheet import TITLE, datasheet
from whenwhere.usage.private.people import InventedPeople
from whenwhere.usage.private.release import Release
from whenwhere.usage.records import SIDES

DATASHEET = "DATASHEET.md"
_STEMS = (SYNTHETIC_TRACES.name, *(f"{side}s" for side in SIDES))


def export_traces(project: Project, out: Path, suffix: str) -> Release:
    entries = project.ledger.entries()
    if not entries:
        raise UserError(
            "There is no release to export. `whenwhere run --select synthetic_traces` draws one."
        )
    release = project.ledger.release(len(entries))
    if release.terms.public and not project.settings.privacy.public_side_tables:
        raise UserError(
            f"Release {len(entries)} holds the side tables, which were declared public then and "
            "are not now. Draw one without them: `whenwhere release`."
        )
    earlier = _earlier_export(out)
    invented = InventedPeople(release, project.settings.seed)
    out.mkdir(parents=True, exist_ok=True)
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
