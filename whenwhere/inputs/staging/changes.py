"""What must be done to bring one role's staged files up to date."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from whenwhere.base.dates import DateRange
from whenwhere.inputs.staging.file_groups import Unread
from whenwhere.inputs.staging.manifest import Manifest, StagedFile
from whenwhere.store.table_files import TableFiles

# What stays with a content when it is read again, under its name or another.
_HISTORY = ("arrival", "rows_in_doubt", "doubted_on", "restored_from")


@dataclass
class Changes:
    """Lists the raw files to read, and by `file_id` the staged ones to remove or update."""

    to_read: list[Unread] = field(default_factory=list)
    to_remove: set[int] = field(default_factory=set)
    # The fields that change in the entries that stay, such as `state`.
    updates: dict[int, dict[str, object]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.to_read or self.to_remove or self.updates)


def work_out_changes(
    present: Sequence[Unread],
    configured: Sequence[StagedFile],
    manifest: Manifest,
    read_again: Collection[int],
    forgotten: Collection[int],
    first_kept_date: dt.date,
    is_log: bool,
) -> Changes:
    """Compares the raw files with the staged ones that the settings name.

    A log keeps its gone files, unless their content is there under another name. A side table is
    its present files, unless it has none.
    """
    changes, dropped = Changes(), manifest.dropped_contents()
    unmatched = {(file.role, file.name, file.content_sha256): file for file in configured}
    latest_first = sorted(configured, key=lambda file: -file.arrival)
    by_content = {_content(file): file for file in latest_first if is_log and not file.is_dropped}
    dates_held: dict[tuple[str, int], DateRange] = {}
    gone = {file.content_key for file in configured} - {
        file.content_key for file in configured if file.state == "present"
    }
    returning = gone & {file.entry.content_key for file in present}
    for file in present:
        entry = file.entry
        known = unmatched.pop((entry.role, entry.name, entry.content_sha256), None)
        if known and _stays(known, entry, read_again, forgotten, first_kept_date):
            wanted = {"state": "present", "unpacked_sha256": entry.unpacked_sha256}
            if update := {key: new for key, new in wanted.items() if getattr(known, key) != new}:
                changes.updates[known.file_id] = {**update}
            entry = known
        else:
            if known:
                changes.to_remove.add(known.file_id)
            copy = by_content.get(_content(entry))
            entry = _with_history(entry, known, copy, dropped, returning)
            changes.to_read.append(file._replace(entry=entry))
        if not entry.is_dropped:
            dates_held[_content(entry)] = entry.dates_read
    names = {(file.entry.role, file.entry.name) for file in present}
    sources = {source for source, _ in names}
    for old in unmatched.values():
        has_moved = _covers(dates_held.get(_content(old)), old.dates_read)
        has_rows = bool(old.contents.shard_hashes or old.set_aside)
        state = "overwritten" if (old.role, old.name) in names else "gone"
        if (has_moved or not has_rows) if is_log else old.role in sources:
            changes.to_remove.add(old.file_id)
        elif old.state == "present":
            changes.updates[old.file_id] = {"state": state, "departure": manifest.commits + 1}
        elif old.state == "gone" != state:
            changes.updates[old.file_id] = {"state": state}
    return changes


def damaged_files(area: TableFiles, manifest: Manifest) -> tuple[set[int], set[int]]:
    """Returns the files of damaged file groups, and those among them that have lost valid rows.

    Rows that are set aside count too, since a drop would bring back only a part of them.
    """
    touched, lost = set(), set()
    for file_group in manifest.file_groups:
        if parts := file_group.damaged_parts(area, verify=False):
            touched |= {file.file_id for file in file_group.files}
            lost |= {
                file.file_id
                for file in file_group.files
                for contents in file.stored.values()
                if not parts.isdisjoint(map(str, contents.shard_hashes))
            }
    return touched, lost


def _content(file: StagedFile) -> tuple[str, int]:
    """Returns a key that is equal for the copies of a file within one source."""
    return file.role, file.content_key


def _covers(outer: DateRange | None, inner: DateRange) -> bool:
    """Returns whether there is an `outer` range of dates, and it contains `inner`."""
    return outer is not None and outer[0] <= inner[0] and inner[1] <= outer[1]


def _stays(
    known: StagedFile,
    wanted: StagedFile,
    read_again: Collection[int],
    forgotten: Collection[int],
    first_kept_date: dt.date,
) -> bool:
    """Returns whether a present file is staged as it should be, and need not be read."""
    needed = max(wanted.dates_read[0], first_kept_date), wanted.dates_read[1]
    return known.is_dropped or (
        known.file_id == wanted.file_id
        and known.file_id not in read_again
        and not known.rows_replaced
        and (not known.rows_skipped or _covers(known.dates_read, needed))
        and all(key in forgotten for key in known.forgotten_keys)
    )


def _with_history(
    entry: StagedFile,
    known: StagedFile | None,
    copy: StagedFile | None,
    dropped: Mapping[int, int],
    returning: set[int],
) -> StagedFile:
    """Returns the entry with what is known of its content, under its own name or as a `copy`.

    `returning` has the keys of the contents that were gone, and are there again.
    """
    if (earlier := known or copy) is None:
        rows = dropped.get(entry.content_key)
        counts = {"is_dropped": True, "rows_read": rows, "rows_skipped": rows}
        return entry.model_copy(update=counts) if rows else entry
    firsts, lasts = zip(earlier.dates_read, entry.dates_read, strict=True)
    # A replaced version that is put back under its name is the newest again, unless its replacer
    # comes back with it, as after a night with an empty folder.
    is_put_back = known and known.rows_replaced and returning.isdisjoint(known.set_aside)
    history = {} if is_put_back else earlier.model_dump(include=set(_HISTORY))
    return entry.model_copy(update={"dates_read": (min(firsts), max(lasts)), **history})
