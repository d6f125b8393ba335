"""Works out what each of the user's files is, and gathers files of one kind."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout, find_column
from whenwhere.inputs.containers.litter import is_litter
from whenwhere.inputs.containers.maps.shapefiles import is_companion
from whenwhere.inputs.containers.streams import first_lines
from whenwhere.inputs.discovery.paths import files_below
from whenwhere.inputs.formats import FORMATS, aware, beiwe, outlines, tsinghua
from whenwhere.inputs.reading import about_file
from whenwhere.osm.files import format_of as extract_format
from whenwhere.setup import columns as guessing
from whenwhere.setup.answers import is_named_as_survey
from whenwhere.setup.groups import SHAPES, Group
from whenwhere.setup.options import Options
from whenwhere.setup.table_kinds import as_table, may_be_call_records, named_sensor, settle_cells
from whenwhere.setup.zone_files import as_zones

HAS_NO_ROWS = "has no rows"
IS_EXTRACT = "is an OpenStreetMap extract, which goes with a log"
_NOT_ANSWERS = "Named as a survey, but read as a log. If these are answers, move them to `surveys`."
# After so many tables of one header that agree, the others are known by that header.
_TABLES_SAMPLED = 30
_ALSO_PLAIN_TABLES = ("beiwe", "fitbit", "android_events")
_Samples = dict[object, list[tuple[Layout, Group]]]
"""By name, numbers apart: the latest tables that had one header and were taken for one log."""


def identify_files(given: Sequence[Path], options: Options) -> tuple[list[Group], dict[Path, str]]:
    """Groups the files, and says why others are left out. Raises at a doubt about a `given` one."""
    groups: dict[object, Group] = {}
    left_out = {}
    samples: _Samples = defaultdict(list)
    for path in _list_files(given):
        try:
            with about_file(path):
                group = _identify(path, options, samples)
        except UserError as error:
            if path in given and isinstance(error.__cause__, guessing.AmbiguityError):
                raise
            group = reason_of(error, path)
        if isinstance(group, str):
            left_out[path] = group
        elif group:
            first = groups.setdefault(group.key, group)
            first.files.append(path)
            if group.is_log and is_named_as_survey(path) and _NOT_ANSWERS not in first.notes:
                first.notes.append(_NOT_ANSWERS)
            first.ignored = list(dict.fromkeys([*first.ignored, *group.ignored]))
    logs = [group for group in groups.values() if group.is_log]
    if len(logs) == 1 and may_be_call_records(logs[0], options):
        with about_file(logs[0].files[0]):
            settle_cells(logs[0], options)
    return list(groups.values()), left_out


def reason_of(error: UserError, path: Path) -> str:
    """Returns the message of an error from `about_file`, without the file's name."""
    return str(error).removeprefix(f"{path} ").removesuffix(".")


def _list_files(given: Sequence[Path]) -> Iterator[Path]:
    for path in given:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}.")
    # A shell's `logs/*` names the markers too.
    wanted = (path for path in given if not is_litter(path.name + "/" * path.is_dir()))
    found = (files_below(path) if path.is_dir() else [path] for path in wanted)
    yield from dict.fromkeys(itertools.chain.from_iterable(found))


def _identify(path: Path, options: Options, samples: _Samples) -> Group | str | None:
    """Returns a file's group, still empty, or why it has none, or None if another brings it in."""
    if tsinghua.CATEGORY_NAMES.fullmatch(path.name) or is_companion(path):
        return None
    if extract_format(path):
        return IS_EXTRACT
    if not options.sensor and (why := beiwe.why_unread(path)):
        return why
    unnumbered = re.sub(r"[^\W_]*\d[^\W_]*", "", path.name)
    earlier = samples[unnumbered, named_sensor(path.name), named_sensor(path.parent.name)]
    if len(earlier) >= _TABLES_SAMPLED and _has_rows_and_layout(
        path, earlier[0][0], options.encoding
    ):
        return earlier[0][1]
    format_name = next((name for name, kind in FORMATS.items() if kind.recognises(path)), None)
    if format_name is None:
        return "is in no known format"
    if format_name == outlines.FORMAT:
        return as_zones(path, options)
    is_renamed = format_name == "aware" and aware.has_renamed_columns(path)
    has_times_described = is_renamed and (options.time_format or options.input_timezone)
    if (is_renamed or format_name in _ALSO_PLAIN_TABLES) and (
        has_times_described or _is_described(path, options)
    ):
        format_name = "table"
    if format_name == "tsinghua":
        kind = next(kind for kind, shape in SHAPES.items() if shape is tsinghua.shape_of(path))
        return Group(kind, format_name, [])
    if format_name != "table":
        return Group("sensors", format_name, [])
    layout = guessing.find_layout(path, options.encoding)
    sample = guessing.read_sample(path, layout)
    if sample.is_empty():
        return HAS_NO_ROWS
    group = as_table(path, sample, options)
    if isinstance(group, Group) and group.is_log:
        if earlier and (earlier[0][0], earlier[0][1].key) != (layout, group.key):
            earlier.clear()
        earlier.append((layout, group))
    return group


def _is_described(path: Path, options: Options) -> bool:
    """Returns whether the user says how to read a file, which only a plain table allows."""
    if options.sensor or not options.columns:
        return bool(options.sensor)
    header = guessing.find_layout(path, options.encoding).header
    return all(find_column(header, name) is not None for name in options.columns.values())


def _has_rows_and_layout(path: Path, layout: Layout, encoding: str) -> bool:
    has_rows = tables.is_text(path) and len(first_lines(path, encoding)) > layout.lines_before_rows
    return has_rows and guessing.find_layout(path, encoding) == layout
