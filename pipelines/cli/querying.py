"""Commands that ask questions of a built project."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from whenwhere.base.errors import UserError, printable
from whenwhere.pipelines.cli.options import HERE, AsCsv, Folder, FromDate, ToDate, User

app = typer.Typer()


@app.command(epilog='Example: whenwhere sql study "select * from places" --csv')
def sql(
    arguments: Annotated[list[str], Argument(metavar="[DIR] QUERY")],
    csv: AsCsv = False,
    verbatim: Annotated[
        bool, Option("--verbatim", help="In CSV, put no apostrophe before text like =SUM(A1).")
    ] = False,
) -> None:
    """Run a read-only query on the tables."""
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import show
    from whenwhere.store.queries import NotBuiltError, open_tables, select

    if len(arguments) > 2:
        raise UserError('Put the query in quotes: whenwhere sql [DIR] "select ..."')
    *folder, query = arguments
    project = open_project(Path(*folder))
    try:
        with open_tables(project, with_comments=True) as connection:
            show(select(connection, query), csv=csv, verbatim=verbatim)
    except NotBuiltError as error:
        from whenwhere.pipelines.registry import refuse_impossible

        refuse_impossible(project, [error.table])
        raise


@app.command(epilog="Example: whenwhere places study --user u15 --csv > labels.csv")
def places(
    folder: Folder = HERE,
    user: User = None,
    routines: Annotated[bool, Option("--routines", help="List routines instead.")] = False,
    csv: AsCsv = False,
) -> None:
    """List a person's places, with the ids that lifelog.labels takes."""
    from whenwhere.lifelog.diary.search import list_for_labelling
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import show
    from whenwhere.store.queries import open_tables

    with open_tables(open_project(folder)) as connection:
        show(list_for_labelling(connection, "routines" if routines else "places", user), csv=csv)


@app.command(epilog="Example: whenwhere search --place Gym --from 2025-03-01 --to 2025-03-31")
def search(
    folder: Folder = HERE,
    user: User = None,
    place: Annotated[str | None, Option(help="The label of a place or a routine.")] = None,
    town: Annotated[str | None, Option(help="Only what happened in this town.")] = None,
    country: Annotated[str | None, Option(help="Likewise, by its name or ISO code.")] = None,
    state: Annotated[Literal["moving", "stationary", "unknown"] | None, Option()] = None,
    origin: Annotated[str | None, Option(help="Only trips from this place.")] = None,
    destination: Annotated[str | None, Option(help="Only trips to this place.")] = None,
    mode: Annotated[str | None, Option(help="walk, cycle, road, rail, air or unknown.")] = None,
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
    from whenwhere.lifelog.diary.search import Question, ask
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import show
    from whenwhere.store.queries import open_tables

    dates = first and first.date(), last and last.date()
    question = Question(user, place, state, sensor, value or None, direction, *dates, hours)
    question = replace(question, origin=origin, destination=destination, mode=mode)
    question = replace(question, town=town, country=country)
    with open_tables(open_project(folder)) as connection:
        show(ask(connection, question), csv=csv)


@app.command(
    epilog='Example: whenwhere event city --zone Harbour --from "2025-03-08 19:00" --to 01:00'
)
def event(
    zone: Annotated[list[str], Option(help="Its id or name. Repeat it for several together.")],
    start: Annotated[str, Option("--from", metavar="TIME", help="A local date and time.")],
    end: Annotated[
        str, Option("--to", metavar="TIME", help="Likewise, or only a time. A date counts whole.")
    ],
    folder: Folder = HERE,
    csv: AsCsv = False,
) -> None:
    """Count the people in a zone against the usual: where they live, and how long they stayed."""
    from whenwhere.base.database import connect
    from whenwhere.pipelines.commands.event import count_event
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import show

    found = count_event(open_project(folder), zone, start, end)
    print(printable("\n".join(found.notes)), file=sys.stderr if csv else sys.stdout, flush=True)
    with connect() as connection:
        show(connection.from_arrow(found.counts.to_arrow()), csv=csv)


@app.command(epilog="Example: whenwhere predict city questions.csv --target app --top 5")
def predict(
    arguments: Annotated[list[Path], Argument(metavar="[DIR] QUESTIONS")],
    target: Annotated[Literal["location", "app"], Option(help="What to predict.")],
    top: Annotated[int, Option(min=1, help="Answers to each question.")] = 3,
    model: Annotated[str | None, Option(help="best, paper, or a baseline such as mm.")] = None,
    out: Annotated[Path | None, Option(help="A .csv or .parquet file to write.")] = None,
) -> None:
    """Answer a table of query_id, user_id, time and whatever else is known."""
    from whenwhere.inputs.shapes import QUESTIONS, TOTALS
    from whenwhere.inputs.small_tables import read_small_table
    from whenwhere.inputs.usage_kinds import LACKING
    from whenwhere.pipelines.commands.opening import open_project
    from whenwhere.pipelines.commands.output import write_batches, write_csv
    from whenwhere.resources.compute import Threads
    from whenwhere.resources.stored_model import load_forecaster
    from whenwhere.settings import LogSource
    from whenwhere.usage.predict.answers import answer
    from whenwhere.usage.records import WITHOUT

    if len(arguments) > 2:
        raise UserError("Give one file of questions: whenwhere predict [DIR] QUESTIONS")
    *folder, questions_path = arguments
    project = open_project(Path(*folder))
    usage = project.settings.usage
    if usage is None:
        raise UserError("Predictions need a usage log, and the settings have no [usage].")
    if project.usage_kind is TOTALS:
        raise UserError("Predictions are about users, and the usage log has only totals.")
    if LACKING.get(project.usage_kind) == f"{target}_id":
        raise UserError(WITHOUT[target])
    as_the_log = LogSource(
        path=[str(questions_path)],
        time_format=usage.time_format,
        input_timezone=usage.input_timezone,
    )
    questions = read_small_table(questions_path, QUESTIONS, as_the_log, project.settings.timezone)
    name = (model or usage.method).lower()
    forecaster, history = load_forecaster(project, name, target, questions["user_id"].unique())
    threads, last_dates = Threads(project.settings.threads), None
    try:
        if towers := project.towers():
            questions, last_dates = towers.resolve_questions(questions), towers.last_dates
    except UserError as error:
        print(printable(f"Warning: closed cells may be answers. {error}"), file=sys.stderr)
    answers = answer(forecaster, history, questions, target, top, threads, last_dates)
    if out:
        write_batches([answers], out)
    else:
        write_csv([answers], sys.stdout.buffer)
