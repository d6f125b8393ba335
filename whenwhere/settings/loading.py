"""Reads `whenwhere.toml`, and puts what is wrong with it into words."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from whenwhere.base.errors import UserError
from whenwhere.settings import Settings

SETTINGS_FILE = "whenwhere.toml"


def load_settings(folder: Path) -> Settings:
    """Reads the settings of a project folder. Any mistake in them is a `UserError`."""
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise UserError(
            f"There is no {SETTINGS_FILE} in {folder}. Name a project folder, or make one with "
            "`whenwhere init DIR FILE...`."
        )
    try:
        return parse_settings(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} must be saved as UTF-8: {error}") from error


def parse_settings(text: str, name: str) -> Settings:
    """Parses and validates settings in TOML. `name` stands for the file in messages."""
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise UserError(f"{name}: {explain_invalid(error)}") from error


def explain_invalid(error: ValidationError) -> str:
    """Returns a message that names each wrong setting, and what is wrong with it."""
    return "; ".join(map(_explain_one_error, error.errors()))


def _explain_one_error(error: ErrorDetails) -> str:
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "missing":
        return f"{key} is required"
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "model_type":
        problem = f"should be a table of keys, not {error['input']!r}"
    else:
        problem = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}"
    return f"{key}: {problem}" if key else problem
