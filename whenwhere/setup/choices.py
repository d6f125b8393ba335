"""Settles what a look at the files leaves open: the time zone, time columns and groups to use."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.geography.zone_map import zones_at
from whenwhere.inputs import shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats import WITH_OFFSETS
from whenwhere.inputs.reading import about_file
from whenwhere.object_storage.paths import ObjectPath
from whenwhere.setup import columns as guessing
from whenwhere.setup.groups import Group
from whenwhere.setup.identification import IS_EXTRACT, reason_of
from whenwhere.setup.options import Options
from whenwhere.setup.sampling import propose_time_format, sample_positions
from whenwhere.setup.split_columns import scope_of

_MIN_SHARE_IN_ONE_ZONE = 0.8
_FILES_NAMED = 10
WITH_TIME_FORMATS = ("fitbit", "android_events")
"""The formats, other than plain tables, to which `init` passes `--time-format` on."""
SIDE_TABLES = {
    "usage": ("locations", "pois", "apps", "zones", "subscribers", "rules"),
    "sensors": ("labels", "corrections", "apps", "participants", "surveys"),
}
"""For each kind of log, the kinds of side table that it can use."""


def usable_groups(
    groups: list[Group],
    given: Sequence[Path],
    options: Options,
    timezone: str,
    left_out: dict[Path, str],
) -> list[Group]:
    """Returns the logs with readable times, and their side tables. Adds others to `left_out`."""
    groups = [group for group in groups if _settle_time(group, given, options, timezone, left_out)]
    require_a_log(groups, left_out)
    groups = _with_one_survey(_without_unused_tables(groups, left_out), left_out)
    _name_cells_alike(groups)
    _refuse_idle_options(groups, options)
    return groups


def require_a_log(groups: list[Group], left_out: dict[Path, str]) -> None:
    """Raises `UserError`, with the reasons that files were left out, if no group is a log."""
    if not any(group.is_log for group in groups):
        # Those that an option would settle come first.
        reasons = sorted(name_left_out(left_out), key=lambda reason: " --" not in reason)
        raise UserError(
            " ".join(["None of the files can be read as a log.", *reasons[:_FILES_NAMED]])
        )


def _settle_time(
    group: Group, given: Sequence[Path], options: Options, timezone: str, left_out: dict[Path, str]
) -> bool:
    """Chooses a table's time column and format, or leaves its files out and returns False."""
    if not group.times:
        return True
    try:
        with about_file(group.files[0]):
            group.columns["time"], why = guessing.choose_time(group.times, timezone)
            group.time_format = options.time_format or propose_time_format(group, options.encoding)
    except UserError as error:
        if group.files[0] in given:
            raise
        left_out |= dict.fromkeys(group.files, reason_of(error, group.files[0]))
        return False
    group.notes += filter(None, [why])
    group.ignored = [name for name in group.ignored if name != group.columns["time"]]
    return True


def _without_unused_tables(groups: list[Group], left_out: dict[Path, str]) -> list[Group]:
    used = {kind for g in groups if g.is_log for kind in (g.kind, *SIDE_TABLES[g.kind])}
    if "sensors" not in used and any(g.shape in (shapes.CALL_LOG, shapes.TOTALS) for g in groups):
        used -= {"apps", "rules"}
    if any(g.shape is shapes.TOTALS for g in groups):
        used -= {"subscribers"}
    for group in (group for group in groups if group.kind not in used):
        why = f"is a table of {group.kind}, which no log here uses"
        left_out |= dict.fromkeys(group.files, why)
    return [group for group in groups if group.kind in used]


def _name_cells_alike(groups: list[Group]) -> None:
    """Leaves out of a cell's name each scope that another table lacks, unless cells would merge."""
    cells = [(g, g.columns["location_id"]) for g in groups if "location_id" in g.columns]
    scopes = [set(map(scope_of, group.parts.get(cell, [])[:-1])) for group, cell in cells]
    for group, cell in cells:
        if parts := group.parts.get(cell):
            shared = [n for n in parts if n == cell or all(scope_of(n) in own for own in scopes)]
            # A table of towers may well list more than the log's own network.
            if not group.is_log or group.sample.n_unique(shared) == group.sample.n_unique(parts):
                group.parts[cell] = shared if len(shared) > 1 else []
                group.ignored += [name for name in parts if name not in shared]


def _with_one_survey(groups: list[Group], left_out: dict[Path, str]) -> list[Group]:
    """Keeps only the largest group of surveys, since the setting has one mapping of columns."""
    surveys = [group for group in groups if group.kind == "surveys"]
    kept = max(surveys, key=lambda group: (len(group.files), group.sample.height), default=None)
    for group in surveys:
        if kept and group is not kept:
            why = f"is a survey that names its user or time otherwise than {kept.files[0].name}"
            left_out |= dict.fromkeys(group.files, why)
    return [group for group in groups if group.kind != "surveys" or group is kept]


def _refuse_idle_options(groups: list[Group], options: Options) -> None:
    idle = {
        "--time-format is for plain tables, and no log here is one": options.time_format
        and not any(group.times or group.format in WITH_TIME_FORMATS for group in groups),
        "--sensor is for plain tables, and no log here is one": options.sensor
        and not any(group.sensor or group.has_calls for group in groups),
        "--input-timezone is for times with no offset, and these logs have none": (
            options.input_timezone and not any(map(has_bare_times, groups))
        ),
        "--encoding is for text, and no file here is": options.encoding != "utf-8"
        and not any(map(has_text_files, groups)),
    }
    for ours, name in options.columns.items():
        is_used = any(folded(name) in map(folded, g.spellings_of(ours)) for g in groups)
        idle[f"--column {ours}={name}: the file that has it needs no {ours}"] = not is_used
    ignored = {folded(name) for group in groups if group.kind == "usage" for name in group.ignored}
    for name in options.ignore:
        idle[f"--ignore {name}: no usage log here has that column"] = folded(name) not in ignored
    for why in filter(idle.get, idle):
        raise UserError(f"{why}. Leave the option out.")


def choose_extract(left_out: dict[Path, str]) -> Path | None:
    """Takes the largest OpenStreetMap extract on disk, if there is any, out of `left_out`."""
    found = [path for path, why in left_out.items() if why == IS_EXTRACT]
    on_disk = [path for path in found if not isinstance(path, ObjectPath)]
    chosen = max(on_disk, key=lambda path: path.stat().st_size, default=None)
    why = "is an OpenStreetMap extract, and osm takes only one, which must be on disk"
    left_out |= dict.fromkeys(found, why)
    if chosen:
        del left_out[chosen]
    return chosen


def choose_timezone(groups: list[Group], options: Options) -> str:
    """Returns the zone that the user gave, or else the one with most of the sampled positions."""
    if options.timezone:
        return options.timezone
    positions = sample_positions(groups, options.encoding)
    zones = zones_at(positions).drop_nulls().value_counts(sort=True, normalize=True)
    if zones.height and zones["proportion"][0] >= _MIN_SHARE_IN_ONE_ZONE:
        return str(zones["timezone"][0])
    seen = f" The coordinates lie in {', '.join(zones['timezone'][:3])}." if zones.height else ""
    raise UserError(
        f"The files do not tell the time zone.{seen} Give it, as in --timezone Europe/Paris."
    )


def has_bare_times(group: Group) -> bool:
    """Returns whether a group is a log or a survey whose times state no offset or zone."""
    if group.format == "table":
        return bool(group.times) and not guessing.is_zoned(group.times[group.columns["time"]])
    return group.is_log and group.format not in WITH_OFFSETS


def has_text_files(group: Group) -> bool:
    """Returns whether an encoding could matter to any of the group's files."""
    return any(map(tables.is_text, group.files))


def name_left_out(left_out: dict[Path, str]) -> list[str]:
    """Returns a sentence on why each file is not read. Many with one reason share a sentence."""
    counts, sentences = Counter(left_out.values()), {}
    for path, why in left_out.items():
        if counts[why] <= _FILES_NAMED:
            sentences[str(path)] = f"{path} {why}."
        elif why not in sentences:
            sentences[why] = f"{path}, like {counts[why] - 1:,} other files, {why}."
    return list(sentences.values())
