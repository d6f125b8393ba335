"""Lines of TOML, in which any name or comment stays text."""

import re

import tomlkit


def assignment(key: str, value: object) -> str:
    """Returns the TOML that sets a key. tomlkit quotes, so no name can break out of its string."""
    if isinstance(value, dict):
        return f"{key} = {{ {', '.join(assignment(*item) for item in value.items())} }}"
    if key in ("ignore_columns", "location_id", "time", "end_time"):
        return f"{key} = {tomlkit.item(value).as_string()}"
    if isinstance(value, list) and len(value) > 1:
        return "\n".join(
            [f"{key} = [", *(f"    {tomlkit.item(path).as_string()}," for path in value), "]"]
        )
    return f"{key} = {tomlkit.item(value[0] if isinstance(value, list) else value).as_string()}"


def comment(text: str) -> str:
    """Returns a TOML comment of one line. Control characters, which could end it, become spaces."""
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)
