"""Prints the Python API's reference. `make docs` stores it as docs/reference/python.md."""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property

import whenwhere
from whenwhere.api.project import BuiltProject

_PREFACE = """\
# Python API

`make docs` writes this page from the docstrings, which `help()` also shows.
[Using Python](../how-to/api.md) has examples.
"""
_SECTION_TITLE = re.compile(r"\n\n(.+)\n-{3,}\n")
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n +.*)*)", re.M)


def api_page() -> str:
    """Returns the text of docs/reference/python.md, made from the public names' docstrings."""
    public = [*(getattr(whenwhere, name) for name in whenwhere.__all__), BuiltProject]
    public.sort(key=lambda each: (inspect.isclass(each), each is whenwhere.UserError))
    parts = [part for each in public for part in _describe(each.__name__, each, "##")]
    return "\n".join([_PREFACE, *(f"{part}\n" for part in parts)])


def _describe(name: str, documented: Callable[..., object], heading: str) -> Iterator[str]:
    """Yields the paragraphs on a function, or on a class and each of its public members."""
    yield f"{heading} {name}"
    if inspect.isfunction(documented) or inspect.ismethod(documented):
        yield f"`{name}({', '.join(_arguments(documented))})`"
    yield from _paragraphs(inspect.getdoc(documented) or "")
    for key, member in vars(documented).items() if inspect.isclass(documented) else ():
        is_documented = inspect.isroutine(member) or isinstance(member, property | cached_property)
        if is_documented and not key.startswith("_"):
            yield from _describe(f"{name}.{key}", getattr(documented, key), "###")


def _arguments(function: Callable[..., object]) -> Iterator[str]:
    """Yields the arguments that may be given by position, and one word for all the keywords."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    by_position = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    yield from (str(parameter.replace(annotation=parameter.empty)) for parameter in by_position)
    if by_position != parameters:
        yield "**keywords"


def _paragraphs(docstring: str) -> Iterator[str]:
    """Yields a docstring in NumPy's style as Markdown. Lists of columns become links."""
    summary, *sections = _SECTION_TITLE.split(_with_links(docstring))
    yield summary
    tables = []
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        entries = [(*entry[:2], " ".join(entry[2].split())) for entry in _ENTRY.findall(text)]
        if table := re.fullmatch(r"Columns of `(\w+)`", title):
            tables.append(f"[`{table[1]}`](tables.md#{table[1]})")
        elif title == "Returns":
            yield from (f"**Result:** `{kind}`. {meaning}".strip() for kind, _, meaning in entries)
        else:
            rows = (f"| `{name}` | {kind} | {meaning} |" for name, kind, meaning in entries)
            yield "\n".join([f"| {title} | Type | Meaning |", "|---|---|---|", *rows])
    if tables:
        yield f"For the columns, see {', '.join(tables)}."


def _with_links(text: str) -> str:
    return re.sub(r"docs/([\w/-]+\.md)", r"[\g<0>](../\1)", text)


if __name__ == "__main__":
    print(api_page(), end="")
