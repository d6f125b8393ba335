"""The decorator with which a function in `assets/` declares the table that it builds."""

from collections.abc import Callable, Iterable
from typing import Any

from whenwhere.resources.engine.recipes import Blocks, Builder, Check, Kind
from whenwhere.tables.schema import Table

DECLARED: list[dict[str, Any]] = []


def builds(
    table: Table,
    *,
    graph: str | None,
    kind: Kind = Kind.WHOLE,
    blocks: Blocks | None = None,
    reads: Iterable[Table] = (),
    carries: Iterable[Table] = (),
    files: Iterable[str] = (),
    settings: Iterable[str] = (),
    checks: Iterable[Check] = (),
    warnings: Iterable[Check] = (),
    after: Iterable[Table] = (),
    **flags: bool,
) -> Callable[[Builder], Builder]:
    """Registers a function that returns a table's rows. It stays a plain function.

    It and its checks are found again by name, so each must stand at the top of a module.
    """

    def named(function: Callable[..., object]) -> list[str | None]:
        return [function.__module__, function.__name__, function.__doc__]

    def register(builder: Builder) -> Builder:
        DECLARED.append(
            {
                "table": table.name,
                "builder": named(builder),
                "graph": graph,
                "kind": kind.value,
                "blocks": blocks and named(blocks),
                "texts": {"files": [*files], "settings": [*settings]},
                "tables": {
                    name: [table.name for table in tables]
                    for name, tables in (("reads", reads), ("carries", carries), ("after", after))
                },
                "functions": {"checks": [*map(named, checks)], "warnings": [*map(named, warnings)]},
                "flags": flags,
            }
        )
        return builder

    return register
