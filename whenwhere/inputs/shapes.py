"""The columns that each kind of input may and must have, and how a header is matched to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from whenwhere.errors import UserError, suggest

_POSITION = ("latitude", "longitude")


@dataclass(frozen=True)
class Shape:
    """`sql/inputs/clean_NAME.sql` types and validates rows of this shape."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    one_of: tuple[tuple[str, ...], ...] = ()
    sharded: bool = False
    # Rows that agree in these columns count once. With none, repeats are real.
    identity: tuple[str, ...] = ()
    # Where rows that differ share this column, the first stands and the others are rejected.
    key: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        alternatives = (name for group in self.one_of for name in group)
        return tuple(dict.fromkeys((*self.required, *alternatives, *self.optional)))


USAGE_LOG = Shape(
    "usage_log",
    required=("time", "app_id"),
    one_of=(("location_id",), _POSITION),
    optional=("user_id", "count", "bytes"),
    sharded=True,
)
SENSOR_LOG = Shape(
    "sensor_log",
    required=("time", "sensor"),
    one_of=(("value",), _POSITION),
    optional=("user_id", "end_time", "accuracy_m", "rssi", "direction"),
    sharded=True,
    identity=("user_id", "time", "sensor", "value", *_POSITION, "end_time", "direction"),
)
LOCATIONS = Shape(
    "locations",
    required=("location_id",),
    optional=_POSITION,
    identity=("location_id", *_POSITION),
    key="location_id",
)
POI_POINTS = Shape(
    "poi_points",
    required=("category", *_POSITION),
    optional=("poi_id",),
    identity=("poi_id", "category", *_POSITION),
)
POI_COUNTS = Shape("poi_counts", required=("location_id",), optional=("category", "count"))
APPS = Shape(
    "apps",
    required=("app_id",),
    optional=("category",),
    identity=("app_id", "category"),
    key="app_id",
)
LABELS = Shape("labels", required=("label", *_POSITION), optional=("user_id", "radius_m"))
QUESTIONS = Shape(
    "questions", required=("query_id", "user_id", "time"), optional=("location_id", "app_id")
)


def find_column(header: Sequence[str], name: str) -> int | None:
    """An exact match wins over one that differs in case or surrounding spaces."""
    exact = [at for at, given in enumerate(header) if given == name]
    folded = name.strip().casefold()
    matches = exact or [at for at, given in enumerate(header) if given.strip().casefold() == folded]
    if len(matches) > 1:
        raise UserError(f"has {len(matches)} columns named {name!r}. Rename all but one.")
    return matches[0] if matches else None


def match_header(
    shape: Shape, header: Sequence[str], mapping: Mapping[str, str], supplied: Collection[str] = ()
) -> dict[str, int]:
    """The position of each of the shape's columns. `supplied` ones come from the settings."""
    for name in mapping:
        if name not in shape.columns:
            raise UserError(
                f"cannot map {name!r}: `columns` goes from our name to the file's. "
                + suggest(name, shape.columns)
            )
    found = {}
    for name in shape.columns:
        position = None if name in supplied else find_column(header, mapping.get(name, name))
        if position is not None:
            found[name] = position
        elif name in mapping and name not in supplied:
            raise _missing(repr(mapping[name]), name, header)
    for name in shape.required:
        if name not in found and name not in supplied:
            raise _missing(repr(name), name, header)
    if shape.one_of and not any(found.keys() >= set(group) for group in shape.one_of):
        wanted = ", nor ".join(" and ".join(map(repr, group)) for group in shape.one_of)
        raise _missing(wanted, shape.one_of[0][0], header)
    for name, partner in (_POSITION, _POSITION[::-1]):
        if partner in found and name not in found:
            raise _missing(repr(name), name, header)
    return found


def _missing(wanted: str, name: str, header: Sequence[str]) -> UserError:
    return UserError(
        f"has no column {wanted}. Its columns are {', '.join(map(repr, header))}. "
        f'In the settings, `columns = {{ {name} = "..." }}` names the right one.'
    )
