"""Commands by which results leave a project."""

import datetime as dt
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from whenwhere.base.errors import UserError
from whenwhere.base.full_disk import explaining_full_disk
from whenwhere.pipelines.cli.building import run
from whenwhere.pipelines.cli.options import HERE, Folder, FromDate, ToDate

app = typer.Typer()


@app.command(epilog="Example: whenwhere release city --from 2025-03-01 --to 2025-03-31")
def release(
    folder: Folder = HERE,
    first: FromDate = None,
    last: ToDate = None,
    aggregates: Annotated[
        bool, Option("--aggregates", help="Draw counts by zone, in place of traces.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say the cost and, of aggregates, the error.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="At a terminal, do not ask first.")] = False,
) -> None:
    """Draw new private statistics, for traces or aggregates. This spends privacy budget."""
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.release import NextRelease
    from whenwhere.tables.aggregates import COUNTED

    planned = NextRelease(
        open_project(folder), first and first.date(), last and last.date(), aggregates
    )
    print(planned.announcement(), flush=True)
    if dry_run:
        if aggregates:
            print(planned.expected_error())
        return
    if sys.stdin.isatty() and not yes:
        typer.confirm("Draw it?", abort=True, err=True)
    planned.draw()
    tables = [table.name for table in COUNTED] if aggregates else ["synthetic_traces"]
    # To repeat this command would spend the budget twice.
    with explaining_full_disk("The release is drawn. Make room, and go on with `whenwhere run`."):
        run(folder, tables)


@app.command(epilog="Example: whenwhere export city handout --format csv")
def export(
    arguments: Annotated[list[Path], Argument(metavar="[DIR] OUT")],
    file_format: Annotated[Literal["parquet", "csv", "geojson"], Option("--format")] = "parquet",
    table: Annotated[list[str] | None, Option(help="Write this table instead.")] = None,
    personal: Annotated[bool, Option("--personal", help="Allow personal data.")] = False,
    min_count: Annotated[
        int | None,
        Option(help="Write the exact tables of zones instead, less what rests on fewer users."),
    ] = None,
    first: FromDate = None,
    last: ToDate = None,
) -> None:
    """Write the private traces and aggregates, with a datasheet, to hand out."""
    from whenwhere.object_storage.paths import as_path
    from whenwhere.pipelines.commands.export import export_releases
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.table_export import export_tables
    from whenwhere.resources.exposure import why_traces_are_personal

    if len(arguments) > 2:
        raise UserError("Give one folder to write: whenwhere export [DIR] OUT")
    *folder, out = arguments
    project = open_project(Path(*folder))
    out = as_path(out, project.settings.cloud_metadata)
    if min_count is not None:
        # It imports the engine, which other exports are spared.
        from whenwhere.pipelines.commands.suppressed_export import export_suppressed

        if table or personal or file_format == "geojson":
            raise UserError("--min-count goes with none of --table, --personal and GeoJSON.")
        stated = first and first.date(), last and last.date()
        print(*export_suppressed(project, out, file_format, min_count, *stated), sep="\n")
        print("Keep these figures to yourself: they are totals of what was left out.")
        print(f"Wrote {out}. This is not differential privacy. Read DATASHEET.md there first.")
        return
    if table and (first or last):
        raise UserError("--from and --to do not go with --table, which is written whole.")
    if table:
        paths = export_tables(project, out, table, file_format, personal=personal)
        print(
            "Wrote", ", ".join(map(str, paths)), "from the real data, with no guarantee of privacy."
        )
        return
    if file_format == "geojson":
        raise UserError("GeoJSON is for places and stays: add --table places --personal.")
    dates = (first.date() if first else dt.date.min, last.date() if last else dt.date.max)
    exported = export_releases(project, out, file_format, personal=personal, dates=dates)
    print(f"Wrote {' and '.join(exported)} to {out}. Read DATASHEET.md there first.")
    if reason := why_traces_are_personal(project):
        print(f"Do not hand them out. They count as personal data: {reason}.")
