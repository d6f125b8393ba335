"""`whenwhere export`. It opens the releases and no table, so it leaks no more than they do."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.errors import UserError, counted
from whenwhere.pipelines.commands.delivery import deliver, workspace_for
from whenwhere.pipelines.commands.output import write_batches
from whenwhere.privacy.aggregates import datasheet as aggregates_sheet
from whenwhere.privacy.aggregates.release import AggregateRelease
from whenwhere.privacy.traces.datasheet import TITLE, datasheet
from whenwhere.privacy.traces.districts import without_tower_positions
from whenwhere.privacy.traces.release import Release, sides_of
from whenwhere.resources.exposure import account_of, why_traces_are_personal
from whenwhere.resources.project import Project
from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.traces import SYNTHETIC_TRACES
from whenwhere.usage.records import SIDES

DATASHEET = "DATASHEET.md"
_TITLES = (TITLE.encode(), aggregates_sheet.TITLE.encode())
_STEMS = (
    SYNTHETIC_TRACES.name,
    *(f"{side}s" for side in (*SIDES, "zone")),
    *(table.name for table in COUNTED),
)


def export_releases(
    project: Project,
    out: Path,
    suffix: str,
    *,
    personal: bool = False,
    dates: DateRange = ALL_DATES,
) -> list[str]:
    """Writes the latest release of each kind within any `dates`, and returns a few words on each.

    What counts as personal data needs `personal`.
    """
    ledger = project.ledger
    entries = ledger.entries()
    if not entries:
        _refuse_no_release(project)
    traces = ledger.release(dates) if ledger.latest("traces", dates) else None
    aggregates = ledger.aggregates(dates) if ledger.latest("aggregates", dates) else None
    if not (traces or aggregates):
        raise UserError("No release lies within these dates. The table `releases` lists them all.")
    for release, option in ((traces, ""), (aggregates, " --aggregates")):
        if release and release.terms.public and not project.settings.privacy.public_side_tables:
            raise UserError(
                "The latest release holds the side tables, which were declared public then and "
                f"are not now. Draw one without them: `whenwhere release{option}`."
            )
    reason = why_traces_are_personal(project)
    if reason and not personal:
        raise UserError(
            f"The {'traces' if traces else 'aggregates'} count as personal data: {reason}. "
            "Add --personal to write them all the same."
        )
    earlier, account = earlier_export(out), account_of(project)
    with workspace_for(out, is_private=bool(reason)) as new:
        written, sheets = [], []
        if traces:
            written.append(_write_traces(traces, project.settings.seed, new, suffix))
            sheets.append(datasheet(traces, account, reason))
        if aggregates:
            written.append(_write_aggregates(aggregates, new, suffix))
            sheets.append(aggregates_sheet.aggregates_datasheet(aggregates, account, reason))
        (new / DATASHEET).write_text("\n".join(sheets), encoding="utf-8")
        replace_export(earlier, new, out, is_private=bool(reason))
    return written


def replace_export(earlier: list[Path], new: Path, out: Path, *, is_private: bool) -> None:
    """Moves the files in `new` to `out`, in place of an earlier export's."""
    # The datasheet stays and is written first, so that a broken export can be repeated.
    for path in earlier:
        if path.name != DATASHEET:
            path.unlink()
    for path in sorted(new.iterdir(), key=lambda path: path.name != DATASHEET):
        deliver(path, out / path.name, is_private=is_private)


def _refuse_no_release(project: Project) -> NoReturn:
    """Raises the `UserError` for a project with no release, naming the command that draws one."""
    # It imports every model, which an export is otherwise spared.
    from whenwhere.pipelines.registry import impossible_tables, refuse_impossible

    refuse_impossible(project, [table.name for table in COUNTED])
    command = "whenwhere run --select synthetic_traces"
    if SYNTHETIC_TRACES.name in impossible_tables(project.settings, project.usage_kind):
        command = "whenwhere release --aggregates"
    raise UserError(f"There is no release to export. `{command}` draws one.")


def _write_traces(release: Release, seed: int, folder: Path, suffix: str) -> str:
    """Writes the invented people and their lists of ids, and returns a few words on them."""
    # It imports Numba, which other exports are spared.
    from whenwhere.privacy.traces.invented_people import InventedPeople

    invented = InventedPeople(release, seed)
    traces = (SYNTHETIC_TRACES.conform(rows).collect() for rows in invented.batches())
    write_batches(traces, folder / f"{SYNTHETIC_TRACES.name}.{suffix}")
    for side in sides_of(release.terms):
        listed = release.cells.listings[side].table(f"{side}_id")
        if side == "location" and release.terms.towers_have_districts:
            listed = without_tower_positions(listed)
        write_batches([listed], folder / f"{side}s.{suffix}")
    return f"{release.people:,} invented people"


def _write_aggregates(release: AggregateRelease, folder: Path, suffix: str) -> str:
    """Writes the tables of counts and any public zones, and returns a few words on them."""
    for table in COUNTED:
        write_batches([release.rows(table)], folder / f"{table.name}.{suffix}")
    if zones := release.terms.public.get("zone"):
        write_batches([zones.table("location_id")], folder / f"zones.{suffix}")
    return counted(sum(len(noisy.counts) for noisy in release.tables.values()), "noisy count")


def earlier_export(
    out: Path, titles: tuple[bytes, ...] = _TITLES, stems: Sequence[str] = _STEMS
) -> list[Path]:
    """Returns an earlier export's files. Raises if the folder to hand out holds any others."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a new or empty folder.")
    files = list(out.iterdir()) if out.exists() else []
    ours = {DATASHEET, *(f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "parquet"))}
    sheet = out / DATASHEET
    is_ours = sheet.is_file() and sheet.read_bytes().startswith(titles)
    if files and not (is_ours and all(file.name in ours for file in files)):
        raise UserError(f"{out} holds other files. Name a new or empty folder.")
    return files
