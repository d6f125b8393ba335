"""The kinds of usage log: uses of apps at locations, either of those alone, and totals."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from whenwhere.base.errors import UserError, summarised
from whenwhere.inputs import shapes
from whenwhere.inputs.containers.layout import find_column
from whenwhere.inputs.shapes import Shape

KINDS = {
    shapes.USAGE_LOG: "has users and apps",
    shapes.CALL_LOG: "has users but no apps",
    shapes.APP_LOG: "has users and apps but no locations",
    shapes.TOTALS: "has only totals, with no users",
}
"""The kinds of usage log from the fullest down, each with what a message says of its file."""
LACKING = {shapes.CALL_LOG: "app_id", shapes.APP_LOG: "location_id", shapes.TOTALS: "user_id"}
"""For each lesser kind, the column whose absence makes it so."""


def kind_of(shape: Shape) -> Shape:
    """Returns the key of `KINDS` for a usage log's shape. An access log gets apps from rules."""
    return shape if shape in KINDS else shapes.USAGE_LOG


def choose_kind(header: Sequence[str], given: Collection[str]) -> Shape:
    """Returns the kind of usage log that a header allows, with the mapped or constant `given`."""

    def has(name: str) -> bool:
        return name in given or find_column(header, name) is not None

    if has("user_id") and has("app_id") and not any(map(has, ("location_id", *shapes.POSITION))):
        return shapes.APP_LOG
    if has("user_id"):
        return shapes.USAGE_LOG if has("app_id") else shapes.CALL_LOG
    is_totals = not has("app_id") and any(map(has, shapes.TOTAL_COLUMNS))
    return shapes.TOTALS if is_totals else shapes.USAGE_LOG


def refuse_mixed_kinds(files: Iterable[tuple[str, Shape]]) -> None:
    """Raises if a usage log's files, new or kept and given by name and shape, differ in kind."""
    names: Mapping[Shape, str] = {kind_of(shape): name for name, shape in files}
    if len(names) > 1:
        one, other, *_ = (f"{names[kind]} {KINDS[kind]}" for kind in KINDS if kind in names)
        message = (
            f"{one}, but {other}. All usage files must be of one kind, those whose rows are kept "
            "too. Mend the file, withdraw one with `whenwhere run --drop NAME`, or give each kind "
            "a project of its own."
        )
        one, other, *_ = (KINDS[kind] for kind in KINDS if kind in names)
        raise UserError(summarised(message, f"A file of usage {one}, but another {other}."))
