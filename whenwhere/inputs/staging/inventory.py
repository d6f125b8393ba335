"""Compares the raw files and the settings with what is staged. It reads no rows."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.dates import DateRange
from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import user_keys
from whenwhere.geography.timezones import zone_rules
from whenwhere.inputs.discovery.known_layouts import KnownLayouts
from whenwhere.inputs.discovery.misfits import name_pattern
from whenwhere.inputs.discovery.paths import name_matcher, path_in
from whenwhere.inputs.discovery.sources import Inputs, Misfit, list_inputs, sources_of
from whenwhere.inputs.formats import PERSONAL
from whenwhere.inputs.parsing.joined_columns import PATH_DATE
from whenwhere.inputs.reader_versions import reader_version
from whenwhere.inputs.reading import InputFile, cause_of, stamp_of
from whenwhere.inputs.shapes import USAGE_LOG, Shape
from whenwhere.inputs.staging.file_groups import Unread
from whenwhere.inputs.staging.manifest import Manifest, StagedFile
from whenwhere.inputs.usage_kinds import kind_of, refuse_mixed_kinds
from whenwhere.settings import SensorSource, Settings, Source

# A source that differs in one of these is another source, even with the same `path`.
_KIND = ("format", "sensor")


class LeftOut(NamedTuple):
    """Names a file that seems to be a source's, but is not read. Its `cause` names nobody."""

    setting: str
    name: str
    cause: str


@dataclass(frozen=True)
class Inventory:
    """Lists one role's raw files, as first seen, and matches them with its staged files."""

    project_folder: Path
    settings: Settings
    role: str
    manifest: Manifest
    forgotten: tuple[int, ...]
    layouts: KnownLayouts

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Returns the role's sources by the setting that names each, as `lifelog.sources.2`."""
        return sources_of(self.settings, self.role)

    @property
    def dates(self) -> DateRange:
        """Returns the range of dates from the setting `from` to the setting `to`."""
        return self.settings.first_date or dt.date.min, self.settings.last_date or dt.date.max

    @cached_property
    def found(self) -> list[tuple[InputFile, int | None]]:
        """Returns every raw file, with its owner's key if it is one user's. Raises if unfit."""
        files = self._inputs.files
        owners = pl.Series([f.plan.constants.get("user_id") for f in files], dtype=pl.String)
        keys = user_keys(owners.fill_null("")) if owners.count() else owners
        return [
            (file, key if owner else None)
            for file, owner, key in zip(files, owners, keys, strict=True)
        ]

    @cached_property
    def left_out(self) -> list[LeftOut]:
        """Returns the unread files that look like logs, or are named like them, unlike a README."""
        misfits = self._inputs.left_out
        if not misfits:
            return []
        names = [f.name for f in self._inputs.files] + [f.name for f in self.manifest.files]
        patterns = set(map(name_pattern, names))

        def is_named_like_a_log(misfit: Misfit) -> bool:
            # Plans and a watch's other files are named like its recordings.
            is_recording = self.sources[misfit.setting].format in PERSONAL
            is_alike = not is_recording and name_pattern(misfit.name) in patterns
            path = path_in(self.project_folder, misfit.name, self.settings.cloud_metadata)
            return is_alike and path.stat().st_size > 0

        keys = user_keys(pl.Series([misfit.user_id or "" for misfit in misfits]))
        return [
            LeftOut(misfit.setting, misfit.name, cause_of(misfit.error.__cause__ or misfit.error))
            for misfit, key in zip(misfits, keys, strict=True)
            if misfit.looks_like_a_log or is_named_like_a_log(misfit)
            if not (misfit.user_id and key in self.forgotten)
        ]

    @cached_property
    def present(self) -> list[tuple[InputFile, int | None]]:
        """Returns the `found` files but those of forgotten users, whose ids a name may hold."""
        files = [(file, key) for file, key in self.found if key not in self.forgotten]
        if self.found and not files and not self.configured_files:
            message = f"Every file of {self.role} is a forgotten user's, so nothing is left."
            raise UserError(impersonal(message))
        if self.role == "usage":
            kept = {f.name: f.h3_resolution for f in self.configured_files if f.contents.rows_valid}
            given = {f.name: f.plan.h3_resolution for f, _ in files if f.plan.fields}
            refuse_mixed_kinds(self._shapes(files).items())
            _refuse_mixed_locations(kept | given)
        return files

    @cached_property
    def usage_kind(self) -> Shape:
        """Returns the kind of the raw usage files or, while they are unreadable, the staged."""
        try:
            found = self._shapes(self.present)
        except UserError:
            found = dict(f.name_and_shape for f in self.manifest.files if f.contents.rows_valid)
        return kind_of(next(iter(found.values()), USAGE_LOG))

    def _shapes(self, present: list[tuple[InputFile, int | None]]) -> dict[str, Shape]:
        """Returns the shape of each staged or present file that has rows, by its name."""
        kept = dict(
            file.name_and_shape for file in self.configured_files if file.contents.rows_valid
        )
        return kept | {file.name: file.plan.shape for file, _ in present if file.plan.fields}

    @cached_property
    def configured_files(self) -> list[StagedFile]:
        """Returns the staged files that a source in the settings names, each in its `role`.

        A file belongs to the source whose `path` fits its name, so their order does not matter.
        """
        found = {(file.role, file.name) for file, _ in self.found}
        fitting = {
            file.file_id: [
                role
                for role, fits in self._matchers.items()
                if (role, file.name) in found or fits(file.name)
            ]
            for file in self.manifest.files
        }
        roles = {
            file.file_id: role
            for file in self.manifest.files
            for role in reversed(fitting[file.file_id])
            if file.settings is not None and not self._changed_keys(file, role)
        }
        taken = {
            (roles[file.file_id], file.name, file.content_sha256)
            for file in self.manifest.files
            if file.file_id in roles
        }
        for file in (file for file in self.manifest.files if file.file_id not in roles):
            alike = [
                role
                for role in fitting[file.file_id]
                if self._changed_keys(file, role).isdisjoint(_KIND)
                and (role, file.name, file.content_sha256) not in taken
            ]
            if alike:
                roles[file.file_id] = file.role if file.role in alike else alike[0]
        return [
            file.in_role(roles[file.file_id])
            for file in self.manifest.files
            if file.file_id in roles
        ]

    def describe(self, hashes: Mapping[str, tuple[str, str | None]]) -> list[Unread]:
        """Returns each present file with the entry that it would get. `hashes` is by stamp."""
        files: dict[int, Unread] = {}
        # All the files of a role have the same rules, of which there may be thousands.
        rules = next((file.plan.rules for file, _ in self.present), ())
        of_rules = {"rules": digest(rules)} if rules else {}
        for file, owner_key in self.present:
            stamp = self.stamps[file.path]
            packed, unpacked = hashes[stamp]
            reading = replace(file.plan, first_date=None, last_date=None, rules=())
            zones = filter(None, (reading.timezone, reading.input_timezone))
            version = reader_version(reading.format)
            reader = digest([reading, of_rules, version, *map(zone_rules, zones)])
            settings = self._settings[file.role] | of_rules
            file_id = int(digest([file.name, packed, reader, settings])[:15], 16)
            entry = StagedFile(
                file_id=file_id,
                name=file.name,
                role=file.role,
                content_sha256=packed,
                unpacked_sha256=unpacked,
                settings=settings,
                reader=reader,
                shape=reading.shape.name,
                h3_resolution=reading.h3_resolution,
                owner_key=owner_key,
                path_date=reading.constants.get(PATH_DATE),
                dates_read=self.dates,
                arrival=self.manifest.commits + 1,
            )
            files.setdefault(file_id, Unread(file, stamp, entry))
        return list(files.values())

    @cached_property
    def stamps(self) -> dict[Path, str]:
        """Returns the stamp of each present file, which changes when the file is touched."""
        return {file.path: stamp_of(file.path) for file, _ in self.present}

    def beside(self, manifest: Manifest) -> "Inventory":
        """Returns an inventory of the same raw files, as they were found, with a new manifest."""
        inventory = replace(self, manifest=manifest)
        vars(inventory).update(_inputs=self._inputs, found=self.found, stamps=self.stamps)
        return inventory

    def unapplied_settings(self, file: StagedFile) -> set[str]:
        """Returns the changed settings that would apply only if this file were read again."""
        keys = {f"{file.role}.{key}" for key in self._changed_keys(file, file.role)}
        first, last = file.dates_read
        has_expired = bool(self.settings.keep_days)
        wider = {"from": self.dates[0] < first and not has_expired, "to": self.dates[1] > last}
        return keys | {key for key, is_wider in wider.items() if is_wider and file.rows_skipped}

    @cached_property
    def _inputs(self) -> Inputs:
        return list_inputs(
            self.project_folder, self.settings, self.role, self._has_had_files, self.layouts
        )

    @cached_property
    def _settings(self) -> dict[str, dict[str, str]]:
        """Returns, for each source, a digest of each of its settings but `path` and defaults."""
        keys = set(SensorSource.model_fields) - {"path"}
        return {
            role: {
                key: digest(value)
                for key, value in source.model_dump(include=keys, exclude_defaults=True).items()
            }
            for role, source in self.sources.items()
        }

    def _changed_keys(self, file: StagedFile, role: str) -> set[str]:
        """Returns the settings in which a source differs from those that a file was read with."""
        wanted = self._settings[role]
        if file.settings is None or file.settings == wanted:
            return set()
        keys = (file.settings.keys() | wanted.keys()) - {"rules"}
        return {key for key in keys if file.settings.get(key) != wanted.get(key)}

    @cached_property
    def _matchers(self) -> dict[str, Callable[[str], bool]]:
        return {
            role: name_matcher(self.project_folder, source.path)
            for role, source in self.sources.items()
        }

    def _has_had_files(self, pattern: str) -> bool:
        """Returns whether a `path` pattern has ever matched a file that was staged."""
        fits = name_matcher(self.project_folder, [pattern])
        return digest(pattern) in self.manifest.patterns or any(
            fits(file.name) for file in self.manifest.files
        )


def _refuse_mixed_locations(h3_resolutions: Mapping[str, int | None]) -> None:
    by_ids = {resolution is None: name for name, resolution in h3_resolutions.items()}
    if len(by_ids) > 1:
        template = (
            "{} has a column of location ids, but {} has only coordinates. All usage files must "
            "give locations in one way."
        )
        names, summary = (by_ids[True], by_ids[False]), ("A file of usage", "another")
        raise UserError(summarised(template.format(*names), template.format(*summary)))
