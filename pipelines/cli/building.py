"""Commands that build a project and look after it."""

import datetime as dt
import uuid
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from whenwhere.base.errors import UserError, counted, printable
from whenwhere.pipelines.cli.options import DATE, HERE, Folder, User

app = typer.Typer()


@app.command(epilog="Example: whenwhere run study --select events")
def run(
    folder: Folder = HERE,
    select: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Only this table and what it needs.")
    ] = None,
    shard: Annotated[
        list[str] | None, Option(metavar="N", help="Only this shard, counted from 0.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="Withdraw the kept rows of a file or glob.")
    ] = None,
    replace: Annotated[
        list[str] | None, Option(metavar="NAME", help="Let a file replace the rows on its dates.")
    ] = None,
    restore: Annotated[
        list[str] | None, Option(metavar="NAME", help="Bring back a replaced or dropped file.")
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Fit the patterns afresh, and match them to the old ids.")
    ] = False,
    first: Annotated[
        dt.datetime | None, Option("--from", help="Read again from this local date on.", **DATE)
    ] = None,
    last: Annotated[
        dt.datetime | None, Option("--to", help="Read again up to this local date.", **DATE)
    ] = None,
) -> None:
    """Build the tables that are missing or out of date."""
    from whenwhere.pipelines.commands import kept_files
    from whenwhere.pipelines.commands import run as runner
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import run_summary

    project = open_project(folder)
    if first or last:
        project.ask_for_backfill(first and first.date(), last and last.date(), uuid.uuid4().hex)
    if refit:
        project.ask_for_refit()
    if drop:
        print(kept_files.drop(project, drop), flush=True)
    if restore:
        kept_files.restore(project, restore)
    if replace:
        kept_files.replace(project, replace)
    print(run_summary(project, runner.run(project, select or (), shard or ())))


@app.command(epilog="Example: whenwhere status study")
def status(folder: Folder = HERE) -> None:
    """Say what is built, what is stale and why."""
    from whenwhere.inputs.replacement.replacing import name_doubts
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import table_line
    from whenwhere.pipelines.registry import left_out_tables, plan_for
    from whenwhere.resources.engine.status import describe_state
    from whenwhere.resources.project import LOG_ROLES, ROLES

    project = open_project(folder)
    project.migrate()
    stored = project.last_warehouse(sees_pending=True)
    plan = plan_for(project)
    notices = [notice for role in ROLES for notice in project.staging_area(role).notices()]
    if waiting := [name for name in project.store.pending_names() if name in plan.recipes]:
        notices.append(
            "A run is under way, or has stopped early. Until one ends well, queries see the "
            f"earlier rows of {', '.join(waiting)}"
        )
    for role in LOG_ROLES:
        notices += name_doubts(project.staging_area(role).files.files, project.folder)
    states = {recipe.table: describe_state(plan, recipe) for recipe in plan.recipes.values()}
    print(f"Format {project.format_version}, {stored.shard_count} shards.\n")
    for table, state in states.items():
        print(f"{table_line(table.name, stored.as_stored(table).row_count(table)):<47}{state}")
    for name, why in left_out_tables(project.settings, project.usage_kind).items():
        print(f"{name:<47}left out: it {why}")
    for notice in notices:
        print(printable(f"\n{notice}."))


@app.command(epilog="Example: whenwhere ui study --port 3001")
def ui(folder: Folder = HERE, port: Annotated[int, Option(min=1, max=65535)] = 3000) -> None:
    """Start Dagster's UI and its daemon, on this machine only."""
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.registry import start_build
    from whenwhere.pipelines.ui.server import serve_ui

    project = open_project(folder)
    if not project.store.folder.exists():
        start_build(project)
    serve_ui(project, port)


@app.command(epilog="Example: whenwhere report study --user u15 --out u15.html")
def report(
    folder: Folder = HERE,
    user: User = None,
    out: Annotated[Path | None, Option(help="For that user's page.")] = None,
    all_users: Annotated[
        bool, Option("--all-users", help="Also draw each person's page, and link to it.")
    ] = False,
    tiles: Annotated[
        str | None,
        Option(metavar="URL", help="Street tiles, whose server then learns what the maps show."),
    ] = None,
) -> None:
    """Bring report.html up to date, or draw the page of one person."""
    from whenwhere.pipelines.commands import run as runner
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import run_summary
    from whenwhere.pipelines.commands.report import write_person_page, write_project_page
    from whenwhere.report.tiles import Tiles

    if out and user is None:
        raise UserError("--out is for one person's page: add --user.")
    if all_users and user is not None:
        raise UserError("Give --user or --all-users, and not both.")
    server = None if tiles is None else Tiles.at(tiles)
    project = open_project(folder)
    if user is not None:
        path = write_person_page(project, user, out, server)
    else:
        outcome = runner.run(project)
        print(run_summary(project, outcome))
        if pages := write_project_page(project, outcome, all_users=all_users, tiles=server):
            print(f"Wrote {counted(pages, 'page')} in {project.pages}.")
        path = project.report_path
    if server:
        print(server.warning)
    print(f"Open {path}")


@app.command(epilog="Example: whenwhere forget study u15")
def forget(folder: Folder, users: Annotated[list[str], Argument(metavar="USER...")]) -> None:
    """Erase people from all that is stored, keep them out of later runs, and rebuild."""
    from whenwhere.pipelines.commands import forget as forgetting

    rows, files = forgetting.forget(folder, users)
    print(f"Erased, with {counted(rows, 'stored row')}. Releases that were drawn stay as they are.")
    if files:
        print("These raw files still hold them:", *map(printable, files), sep="\n  ")
    elif files is not None and not rows:
        print("No raw file has such a user. Unless they were forgotten before, check the spelling.")
