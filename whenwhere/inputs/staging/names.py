"""Whether a `path` setting would name a file, which need not be there any more."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from whenwhere.inputs.paths import pattern_expression


def name_matcher(folder: Path, patterns: Iterable[str]) -> Callable[[str], bool]:
    """Tests a file's name, which is relative to `folder` if the file is inside it."""
    choices = []
    for pattern in (Path(text).expanduser() for text in patterns):
        base = "" if pattern.is_absolute() else re.escape(f"{folder}/")
        literal = re.escape(str(folder / pattern))
        choices += [f"{literal}(?:/.*)?", base + pattern_expression(str(pattern))]
    expression = re.compile("|".join(choices), re.DOTALL)
    return lambda name: bool(expression.fullmatch(name if name[0] == "/" else f"{folder}/{name}"))
