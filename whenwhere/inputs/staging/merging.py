"""Joins the small segments that nights leave, so that years of them are few files to open."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from whenwhere.inputs.staging.manifest import Form, Segment
from whenwhere.inputs.staging.rows import scan_parts
from whenwhere.inputs.staging.segments import stored_schema
from whenwhere.inputs.staging.writer import REPORTS, SegmentWriter

_MOST_SMALL_SEGMENTS = 32
# A correction copies a whole segment, so a merged one stays modest.
_SMALL_BYTES, _MERGED_BYTES = 2 << 20, 16 << 20


def merge_small(area: Path, segments: Sequence[Segment]) -> list[Segment]:
    """The same files and rows in fewer segments. The old ones stay on disk until the commit."""
    merged: dict[str, list[Segment]] = {}
    for group in _groups(area, segments):
        merged |= {segment.name: [] for segment in group}
        merged[group[0].name] = [_merged(area, group)]
    return [kept for segment in segments for kept in merged.get(segment.name, [segment])]


def _groups(area: Path, segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """A damaged segment is left as it is, since its copy would pass for whole."""
    small: dict[tuple[Form, str, bool], list[Segment]] = defaultdict(list)
    for segment in segments:
        if sum(segment.part_bytes.values()) < _SMALL_BYTES and not segment.damaged_parts(area):
            has_cells = any(file.h3_resolution is not None for file in segment.files)
            small[segment.form, segment.files[0].shape, has_cells].append(segment)
    for alike in small.values():
        if len(alike) > _MOST_SMALL_SEGMENTS:
            groups: dict[int, list[Segment]] = defaultdict(list)
            total_bytes = 0
            for segment in alike:
                groups[total_bytes // _MERGED_BYTES].append(segment)
                total_bytes += sum(segment.part_bytes.values())
            yield from (group for group in groups.values() if len(group) > 1)


def _merged(area: Path, group: Sequence[Segment]) -> Segment:
    files = [file for segment in group for file in segment.files]
    with SegmentWriter(area / uuid.uuid4().hex, group[0].form) as writer:
        for name in sorted({name for segment in group for name in segment.part_bytes}):
            paths = [path for segment in group if (path := segment.part(area, name))]
            schema = REPORTS[name] if name in REPORTS else stored_schema(files[0].shape)
            writer.add_part(name, scan_parts(paths, schema).collect())
        return writer.finish([]).model_copy(update={"files": files})
