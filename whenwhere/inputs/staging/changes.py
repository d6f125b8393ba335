"""What must be done to bring one role's staged files up to date."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from whenwhere.inputs.staging.manifest import Manifest, StagedFile
from whenwhere.inputs.staging.segments import Unread


@dataclass
class Changes:
    """Staged files are given by their `file_id`."""

    to_read: list[Unread] = field(default_factory=list)
    # Of those, the ones whose content is new, and which may therefore correct older rows.
    new: set[int] = field(default_factory=set)
    to_remove: set[int] = field(default_factory=set)
    states: dict[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.to_read or self.to_remove or self.states)


def work_out_changes(
    present: Sequence[Unread],
    claimed: Sequence[StagedFile],
    damaged: Collection[int],
    forgotten: Collection[int],
    first_kept_date: dt.date,
    is_log: bool,
) -> Changes:
    """A log keeps its gone files. A side table is its present files, unless it has none."""
    changes = Changes()
    unmatched = {(file.role, file.name, file.content_sha256): file for file in claimed}
    # A dropped file stays dropped when it is rotated to another name.
    dropped = {file.content_sha256: file.rows_read for file in claimed if file.is_dropped}
    states = {}
    for file in present:
        entry = file.entry
        known = unmatched.pop((entry.role, entry.name, entry.content_sha256), None)
        needed = max(entry.dates_read[0], first_kept_date), entry.dates_read[1]
        wanted = entry.model_copy(update={"dates_read": needed})
        if known and (known.is_dropped or _is_as_wanted(known, wanted, damaged, forgotten)):
            states[known.file_id] = "present"
            continue
        if known:
            changes.to_remove.add(known.file_id)
            firsts, lasts = zip(known.dates_read, entry.dates_read, strict=True)
            entry = entry.model_copy(update={"dates_read": (min(firsts), max(lasts))})
            entry.arrival = entry.arrival if known.rows_replaced else known.arrival
        if rows := dropped.get(entry.content_sha256):
            counts = {"is_dropped": True, "rows_read": rows, "rows_skipped": rows}
            entry = entry.model_copy(update=counts)
        elif not known or known.rows_replaced:
            changes.new.add(entry.file_id)
        changes.to_read.append(file._replace(entry=entry))
    names = {(file.entry.role, file.entry.name) for file in present}
    for old in claimed:
        if old.file_id in states or old.file_id in changes.to_remove:
            continue
        has_nothing_to_keep = not old.contents.shard_hashes if is_log else bool(present)
        if has_nothing_to_keep:
            changes.to_remove.add(old.file_id)
        elif old.state != "overwritten":
            states[old.file_id] = "overwritten" if (old.role, old.name) in names else "gone"
    changes.states = {
        old.file_id: states[old.file_id]
        for old in claimed
        if states.get(old.file_id, old.state) != old.state
    }
    return changes


def damaged_files(area: Path, manifest: Manifest) -> tuple[set[int], set[int]]:
    """The files of damaged segments, and those among them that have lost valid rows."""
    touched, lost = set(), set()
    for segment in manifest.segments:
        if parts := segment.damaged_parts(area):
            touched |= {file.file_id for file in segment.files}
            lost |= {
                file.file_id
                for file in segment.files
                if not parts.isdisjoint(map(str, file.contents.shard_hashes))
            }
    return touched, lost


def _is_as_wanted(
    known: StagedFile, wanted: StagedFile, damaged: Collection[int], forgotten: Collection[int]
) -> bool:
    (first, last), (wanted_first, wanted_last) = known.dates_read, wanted.dates_read
    return (
        known.file_id == wanted.file_id
        and known.file_id not in damaged
        and not known.rows_replaced
        and (not known.rows_skipped or (first <= wanted_first and wanted_last <= last))
        and all(key in forgotten for key in known.forgotten_keys)
    )
