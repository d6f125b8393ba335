"""Commands that make a project, or an input for one."""

import shlex
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from whenwhere.base.errors import UserError, counted, printable
from whenwhere.pipelines.cli.options import HERE, Folder

app = typer.Typer()
_DEMO_USERS, _DEMO_DAYS = 40, 14
_DEMO_TABLES_WITHOUT_MODELS = (
    *("segment_features", "survey_features", "compliance", "usage_quality", "usage_days"),
    *("busy_hours", "load_forecast", "load_forecast_scores", "load_anomalies", "load_outlook"),
    *("zones", "location_neighbours", "poi_app_affinity", "predicted_app_mix", "app_mix_scores"),
)
_FILES_NAMED = 10


@app.command(epilog="Example: whenwhere init study ~/exports/gps --timezone Europe/Paris")
def init(
    folder: Folder,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files, folders or URLs.")],
    timezone: Annotated[str | None, Option(help="Needed if no coordinates tell it.")] = None,
    input_timezone: Annotated[str | None, Option(help="Of times with no offset.")] = None,
    time_format: Annotated[str | None, Option(help="Such as '%d/%m/%Y %H:%M'.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="OURS=THEIRS", help="Such as time=date+hour.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A usage log's, not to be read.")
    ] = None,
    sensor: Annotated[str | None, Option(help="The sensor of every row.")] = None,
    user: Annotated[str | None, Option(help="The user of every row.")] = None,
    encoding: Annotated[str, Option(help="Of text files.")] = "utf-8",
    cloud_metadata: Annotated[
        bool, Option("--cloud-metadata", help="Ask this machine's cloud for credentials.")
    ] = False,
) -> None:
    """Look at your files, and write commented settings for them."""
    from whenwhere.setup.options import Options
    from whenwhere.setup.proposal import init_project

    columns = dict(pair.partition("=")[::2] for pair in column or ())
    options = Options(
        timezone, input_timezone, time_format, encoding, sensor, user, columns, tuple(ignore or ())
    )
    settings, left_out = init_project(
        folder, files, replace(options, cloud_metadata=cloud_metadata)
    )
    print(settings)
    for sentence in left_out[:_FILES_NAMED]:
        print(printable(f"Left out: {sentence}"), file=sys.stderr)
    if len(left_out) > _FILES_NAMED:
        print(f"Left out: {len(left_out) - _FILES_NAMED} more files.", file=sys.stderr)
    print(f"Check these settings, then: whenwhere run {shlex.quote(str(folder))}", file=sys.stderr)


@app.command(epilog="Example: whenwhere demo my-demo")
def demo(folder: Folder = HERE) -> None:
    """Simulate a small city, build every table and print the findings."""
    from whenwhere.pipelines.commands.warm_up import warming_up

    is_new = not (folder / "truth").is_dir()
    with warming_up() if is_new else nullcontext():
        from whenwhere.pipelines.commands import run as runner
        from whenwhere.pipelines.commands.opening import open_project
        from whenwhere.pipelines.commands.output import run_summary
        from whenwhere.pipelines.commands.report import write_person_page
        from whenwhere.report.built_tables import PERSON_TABLES
        from whenwhere.report.findings import ATTENTION
        from whenwhere.store.queries import open_tables

        if is_new:
            simulate(folder, _DEMO_USERS, _DEMO_DAYS)
            runner.run(open_project(folder), [*PERSON_TABLES, *_DEMO_TABLES_WITHOUT_MODELS])
            write_person_page(open_project(folder), "u000001")
    outcome = runner.run(project := open_project(folder))
    if is_new:
        outcome = outcome._replace(was_rebuilt=dict.fromkeys(outcome.was_rebuilt, True))
    print(run_summary(project, outcome))
    with open_tables(open_project(folder)) as connection:
        findings = connection.table("report").select("topic, sentence").fetchall()
    print("", *(sentence for topic, sentence in findings if topic != ATTENTION), sep="\n")
    name = shlex.quote(str(folder))
    print(
        f"\nOpen {folder / 'report.html'} in a browser. Try next\n  whenwhere ui {name}\n"
        f"  whenwhere report {name} --all-users\n"
        f"  whenwhere places {name} --user u000001\n"
        f"  whenwhere search {name} --place Gym\n"
        f'  whenwhere sql {name} "show tables"'
    )


@app.command(epilog="Example: whenwhere simulate city --users 1000 --days 7 --only usage")
def simulate(
    folder: Folder = HERE,
    users: Annotated[int, Option(min=1)] = _DEMO_USERS,
    days: Annotated[int, Option(min=1)] = _DEMO_DAYS,
    seed: Annotated[int, Option(min=0)] = 0,
    only: Annotated[Literal["usage", "lifelog"] | None, Option(help="One kind of log.")] = None,
) -> None:
    """Write an invented city's raw logs, the truth behind them, and settings."""
    from whenwhere import simulator

    rows = simulator.simulate(folder, users=users, days=days, seed=seed, only=only)
    written = " and ".join(f"{count:,} {kind} rows" for kind, count in rows.items() if count)
    people = "1 person" if users == 1 else f"{users:,} people"
    print(f"Simulated {people} for {counted(days, 'day')}: {written} in {folder / 'inputs'}.\n")


@app.command(epilog="Example: whenwhere learn-rules labelled.csv --out rules.csv")
def learn_rules(
    sample: Annotated[Path, Argument(help="app_id, with any of host, user_agent, destination.")],
    out: Annotated[Path, Option(help="A new .csv or .parquet file, for usage.rules.")],
    seed: Annotated[int, Option(min=0, help="Of the split.")] = 0,
) -> None:
    """Learn rules that name the app behind a request, from a labelled sample."""
    from whenwhere.inputs.app_rules import learning
    from whenwhere.inputs.shapes import LABELLED_REQUESTS
    from whenwhere.inputs.small_tables import read_small_table
    from whenwhere.pipelines.commands.output import write_batches

    if out.exists():
        raise UserError(f"{out} exists, and may hold rules of your own. Name a new file.")
    learned = learning.learn_rules(read_small_table(sample, LABELLED_REQUESTS), seed)
    write_batches([learned.rules], out)
    print(
        f"{learned.rules.height:,} rules for {learned.rules['app_id'].n_unique():,} apps. Of "
        f"{learned.held_out_rows:,} held-out requests they identify "
        f"{learned.identified_share:.1%}, and {learned.precision:.1%} of those rightly."
    )
