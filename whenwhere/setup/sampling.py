"""What the rows of a group of files say of their dates and their whereabouts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.containers import tables
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.parsing import dates
from whenwhere.inputs.parsing.cleaning import IS_KEPT, clean_batches
from whenwhere.inputs.parsing.joined_columns import CLOCK_FORMATS
from whenwhere.inputs.reading import InputFile, SamplePlan, about_file, is_broken
from whenwhere.settings import FORMATS_WITHOUT_POSITIONS
from whenwhere.setup.columns import positions
from whenwhere.setup.groups import Group
from whenwhere.usage.totals import period_minutes

_FILES_SAMPLED = 30
_ROWS_OF_TOTALS = 2_000_000
_POSITIONS = pl.Schema(dict.fromkeys(shapes.POSITION, pl.Float64()))


def sample_positions(groups: Sequence[Group], encoding: str) -> pl.DataFrame:
    """Returns a sample of `latitude` and `longitude` from every group that has positions."""
    parts = [part for group in groups for part in _positions_of_group(group, encoding)]
    return pl.concat([pl.DataFrame(schema=_POSITIONS), *parts])


def _positions_of_group(group: Group, encoding: str) -> Iterator[pl.DataFrame]:
    if group.format == "table" and group.columns.keys() >= set(shapes.POSITION):
        yield positions(group.sample, group.columns)
    elif group.kind == "sensors" and group.format not in ("table", *FORMATS_WITHOUT_POSITIONS):
        layout = Layout(encoding=encoding)
        plan = SamplePlan(shapes.SENSOR_LOG, group.format, layout, constants={"user_id": "any"})
        for path in group.files[:: len(group.files) // _FILES_SAMPLED + 1]:
            with _unless_broken(path):
                for batch in itertools.islice(clean_batches(path, plan), 1):
                    yield batch.filter(IS_KEPT).select(shapes.POSITION).drop_nulls()


@contextmanager
def _unless_broken(name: str | Path) -> Iterator[None]:
    """Ignores the error of a broken file, which a sample can do without and a run will name."""
    try:
        with about_file(name):
            yield
    except UserError as error:
        if not is_broken(error):
            raise


def sample_period_minutes(files: Sequence[InputFile]) -> int | None:
    """Returns how often locations report, from the first files of a log of totals."""
    parts = []
    for file in files[:_FILES_SAMPLED]:
        with _unless_broken(file.name):
            for batch in clean_batches(file.path, file.plan):
                parts.append(batch.filter(IS_KEPT).select("location_id", "local_time"))
                if sum(map(len, parts)) > _ROWS_OF_TOTALS:
                    return period_minutes(pl.concat(parts).lazy())
    return period_minutes(pl.concat(parts).lazy()) if parts else None


def propose_time_format(group: Group, encoding: str) -> str | None:
    """Returns a format for 3/4/2012 or a clock such as 0805, so later files are read alike."""
    column = group.columns["time"]
    example: str = group.sample[column].drop_nulls()[0]
    column = (group.parts.get(column) or [column])[0]
    bare_clock = group.clock_digits and f" {CLOCK_FORMATS[group.clock_digits]}"
    date = dates.YEAR_LAST.match(example)
    if not date or date[2] == ".":
        # Only the clock needs it. A date that is spelled otherwise is still understood.
        return (
            ("%Y%m%d" if example[:8].isdigit() else "%Y-%m-%d") + bare_clock if bare_clock else None
        )

    def times() -> Iterator[pl.Series]:
        for path in group.files:
            with _unless_broken(path):
                layout = tables.find_layout(path, group.sample.columns, encoding)
                fields = {"time": [name.strip() for name in layout.header].index(column)}
                yield from (batch["time"] for batch in tables.read_batches(path, layout, fields))

    try:
        day_is_first = dates.settle_order(times())
    except UserError as error:
        raise UserError(str(error).replace("Set time_format", "Give --time-format")) from error
    fields = ("%d", "%m") if day_is_first else ("%m", "%d")
    clock = bare_clock or example[date.end() :]
    is_twelve_hour = re.search(r"(?i)[ap]m", clock)
    directives = {
        r"(?i)[ap]m": "%p",
        r"[+-]\d\d:?\d\d$": "%z",
        r"\d\d?:\d\d": "%I:%M" if is_twelve_hour else "%H:%M",
        r":\d\d": ":%S",
        r"\.\d+": ".%f",
    }
    for pattern, directive in directives.items():
        clock = re.sub(pattern, directive, clock, count=1)
    # A zone's name in a format would be matched and then ignored.
    if re.search(r"(?<!%)[A-SU-Za-z]", clock):
        return None
    return date[2].join([*fields, "%Y" if len(date[4]) == 4 else "%y"]) + clock
