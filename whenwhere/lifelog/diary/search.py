"""Questions to the diary (section 5.2.4). The answers come from the macro `search_diary`."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import duckdb

from whenwhere.base.database import statement
from whenwhere.base.errors import UserError, suggest


@dataclass(frozen=True)
class Question:
    """Holds a search, which counts events or, given a sensor, value or direction, actions."""

    user_id: str | None = None
    place: str | None = None
    state: str | None = None
    sensor: str | None = None
    value: Sequence[str] | None = None
    direction: str | None = None
    first_date: dt.date | None = None
    last_date: dt.date | None = None
    hours: str | None = None
    full_scan: bool = False
    origin: str | None = None
    destination: str | None = None
    mode: str | None = None
    town: str | None = None
    country: str | None = None


def list_for_labelling(
    connection: duckdb.DuckDBPyConnection, kind: Literal["places", "routines"], user_id: str | None
) -> duckdb.DuckDBPyRelation:
    """Returns the places or routines, with the ids that labels can name. An unknown user raises."""
    users = [user for (user,) in connection.sql("select distinct user_id from events").fetchall()]
    if user_id is not None and user_id not in users:
        raise UserError(f"There is no user {user_id!r}. {_suggestion(user_id, sorted(users))}")
    rows = connection.sql(statement(f"lifelog/{kind}"), params={"user_id": user_id})
    if "guessed_name" in rows.columns and not len(rows.filter("guessed_name is not null")):
        return rows.project("* exclude (guessed_name, guessed_kind)")
    return rows


def ask(connection: duckdb.DuckDBPyConnection, question: Question) -> duckdb.DuckDBPyRelation:
    """Answers a question with a row for each user that it is about, or raises `UserError`."""
    if question.country is not None:
        # It would cost every other question a tenth of a second.
        from whenwhere.geography.gazetteer import country_code

        question = replace(question, country=country_code(question.country))
    try:
        answers = connection.sql(statement("lifelog/search"), params=asdict(question))
        return connection.from_arrow(answers.to_arrow_table())
    except duckdb.InvalidInputException as error:
        message = str(error).removeprefix("Invalid Input Error: ").splitlines()[0]
        if unknown := re.match(
            r"There is no (label|place|sensor|value|direction|user|town|country) '(.*)'", message
        ):
            parameters = {"kind": unknown[1], "user_id": question.user_id}
            known = connection.sql(statement("lifelog/search_terms"), params=parameters).fetchall()
            message += " " + _suggestion(unknown[2], [name for (name,) in known])
        raise UserError(message) from error


def _suggestion(word: str, known: list[str]) -> str:
    """Returns a sentence that offers the nearest known word, or else lists some."""
    some = ", ".join(map(repr, known[:12]))
    return suggest(word, known, f"Some are: {some}." if known else "There are none.")
