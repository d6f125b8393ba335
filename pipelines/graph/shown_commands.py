"""The commands that Dagster shows, which must work when they are pasted into any terminal."""

import re
import shlex
import shutil
import sysconfig
from pathlib import Path

# These take the project's folder first, and need nothing more.
_COMMAND = re.compile(r"`whenwhere (run|status|release|report|places)(?: DIR)?((?: -[^`]*)?)`")


def with_folder(text: str, folder: Path) -> str:
    """Returns the text with the project's folder in each command that stands in backticks."""

    def complete(command: re.Match[str]) -> str:
        words = shlex.join([_program(), command[1], str(folder.expanduser().resolve())])
        # A browser shows two spaces as one. They are within quotes, so empty ones can part them.
        line = re.sub("(?<= ) ", "'' ", words) + command[2]
        return f"`` {line} ``" if "`" in line else f"`{line}`"

    return _COMMAND.sub(complete, text)


def _program() -> str:
    """Returns this installation's whole path if the bare name would not find it."""
    ours = shutil.which("whenwhere", path=sysconfig.get_path("scripts"))
    found = shutil.which("whenwhere")
    return "whenwhere" if not ours or (found and Path(found).samefile(ours)) else ours
