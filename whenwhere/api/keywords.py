"""Settings that come as keywords, and messages that name them so."""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from whenwhere.base.errors import UserError, suggest
from whenwhere.settings.loading import explain_invalid

Model = TypeVar("Model")
# How `init` and the settings file spell what is a keyword here. The first that fits applies.
_SPELLINGS = {
    r"--column (\w+)=NAME\b": r'columns={"\1": "NAME"}',
    r"give --ignore .+?(?=\.$|\. )": "list them in the keyword ignore",
    r"--ignore\b": "ignore",
    r"--sensor cell\b": 'sensor="cell"',
    r"--column (\w+)=(.+?)(?=: |\.?$|\. )": r'columns={"\1": "\2"}',
    r"--column\b": "columns",
    r"--(timezone|user|sensor) (Europe/Paris|me|wifi)\b": r'\1="\2"',
    r"--(input|time)-(timezone|format)\b": r"\1_\2",
    r"--(timezone|user|sensor|encoding)\b": r"\1",
    r"`from` and `to`": "first_date and last_date",
    r"from(?=: | \(\d{4}-)": "first_date",
    r"to(?=: | \(\d{4}-)": "last_date",
    r"(?:lifelog\.sources\.\d+|lifelog|usage): ": "",
    r"(?:lifelog\.sources\.\d+|lifelog|usage\.aum|usage)\.(?=[a-z0-9_]+: )": "",
    r"Leave the option out": "Leave the keyword out",
}


def in_keywords(message: str) -> str:
    """Rewrites a message of `init` or of a run, with keywords for its options and settings."""
    for spelling, keyword in _SPELLINGS.items():
        message = re.sub(rf"(?<!\S){spelling}", keyword, message)
    return message


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    """Raises if a given keyword is not known, and suggests the nearest known one."""
    for name in given:
        if name not in known:
            raise UserError(f"There is no keyword {name!r}. {suggest(name, sorted(known))}")


def validated(model: type[Model], values: Mapping[str, object]) -> Model:
    """Returns the values as settings, once they pass the same checks as a project's."""
    try:
        return TypeAdapter(model).validate_python(_plain(values))
    except ValidationError as error:
        raise UserError(in_keywords(explain_invalid(error))) from None


def warn(notices: Iterable[str]) -> None:
    """Gives each notice as a warning that points at the line which called the caller."""
    for notice in notices:
        warnings.warn(in_keywords(notice), stacklevel=3)


def _plain(value: object) -> object:
    """Turns NumPy's numbers, as a loop over an array gives them, into Python's, at any depth."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    return value.item() if isinstance(value, np.generic) else value
