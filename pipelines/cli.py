"""The `whenwhere` command. Each command imports what it needs, so that `--help` is quick."""

import datetime as dt
import logging
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from whenwhere.errors import UserError

app = typer.Typer(
    help="Turns phone logs into tables of when, where and how people use their phones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Folder = Annotated[Path, Argument(metavar="DIR", help="The project folder.")]
AsCsv = Annotated[bool, Option("--csv", help="Print every row, as CSV.")]
User = Annotated[str | None, Option(help="Only this user.")]
_DATE = {"formats": ["%Y-%m-%d"], "metavar": "YYYY-MM-DD"}
FromDate = Annotated[dt.datetime | None, Option("--from", help="The first local date.", **_DATE)]
ToDate = Annotated[dt.datetime | None, Option("--to", help="The last local date.", **_DATE)]
_HERE = Path()
_DEMO_USERS, _DEMO_DAYS = 40, 14
_FILES_NAMED = 10


@app.command(epilog="Example: whenwhere demo my-demo")
def demo(folder: Folder = _HERE) -> None:
    """Simulate a small city, build every table and print the findings."""
    from pipelines import run as runner
    from pipelines.opening import open_project
    from pipelines.warm_up import warming_up
    from resources.sql_prompt import open_tables

    if not (folder / "truth").is_dir():
        with warming_up():
            simulate(folder, _DEMO_USERS, _DEMO_DAYS)
            runner.run(open_project(folder), ["predictions", "prediction_scores"])
    run(folder)
    with open_tables(open_project(folder)) as connection:
        findings = connection.table("report").pl()
    for (topic,), sentences in findings.group_by("topic", maintain_order=True):
        print(f"\n{topic}", *sentences["sentence"], sep="\n  ")
    name = shlex.quote(str(folder))
    print(
        f"\nOpen {folder / 'report.html'} in a browser. Try next\n  whenwhere ui {name}\n"
        f"  whenwhere places {name} --user u000001\n"
        f"  whenwhere search {name} --place Gym\n"
        f'  whenwhere sql {name} "show tables"'
    )


@app.command(epilog="Example: whenwhere simulate city --users 1000 --days 7 --only usage")
def simulate(
    folder: Folder = _HERE,
    users: Annotated[int, Option(min=1)] = _DEMO_USERS,
    days: Annotated[int, Option(min=1)] = _DEMO_DAYS,
    seed: Annotated[int, Option(min=0)] = 0,
    only: Annotated[Literal["usage", "lifelog"] | None, Option(help="One kind of log.")] = None,
) -> None:
    """Write an invented city's raw logs, the truth behind them, and settings."""
    from whenwhere import simulator

    rows = simulator.simulate(folder, users=users, days=days, seed=seed, only=only)
    written = " and ".join(f"{count:,} {kind} rows" for kind, count in rows.items() if count)
    print(f"Simulated {users:,} people for {days:,} days: {written} in {folder / 'inputs'}.\n")


@app.command(epilog="Example: whenwhere init study ~/exports/gps --timezone Europe/Paris")
def init(
    folder: Folder,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files or folders.")],
    timezone: Annotated[str | None, Option(help="Needed if no coordinates tell it.")] = None,
    input_timezone: Annotated[str | None, Option(help="Of times with no offset.")] = None,
    time_format: Annotated[str | None, Option(help="Such as '%d/%m/%Y %H:%M'.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="OURS=THEIRS", help="Such as time=Local_Time.")
    ] = None,
    sensor: Annotated[str | None, Option(help="The sensor of every row.")] = None,
    user: Annotated[str | None, Option(help="The user of every row.")] = None,
    encoding: Annotated[str, Option(help="Of text files.")] = "utf-8",
) -> None:
    """Look at your files, and write commented settings for them."""
    from pipelines.output import printable
    from whenwhere.setup.proposal import init_project
    from whenwhere.setup.survey import Options

    columns = dict(pair.partition("=")[::2] for pair in column or ())
    options = Options(timezone, input_timezone, time_format, encoding, sensor, user, columns)
    settings, left_out = init_project(folder, files, options)
    print(settings)
    for sentence in left_out[:_FILES_NAMED]:
        print(printable(f"Left out: {sentence}"), file=sys.stderr)
    if len(left_out) > _FILES_NAMED:
        print(f"Left out: {len(left_out) - _FILES_NAMED} more files.", file=sys.stderr)
    print(f"Check these settings, then: whenwhere run {shlex.quote(str(folder))}", file=sys.stderr)


@app.command(epilog="Example: whenwhere learn-rules labelled.csv --out rules.csv")
def learn_rules(
    sample: Annotated[Path, Argument(help="app_id, with any of host, user_agent, destination.")],
    out: Annotated[Path, Option(help="A new .csv or .parquet file, for usage.rules.")],
    seed: Annotated[int, Option(min=0, help="Of the split.")] = 0,
) -> None:
    """Learn rules that name the app behind a request, from a labelled sample."""
    from pipelines.output import write_file
    from whenwhere.inputs import rule_learning
    from whenwhere.inputs.shapes import LABELLED_REQUESTS
    from whenwhere.inputs.small_tables import read_small_table

    if out.exists():
        raise UserError(f"{out} exists, and may hold rules of your own. Name a new file.")
    learned = rule_learning.learn_rules(read_small_table(sample, LABELLED_REQUESTS), seed)
    write_file(learned.rules, out)
    print(
        f"{learned.rules.height:,} rules for {learned.rules['app_id'].n_unique():,} apps. Of "
        f"{learned.held_out_rows:,} held-out requests they identify "
        f"{learned.identified_share:.1%}, and {learned.precision:.1%} of those rightly."
    )


@app.command(epilog="Example: whenwhere run study --select events")
def run(
    folder: Folder = _HERE,
    select: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Only this table and what it needs.")
    ] = None,
    shard: Annotated[
        list[str] | None, Option(metavar="N", help="Only this shard, counted from 0.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="Withdraw the kept rows of a file or glob.")
    ] = None,
) -> None:
    """Build the tables that are missing or out of date."""
    from pipelines import drop as dropping
    from pipelines import run as runner
    from pipelines.opening import open_project
    from pipelines.output import run_summary

    project = open_project(folder)
    if drop:
        print(dropping.drop(project, drop), flush=True)
    print(run_summary(project.warehouse, runner.run(project, select or (), shard or ())))


@app.command(epilog="Example: whenwhere status study")
def status(folder: Folder = _HERE) -> None:
    """Say what is built, what is stale and why."""
    from assets.registry import recipes_for
    from pipelines.opening import open_project
    from resources.build import Build
    from resources.project import ROLES
    from resources.status import describe_state

    project = open_project(folder)
    stored = project.last_warehouse()
    build = Build(project, recipes_for(project.settings), project.compute)
    notices = [notice for role in ROLES for notice in project.staging_area(role).notices()]
    states = {recipe.table: describe_state(build, recipe) for recipe in build.recipes.values()}
    print(f"Format {project.format_version}, {stored.shard_count} shards.\n")
    for table, state in states.items():
        print(f"{table.name:<26}{stored.as_stored(table).total_rows(table):>14,} rows  {state}")
    for notice in notices:
        print(f"\n{notice}.")


@app.command(epilog="Example: whenwhere report study --user u15 --out u15.html")
def report(
    folder: Folder = _HERE,
    user: User = None,
    out: Annotated[Path | None, Option(help="For that user's page.")] = None,
) -> None:
    """Bring report.html up to date, or draw the page of one person."""
    from pipelines.opening import open_project
    from pipelines.person_report import write_person_page

    if user is None:
        if out:
            raise UserError("--out is for one person's page: add --user.")
        run(folder)
    project = open_project(folder)
    print(f"Open {project.report_path if user is None else write_person_page(project, user, out)}")


@app.command(epilog="Example: whenwhere forget study u15")
def forget(folder: Folder, users: Annotated[list[str], Argument(metavar="USER...")]) -> None:
    """Erase people from all that is stored, keep them out of later runs, and rebuild."""
    from pipelines import forget as forgetting
    from pipelines.output import printable

    files = forgetting.forget(folder, users)
    print("Erased. Releases that were drawn stay as they are.")
    if files:
        print("These raw files still hold them:", *map(printable, files), sep="\n  ")
    elif files is not None:
        print("No raw file that is still there has such a user. Check the spelling.")


@app.command(epilog="Example: whenwhere ui study --port 3001")
def ui(folder: Folder = _HERE, port: Annotated[int, Option(min=1, max=65535)] = 3000) -> None:
    """Start Dagster's UI and its daemon, on this machine only."""
    from assets.registry import start_build
    from pipelines.opening import open_project
    from pipelines.ui import serve_ui

    project = open_project(folder)
    if not project.store.exists():
        start_build(project)
    serve_ui(project, port)


@app.command(epilog='Example: whenwhere sql study "select * from places" --csv')
def sql(
    arguments: Annotated[list[str], Argument(metavar="[DIR] QUERY")],
    csv: AsCsv = False,
    verbatim: Annotated[
        bool, Option("--verbatim", help="In CSV, put no apostrophe before text like =SUM(A1).")
    ] = False,
) -> None:
    """Run a read-only query on the tables."""
    from pipelines.opening import open_project
    from pipelines.output import show
    from resources.sql_prompt import open_tables, select

    if len(arguments) > 2:
        raise UserError('Put the query in quotes: whenwhere sql [DIR] "select ..."')
    *folder, query = arguments
    with open_tables(open_project(Path(*folder))) as connection:
        show(select(connection, query), csv=csv, verbatim=verbatim)


@app.command(epilog="Example: whenwhere places study --user u15 --csv > labels.csv")
def places(
    folder: Folder = _HERE,
    user: User = None,
    routines: Annotated[bool, Option("--routines", help="List routines instead.")] = False,
    csv: AsCsv = False,
) -> None:
    """List a person's places, with the ids that lifelog.labels takes."""
    from pipelines.opening import open_project
    from pipelines.output import show
    from resources.sql_prompt import open_tables
    from whenwhere.lifelog.search import list_for_labelling

    with open_tables(open_project(folder)) as connection:
        show(list_for_labelling(connection, "routines" if routines else "places", user), csv=csv)


@app.command(epilog="Example: whenwhere search --place Gym --from 2025-03-01 --to 2025-03-31")
def search(
    folder: Folder = _HERE,
    user: User = None,
    place: Annotated[str | None, Option(help="The label of a place or a routine.")] = None,
    state: Annotated[Literal["moving", "stationary", "unknown"] | None, Option()] = None,
    sensor: Annotated[str | None, Option(help="Such as app, call or sms.")] = None,
    value: Annotated[
        list[str] | None, Option(help="Or an app category. Repeat it for any of several.")
    ] = None,
    direction: Annotated[str | None, Option(help="Of calls and messages.")] = None,
    first: FromDate = None,
    last: ToDate = None,
    hours: Annotated[str | None, Option(help="Local, such as 21-24 or 22-6.")] = None,
    csv: AsCsv = False,
) -> None:
    """Say how often, how long and when: of stays and trips, or of what was done in them."""
    from pipelines.opening import open_project
    from pipelines.output import show
    from resources.sql_prompt import open_tables
    from whenwhere.lifelog.search import Question, ask

    dates = first and first.date(), last and last.date()
    question = Question(user, place, state, sensor, value or None, direction, *dates, hours)
    with open_tables(open_project(folder)) as connection:
        show(ask(connection, question), csv=csv)


@app.command(epilog="Example: whenwhere predict city questions.csv --target app --top 5")
def predict(
    arguments: Annotated[list[Path], Argument(metavar="[DIR] QUESTIONS")],
    target: Annotated[Literal["location", "app"], Option(help="What to predict.")],
    top: Annotated[int, Option(min=1, help="Answers to each question.")] = 3,
    model: Annotated[str | None, Option(help="best, paper, or a baseline such as mm.")] = None,
    out: Annotated[Path | None, Option(help="A .csv or .parquet file to write.")] = None,
) -> None:
    """Answer a table of query_id, user_id, time and whatever else is known."""
    from pipelines.opening import open_project
    from pipelines.output import write_csv, write_file
    from resources.compute import Threads
    from resources.stored_model import load_forecaster
    from whenwhere.inputs.shapes import QUESTIONS
    from whenwhere.inputs.small_tables import read_small_table
    from whenwhere.settings import LogSource
    from whenwhere.usage.predict.answers import answer

    if len(arguments) > 2:
        raise UserError("Give one file of questions: whenwhere predict [DIR] QUESTIONS")
    *folder, questions_path = arguments
    project = open_project(Path(*folder))
    usage = project.settings.usage
    if usage is None:
        raise UserError("Predictions need a usage log, and the settings have no [usage].")
    as_the_log = LogSource(
        path=[str(questions_path)],
        time_format=usage.time_format,
        input_timezone=usage.input_timezone,
    )
    questions = read_small_table(questions_path, QUESTIONS, as_the_log, project.settings.timezone)
    name = (model or usage.method).lower()
    forecaster, history = load_forecaster(project, name, target, questions["user_id"].unique())
    answers = answer(forecaster, history, questions, target, top, Threads(project.settings.threads))
    if out:
        write_file(answers, out)
    else:
        write_csv([answers], sys.stdout.buffer)


@app.command(epilog="Example: whenwhere release city --from 2025-03-01 --to 2025-03-31")
def release(
    folder: Folder = _HERE,
    first: FromDate = None,
    last: ToDate = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would cost.")] = False,
    yes: Annotated[bool, Option("--yes", help="At a terminal, do not ask first.")] = False,
) -> None:
    """Draw new private statistics for synthetic_traces. This spends privacy budget."""
    from pipelines.opening import open_project
    from pipelines.release import NextRelease

    planned = NextRelease(open_project(folder), first and first.date(), last and last.date())
    print(planned.announcement(), flush=True)
    if dry_run:
        return
    if sys.stdin.isatty() and not yes:
        typer.confirm("Draw it?", abort=True, err=True)
    planned.draw()
    run(folder, ["synthetic_traces"])


@app.command(epilog="Example: whenwhere export city handout --format csv")
def export(
    arguments: Annotated[list[Path], Argument(metavar="[DIR] OUT")],
    file_format: Annotated[Literal["parquet", "csv", "geojson"], Option("--format")] = "parquet",
    table: Annotated[list[str] | None, Option(help="Write this table instead.")] = None,
    personal: Annotated[bool, Option("--personal", help="Allow personal data.")] = False,
) -> None:
    """Write the private traces, their side tables and a datasheet, to hand out."""
    from pipelines.export import export_traces, why_traces_are_personal
    from pipelines.opening import open_project
    from pipelines.table_export import export_tables

    if len(arguments) > 2:
        raise UserError("Give one folder to write: whenwhere export [DIR] OUT")
    *folder, out = arguments
    project = open_project(Path(*folder))
    if table:
        paths = export_tables(project, out, table, file_format, personal=personal)
        print(
            "Wrote", ", ".join(map(str, paths)), "from the real data, with no guarantee of privacy."
        )
        return
    if file_format == "geojson":
        raise UserError("GeoJSON is for places and stays: add --table places --personal.")
    exported = export_traces(project, out, file_format, personal=personal)
    print(f"Wrote {exported.people:,} invented people to {out}. Read DATASHEET.md there first.")
    if reason := why_traces_are_personal(project):
        print(f"Do not hand them out. They count as personal data: {reason}.")


def main() -> None:
    logging.getLogger("whenwhere").addHandler(logging.StreamHandler())
    logging.getLogger("whenwhere.progress").setLevel(logging.INFO)
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
