"""The columns that each kind of input may and must have, and how a header is matched to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from whenwhere.base.errors import UserError, suggest, summarised
from whenwhere.inputs.containers.layout import find_column

POSITION = ("latitude", "longitude")
CAPACITIES = ("capacity", "capacity_bytes")
"""The uses, and the bytes, that a location can carry in one bin."""
PERIOD = ("valid_from", "valid_to")
REQUEST = ("host", "user_agent", "destination")
SESSION = ("end_time", "duration_s")
TOTAL_COLUMNS = ("count", "bytes", "users")
MAX_COLUMNS_NAMED = 40
"""How many of a file's columns a message lists."""
MODE_LABEL = "mode_label"
"""The `category` of a `trip` that gives the mode of any travel within it, and makes no event."""


@dataclass(frozen=True)
class Shape:
    """A shape lists the columns of one kind of input.

    Every row needs the `required` columns, and the file one of each tuple of `choices`.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    choices: tuple[tuple[tuple[str, ...], ...], ...] = ()
    # These columns make one moment of a log. One that has users is sharded by them.
    moment: tuple[str, ...] = ()
    # Rows that agree in these columns count once. With none, repeats are real.
    identity: tuple[str, ...] = ()
    # Where rows that differ share this column, the first stands and the others are rejected.
    key: str | None = None
    # The file's columns that are not ours are kept as text, in one column `attributes`.
    keeps_others: bool = False

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Returns every column that such an input may have, the required ones first."""
        chosen = (name for choice in self.choices for group in choice for name in group)
        return (*self.required, *chosen, *self.optional)

    def __reduce__(self) -> str:
        """Pickles a shape by name, since shapes are told apart by identity in every process."""
        return self.name

    @property
    def name(self) -> str:
        """Returns the name of the shape's constant in this module, which staged files store."""
        return next(name for name, shape in globals().items() if shape is self)

    @property
    def is_log(self) -> bool:
        """Returns whether the shape's rows happen at a time, unlike those of a side table."""
        return bool(self.moment)


_LOCATED = (("location_id",), POSITION)
_ANY_OF_REQUEST = tuple((name,) for name in REQUEST)

USAGE_LOG = Shape(
    required=("user_id", "time", "app_id"),
    choices=(_LOCATED,),
    optional=("count", "bytes", *SESSION),
    moment=("user_id", "time"),
)
CALL_LOG = Shape(
    required=("user_id", "time"),
    choices=(_LOCATED,),
    optional=("count", "bytes", *SESSION),
    moment=("user_id", "time"),
)
APP_LOG = Shape(
    required=("user_id", "time", "app_id"),
    optional=("count", "bytes", *SESSION),
    moment=("user_id", "time"),
)
TOTALS = Shape(
    required=("location_id", "time"),
    choices=(tuple((name,) for name in TOTAL_COLUMNS),),
    optional=POSITION,
    moment=("location_id", "time"),
)
ACCESS_LOG = Shape(
    required=("user_id", "time"),
    choices=(_LOCATED, _ANY_OF_REQUEST),
    optional=("app_id", "count", "bytes", *SESSION),
    moment=("user_id", "time"),
)
SENSOR_LOG = Shape(
    required=("user_id", "time", "sensor"),
    choices=((("value",), POSITION),),
    optional=(
        *("end_time", "duration_s", "accuracy_m", "rssi", "direction", "category"),
        *("place_name", "distance_m", "device"),
    ),
    moment=("user_id", "sensor", "time"),
    identity=("user_id", "time", "sensor", "value", *POSITION, "end_time", "direction", "device"),
)
LOCATIONS = Shape(
    required=("location_id",),
    optional=(*POSITION, *CAPACITIES, *PERIOD, "site_id", "sector"),
    identity=("location_id", *POSITION, *PERIOD),
)
POI_POINTS = Shape(
    required=("category", *POSITION),
    optional=("poi_id",),
    identity=("poi_id", "category", *POSITION),
)
POI_COUNTS = Shape(required=("location_id", "category"), optional=("count",))
WIDE_POI_COUNTS = Shape(required=("location_id",), optional=POSITION)
APPS = Shape(
    required=("app_id",), optional=("category",), identity=("app_id", "category"), key="app_id"
)
ZONES = Shape(
    required=("location_id", "zone_id"),
    optional=("name", "population"),
    identity=("location_id", "zone_id"),
    key="location_id",
)
# An outline is a polygon in degrees, as hexadecimal WKB. A zone may have several.
ZONE_OUTLINES = Shape(required=("zone_id", "outline"), optional=("name", "population"))
SUBSCRIBERS = Shape(required=("user_id", "device_type"))
LABELS = Shape(
    required=("label",),
    choices=((POSITION, ("place_id",), ("cluster_id",), ("routine_id",)),),
    optional=("user_id", "radius_m", "saved_at"),
)
NO_LABEL = ""
"""The `label` of a row that a page saved to remove a name."""
LABEL_IDS = ("place_id", "cluster_id", "routine_id")
CORRECTIONS = Shape(
    required=(),
    choices=((("start_time", "end_time"), ("merge_into",)),),
    optional=("user_id", "state", "mode", "place_id", *POSITION, "saved_at"),
)
PARTICIPANTS = Shape(
    required=("user_id",), optional=("device_id", "from", "to", "timezone"), keeps_others=True
)
SURVEYS = Shape(required=("user_id", "time"), keeps_others=True)
QUESTIONS = Shape(
    required=("query_id", "user_id", "time"),
    optional=("location_id", "app_id", "previous_time", "previous_location_id", "previous_app_id"),
)
CALENDAR = Shape(required=("date",), optional=("day_type",))
RULES = Shape(required=("app_id",), choices=(_ANY_OF_REQUEST,))
LABELLED_REQUESTS = Shape(
    required=(), choices=((("app_id",),), _ANY_OF_REQUEST), optional=("user_id",)
)


def writer_columns(columns: Collection[str]) -> list[str]:
    """Returns the columns that say whose clock wrote a row: user and sensor, or else tower."""
    names = ("user_id", "sensor") if "user_id" in columns else ("location_id",)
    return [name for name in names if name in columns]


def match_header(
    shape: Shape, header: Sequence[str], mapping: Mapping[str, str], supplied: Collection[str] = ()
) -> dict[str, int]:
    """Returns the position of each of the shape's columns. The settings give `supplied` ones."""
    for name in mapping:
        if name not in shape.columns:
            message = f"cannot map {name!r}: `columns` goes from our name to the file's. "
            summary = "cannot be read, since `columns` has a key that is not one of ours."
            raise UserError(summarised(message + suggest(name, shape.columns), summary))
    found: dict[str, int] = {}
    for name in shape.columns:
        if name == "device" and name not in mapping:
            position = _device_column(header, found.values())
        else:
            position = None if name in supplied else find_column(header, mapping.get(name, name))
        if position is not None:
            found[name] = position
        elif name not in supplied and (name in mapping or name in shape.required):
            raise _missing_column_error(repr(mapping.get(name, name)), name, header)
    for choice in shape.choices:
        if not any(found.keys() >= set(group) for group in choice):
            wanted = ", nor ".join(" and ".join(map(repr, group)) for group in choice)
            raise _missing_column_error(wanted, choice[0][0], header)
    for name, partner in (POSITION, POSITION[::-1]):
        if partner in found and name not in found:
            raise _missing_column_error(repr(name), name, header)
    return found


def _device_column(header: Sequence[str], taken: Collection[int]) -> int | None:
    """Returns the position of the recording device, unless that column is the user or a value."""
    positions = (find_column(header, name) for name in ("device_id", "device"))
    return next((at for at in positions if at is not None and at not in taken), None)


def _missing_column_error(wanted: str, name: str, header: Sequence[str]) -> UserError:
    shown = ", ".join(repr(column[:40]) for column in header[:MAX_COLUMNS_NAMED])
    other_ways = {
        "user_id": ', {user_id} in the path takes it from the name, and `user_id = "me"` gives one',
        "sensor": ', or `sensor = "location"` gives one for the whole file',
        "app_id": ", or usage.rules finds it from a host",
    }
    message = (
        f"has no column {wanted}. Its columns are {shown}. In the settings, "
        f'`columns = {{ {name} = "..." }}` names the right one{other_ways.get(name, "")}.'
    )
    return UserError(summarised(message, lacks_column(name)))


def lacks_column(name: str) -> str:
    """Returns the UI's words for a missing column. They quote no header, which may be a row."""
    return f"has no column for {name}, which may have been renamed."
