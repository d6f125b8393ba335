"""`whenwhere export --table`: results that are for their owner, and not for handing out."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import duckdb
import polars as pl

from whenwhere.base.database import statement
from whenwhere.base.errors import UserError, suggest
from whenwhere.pipelines.commands.delivery import deliver, workspace_for
from whenwhere.pipelines.commands.export import DATASHEET
from whenwhere.pipelines.commands.output import write_batches
from whenwhere.resources.exposure import why_traces_are_personal
from whenwhere.resources.project import Project
from whenwhere.store.features import wide_features
from whenwhere.store.queries import BATCH_ROWS, open_tables, text_batches
from whenwhere.tables import TABLES
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import FEATURE_TABLES, SURVEY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import EVENTS
from whenwhere.tables.traces import RELEASE_TABLES


def export_tables(
    project: Project, out: Path, names: Sequence[str], suffix: str, *, personal: bool
) -> list[Path]:
    """Writes a file for each table, which only its owner can read, and returns their paths."""
    for name in names:
        _refuse_mistakes(project, name, suffix, personal)
    if (out / DATASHEET).exists():
        raise UserError(f"{out} holds traces that are to be handed out. Name another folder.")
    paths = [out / f"{name}.{suffix}" for name in names]
    with open_tables(project) as connection:
        results = [_rows(connection, name) for name in names]
        with workspace_for(out, is_private=True) as hidden:
            for name, rows, path in zip(names, results, paths, strict=True):
                new = hidden / path.name
                _write(connection, name, rows, new)
                deliver(new, path, is_private=True)
    return paths


def _write(
    connection: duckdb.DuckDBPyConnection, name: str, rows: duckdb.DuckDBPyRelation, path: Path
) -> None:
    """Writes a table's rows as GeoJSON, CSV or Parquet, by the suffix of the path."""
    if path.suffix == ".geojson":
        _with_geometry(connection, name).create_view("exported")
        _write_geojson(connection.sql(statement("export/geojson")), path)
    elif path.suffix == ".csv":
        write_batches(text_batches(rows), path)
    else:
        reader = rows.to_arrow_reader(BATCH_ROWS)
        batches = itertools.chain([reader.schema.empty_table()], reader)
        write_batches(map(pl.DataFrame, batches), path)


def _rows(connection: duckdb.DuckDBPyConnection, name: str) -> duckdb.DuckDBPyRelation:
    """Returns a table's rows for export, in wide form if it is a table of features."""
    if TABLES[name] in FEATURE_TABLES:
        return connection.from_arrow(wide_features(connection, name).to_arrow())
    return connection.sql(f"from {name}")


def _refuse_mistakes(project: Project, name: str, suffix: str, personal: bool) -> None:
    """Raises `UserError` if the table is unknown, or may not or cannot be exported this way."""
    if name not in TABLES:
        raise UserError(f"There is no table {name!r}. {suggest(name, TABLES)}")
    if TABLES[name].personal and not personal:
        raise UserError(f"{name} holds personal data. Add --personal to write it all the same.")
    if TABLES[name] is SURVEY_FEATURES and not project.settings.lookup("lifelog.surveys"):
        raise UserError(f'{name} needs answers. Under [lifelog], add surveys = "answers.csv".')
    is_guarded = TABLES[name] in RELEASE_TABLES and not personal
    if is_guarded and (reason := why_traces_are_personal(project)):
        raise UserError(
            f"{name} counts as personal data: {reason}. Add --personal to write it all the same."
        )
    if suffix == "geojson" and not {"latitude", "route"} & set(TABLES[name].schema):
        raise UserError(f"{name} has no positions. For GeoJSON, take places, diary or legs.")


def _with_geometry(connection: duckdb.DuckDBPyConnection, name: str) -> duckdb.DuckDBPyRelation:
    """Returns a table with `latitude`, `longitude` and `route`. Trips get their legs' routes."""
    rows = connection.sql(f"from {name}")
    if TABLES[name] in (EVENTS, DIARY) and (LEGS.name,) in connection.sql("show tables").fetchall():
        rows.create_view("shown")
        return connection.sql(statement("export/with_routes"))
    types = {"latitude": "double", "longitude": "double", "route": LEGS.sql_types["route"]}
    lacking = (
        f"null::{types[column]} as {column}" for column in types if column not in rows.columns
    )
    return rows.project(", ".join(["*", *lacking]))


def _write_geojson(features: duckdb.DuckDBPyRelation, path: Path) -> None:
    reader = features.to_arrow_reader(BATCH_ROWS)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [\n')
        for number, batch in enumerate(filter(len, reader)):
            file.write(",\n" * bool(number) + pl.DataFrame(batch)["feature"].str.join(",\n").item())
        file.write("\n]}\n")
