"""Prints the manual's page on the commands. `make docs` stores it as docs/reference/commands.md."""

import re

from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from whenwhere.pipelines.cli import app

_PREFACE = """\
# Commands

`make docs` writes this page from the help that `whenwhere COMMAND --help` prints. `DIR` is the
project's folder. Where it stands in brackets, it may be left out for the current folder.

| Command | Does |
|---|---|"""


def commands_page() -> str:
    """Returns the text of docs/reference/commands.md, made from the command line's own help."""
    group = get_command(app)
    assert isinstance(group, TyperGroup)
    commands = [command for command in group.commands.values() if isinstance(command, TyperCommand)]
    rows = [f"| [`{command.name}`](#{command.name}) | {command.help} |" for command in commands]
    return "\n".join([_PREFACE, *rows, "", *map(_markdown_section, commands)])


def _markdown_section(command: TyperCommand) -> str:
    context = command.context_class(command)
    usage = re.sub(r"\{(.*?)\}(\.\.\.)?", r"\1", " ".join(command.collect_usage_pieces(context)))
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = "".join(
        f"| `{_without_type(name)}` | {' '.join(meaning.split())} |\n"
        for name, meaning in records
        if not name.startswith(("DIR", "[DIR]"))
    )
    table = rows and f"\n| Argument | Meaning |\n|---|---|\n{rows}"
    example = (command.epilog or "").removeprefix("Example: ")
    return (
        f"## {command.name}\n\n`whenwhere {command.name} {usage}`\n\n"
        f"{command.help} For example: `{example}`\n{table}"
    )


def _without_type(name: str) -> str:
    """Returns an argument with a plain word for its value's type, fit for a table's cell."""
    if not name.startswith("-"):
        return name.partition(" <")[0]
    words = {"str": "TEXT", "list[str]": "TEXT", "int": "N", "int range": "N", "path": "PATH"}
    return re.sub(r"<(.*)>", lambda kind: words.get(kind[1], kind[1].replace("|", r"\|")), name)


if __name__ == "__main__":
    print(commands_page(), end="")
