"""Finds the files that the settings name, and works out how to read each."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from whenwhere.base.errors import UserError, counted, summarised
from whenwhere.inputs import shapes, usage_kinds
from whenwhere.inputs.app_rules.matching import Rule
from whenwhere.inputs.containers.layout import UnknownFileError
from whenwhere.inputs.containers.maps.shapefiles import is_companion
from whenwhere.inputs.discovery import idle_settings
from whenwhere.inputs.discovery.known_layouts import KnownLayouts
from whenwhere.inputs.discovery.misfits import WrongColumnsError, is_foreign, looks_like_a_log
from whenwhere.inputs.discovery.paths import Found, find_files
from whenwhere.inputs.discovery.planning import Planner, for_log, is_in_format, owner_of
from whenwhere.inputs.formats import (
    tsinghua,
)
from whenwhere.inputs.parsing.times import check_time_format
from whenwhere.inputs.reading import (
    UNREADABLE,
    InputFile,
    ReadPlan,
    about_file,
    file_error,
    is_broken,
)
from whenwhere.inputs.shapes import Shape
from whenwhere.inputs.small_tables import read_rules
from whenwhere.settings import LogSource, Settings, Source

SHAPES = {
    "usage": shapes.USAGE_LOG,
    "usage.locations": shapes.LOCATIONS,
    "usage.pois": shapes.POI_POINTS,
    "usage.apps": shapes.APPS,
    "usage.zones": shapes.ZONES,
    "usage.subscribers": shapes.SUBSCRIBERS,
    "usage.rules": shapes.RULES,
    "lifelog.sources": shapes.SENSOR_LOG,
    "lifelog.labels": shapes.LABELS,
    "lifelog.corrections": shapes.CORRECTIONS,
    "lifelog.apps": shapes.APPS,
    "lifelog.participants": shapes.PARTICIPANTS,
    "lifelog.surveys": shapes.SURVEYS,
    "calendar": shapes.CALENDAR,
}
# The roles that are staged. Rules are read with the usage log that they apply to.
USAGE_ROLES = tuple(role for role in SHAPES if role.startswith("usage") and role != "usage.rules")
LIFELOG_ROLES = tuple(role for role in SHAPES if role.startswith("lifelog"))
# A person's page saves such files, and they are read with no setting.
_SAVED_NAME = "{}_????-??-??T??????Z*.csv"
_SAVED = {
    "lifelog.labels": Source(path=[_SAVED_NAME.format("labels")]),
    "lifelog.corrections": LogSource(path=[_SAVED_NAME.format("corrections")]),
}
HasHadFiles = Callable[[str], bool]
"""Tells whether a `path` pattern has ever had files. If so, it may now match none."""
_FILES_NAMED = 10
_LOG = logging.getLogger("whenwhere")


class Misfit(NamedTuple):
    """Says why a source cannot read a file. A foreign file is left out; any other stops a run."""

    error: UserError
    is_foreign: bool
    setting: str
    name: str
    # Whose it is, if the settings or its name say so.
    user_id: str | None
    looks_like_a_log: bool


class Inputs(NamedTuple):
    """Holds the files of one setting that are read, and those that are left out."""

    files: list[InputFile]
    left_out: list[Misfit]


def _has_had_no_files(_: str) -> bool:
    return False


def list_inputs(
    folder: Path,
    settings: Settings,
    role: str,
    has_had_files: HasHadFiles = _has_had_no_files,
    layouts: KnownLayouts | None = None,
) -> Inputs:
    """Returns the files of one setting. Raises if there are none, or if one lacks a column.

    A broken file, or one of another kind in its folder or glob, is named in a warning.
    """
    files, left_out = _plan_role(folder, settings, role, has_had_files, layouts or KnownLayouts())
    for misfit in left_out[:_FILES_NAMED]:
        _LOG.warning("Left out: %s", misfit.error)
    if len(left_out) > _FILES_NAMED:
        _LOG.warning("Left out: %s.", counted(len(left_out) - _FILES_NAMED, "more file"))
    if role == "usage" and settings.usage:
        idle_settings.name_unused_columns(settings.usage, files)
    return Inputs(files, left_out)


def check_inputs(folder: Path, settings: Settings) -> None:
    """Raises whatever would stop a run before it reads a row."""
    layouts = KnownLayouts()
    for role in (*USAGE_ROLES, *LIFELOG_ROLES):
        _plan_role(folder, settings, role, _has_had_no_files, layouts)


def _plan_role(
    folder: Path, settings: Settings, role: str, has_had_files: HasHadFiles, layouts: KnownLayouts
) -> Inputs:
    """Plans the files of a role's sources. Raises for a misfit that cannot be left out."""
    files: list[InputFile] = []
    misfits: dict[tuple[str, Path], Misfit] = {}
    sources = sources_of(settings, role)
    for setting, source in sources.items():
        shape = _shape_of_role(settings, role)
        plans, unread = plan_source(
            folder, source, shape, setting, has_had_files, layouts, settings.cloud_metadata
        )
        misfits |= {(setting, path): misfit for path, misfit in unread.items()}
        if role in _SAVED:
            taken = {file.path for file in files}
            plans = {path: r for path, r in plans.items() if path not in taken}
        if not plans:
            continue
        if isinstance(source, LogSource):
            rules = _read_app_rules(folder, settings) if role == "usage" else ()
            plans = {path: for_log(r, source, settings, rules) for path, r in plans.items()}
        own = [InputFile(setting, shown_name(p, folder), p, r) for p, r in plans.items()]
        idle_settings.check_source(setting, source, own)
        files += own
    read = {file.path for file in files}
    if any(path not in read for _, path in misfits):
        read |= _paths_read_by_other_roles(folder, settings, role, layouts)
    has_rows = any(_fits(file.plan, file.path) for file in files) or (
        misfits and any(has_had_files(path) for s in sources.values() for path in s.path)
    )
    left_out: dict[Path, Misfit] = {}
    for (_, path), misfit in misfits.items():
        if path not in read:
            if not misfit.is_foreign or (misfit.looks_like_a_log and not has_rows):
                raise misfit.error
            # Of several sources in one folder, the one of its own format knows best what is wrong.
            if path not in left_out or misfit.looks_like_a_log > left_out[path].looks_like_a_log:
                left_out[path] = misfit
    if role in ("usage", "usage.pois") and settings.usage:
        idle_settings.check_locations(settings.usage, files)
    # Tables come first: they are likelier to be missed than pictures and notes.
    return Inputs(
        files,
        sorted(left_out.values(), key=lambda m: isinstance(m.error.__cause__, UnknownFileError)),
    )


def _read_app_rules(folder: Path, settings: Settings) -> tuple[Rule, ...]:
    files, _ = list_inputs(folder, settings, "usage.rules")
    source = settings.lookup("usage.rules")
    return tuple(rule for file in files for rule in read_rules(file.path, source))


def plan_source(
    folder: Path,
    source: Source,
    shape: Shape,
    setting: str,
    has_had_files: HasHadFiles = _has_had_no_files,
    layouts: KnownLayouts | None = None,
    cloud_metadata: bool = False,
) -> tuple[dict[Path, ReadPlan], dict[Path, Misfit]]:
    """Returns a plan for each file of a source that fits, and why each other one does not.

    Raises if one of the source's paths has no file that fits.
    """
    if isinstance(source, LogSource) and source.time_format:
        check_time_format(source.time_format, setting)
    plans: dict[Path, ReadPlan] = {}
    errors: dict[Path, UserError] = {}
    planner, report = Planner(shape, source, layouts or KnownLayouts()), folder / "report.html"
    matches = []
    for pattern in source.path:
        found = [
            file for file in find_files(folder, pattern, cloud_metadata) if file.path != report
        ]
        if shape is shapes.ZONES:
            found = [file for file in found if file.is_named or not is_companion(file.path)]
        matches.append((pattern, found))
        if not (found or has_had_files(pattern) or setting.endswith(".saved")):
            message = f"{setting}: no file matches {pattern!r} from {folder}."
            raise UserError(summarised(message, f"No file matches the `path` of {setting}."))
        for file in found:
            try:
                with about_file(shown_name(file.path, folder), setting):
                    plans[file.path] = planner.plan(file)
            except UserError as error:
                errors[file.path] = error
    lesser = _of_lesser_kinds(plans, folder) if shape is shapes.USAGE_LOG else {}
    plans = {path: plan for path, plan in plans.items() if path not in lesser}
    errors |= lesser
    for pattern, found in matches:
        # A log's broken file shows no mistake in the settings, and must not stop the others.
        failed = {
            file: errors[file.path]
            for file in found
            if file.path in errors and not (shape.is_log and is_broken(errors[file.path]))
        }
        has_logs = any(
            _fits(plans.get(f.path), f.path) or (f.path in errors and f not in failed)
            for f in found
        )
        if failed and (
            found[0].is_named
            or not (has_logs or (has_had_files(pattern) and _are_notes(failed, source, shape)))
        ):
            # A table with other columns says more about a wrong setting than a README does.
            raise max(failed.values(), key=lambda e: isinstance(e.__cause__, WrongColumnsError))
    fitting = {plan.layout.header: plan for plan in plans.values()}.values()
    return plans, {
        file.path: Misfit(
            why,
            is_foreign(why, fitting),
            setting,
            shown_name(file.path, folder),
            owner_of(file, source),
            file.path not in lesser and looks_like_a_log(file.path, why, source.encoding),
        )
        for _, found in matches
        for file in found
        if (why := errors.get(file.path))
        and file.path not in plans
        and not tsinghua.CATEGORY_NAMES.fullmatch(file.path.name)
    }


def _are_notes(files: Iterable[Found], source: Source, shape: Shape) -> bool:
    """Returns whether none of these misfits is even of the source's kind of file."""
    with suppress(UserError, *UNREADABLE):
        return not any(is_in_format(f._replace(is_from_folder=True), source, shape) for f in files)
    return False


def _of_lesser_kinds(plans: dict[Path, ReadPlan], folder: Path) -> dict[Path, UserError]:
    """Returns an error for each usage file that lacks another's users, apps or locations."""
    examples = {plan.shape: path for path, plan in plans.items() if plan.fields}
    fullest = next((kind for kind in usage_kinds.KINDS if kind in examples), shapes.USAGE_LOG)
    errors = {}
    for path, plan in plans.items():
        if plan.fields and plan.shape is not fullest:
            lacking = usage_kinds.LACKING[plan.shape]
            why = (
                f"has no column {lacking!r}, but {shown_name(examples[fullest], folder)} "
                f"{usage_kinds.KINDS[fullest]}. All usage files must be of one kind."
            )
            summary = f"has no column for {lacking}, which the other files have."
            cause = WrongColumnsError(summarised(why, summary), plan.layout.header)
            errors[path] = file_error(shown_name(path, folder), cause, "A file of usage")
    return errors


def _fits(plan: ReadPlan | None, path: Path) -> bool:
    """Returns whether a file has a plan and is not empty. An empty file would suit any settings."""
    return bool(plan and (plan.fields or (plan.format != "table" and path.stat().st_size)))


def role_of(setting: str) -> str:
    """Returns the role of a setting, such as `lifelog.sources` for `lifelog.sources.2`."""
    return setting.removesuffix(".saved").rstrip(".0123456789")


def sources_of(settings: Settings, role: str) -> dict[str, Source]:
    """Returns a role's sources, by the setting that names each, such as `lifelog.sources.2`."""
    configured = settings.lookup(role) or []
    if role in _SAVED and settings.lifelog:
        named = settings.lookup(role)
        return {f"{role}.saved": _SAVED[role]} | ({role: named} if named else {})
    if isinstance(configured, list):
        return {f"{role}.{number}": source for number, source in enumerate(configured, 1)}
    return {role: configured}


def _shape_of_role(settings: Settings, role: str) -> Shape:
    return shapes.ACCESS_LOG if role == "usage" and settings.lookup("usage.rules") else SHAPES[role]


def _paths_read_by_other_roles(
    folder: Path, settings: Settings, role: str, layouts: KnownLayouts
) -> set[Path]:
    paths: set[Path] = set()
    for other in SHAPES.keys() - {role}:
        for setting, source in sources_of(settings, other).items():
            # Its own turn reports what is wrong with it.
            with suppress(UserError):
                shape = _shape_of_role(settings, other)
                plans, _ = plan_source(
                    folder,
                    source,
                    shape,
                    setting,
                    _has_had_no_files,
                    layouts,
                    settings.cloud_metadata,
                )
                paths.update(plans)
    return paths


def shown_name(path: Path, folder: Path) -> str:
    """Returns a file's name for tables and messages: relative to the project, if inside it."""
    return str(path).removeprefix(f"{str(folder).rstrip('/')}/") if path != folder else "."
