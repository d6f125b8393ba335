"""The times at which forgotten participants had their devices. They outlast the study's table."""

import datetime as dt
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

import polars as pl

from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import user_keys
from whenwhere.inputs.staging.roster import BOUNDS, EARLIEST, LATEST, Roster, is_within

_ALWAYS = (EARLIEST, LATEST, EARLIEST, LATEST)


class ForgottenPeriod(NamedTuple):
    """Says that a device's readings within `bounds`, a roster's `BOUNDS`, are kept out."""

    person_key: int
    device_key: int
    bounds: tuple[dt.datetime, ...]

    @property
    def key(self) -> int:
        """Returns the period's key among forgotten users' keys: its device's, if it has no ends."""
        return self.device_key if self.bounds == _ALWAYS else int(digest(self.line)[:15], 16)

    @property
    def line(self) -> str:
        """Returns the period as a line of `whenwhere.forgotten`."""
        ends = (end.isoformat() for end in self.bounds)
        return " ".join([str(self.person_key), str(self.device_key), *ends])

    @classmethod
    def from_line(cls, line: str) -> Self:
        """Parses a line of `whenwhere.forgotten`. Raises `ValueError` if it is no period."""
        person, device, start, end, local_start, local_end = line.split()
        bounds = map(dt.datetime.fromisoformat, (start, end, local_start, local_end))
        return cls(int(person), int(device), tuple(bounds))


def periods_to_forget(roster: Roster, user_id: str) -> Iterator[ForgottenPeriod]:
    """Yields the periods of a listed person's devices, less the times when others had them."""
    own = roster.periods.filter(user_id=user_id)
    if own.is_empty():
        return
    # Files under their own id are theirs too, unless the table says otherwise.
    unlisted = {user_id} - set(roster.periods["device_id"])
    for device in sorted({*own["device_id"], *unlisted}):
        person_key, device_key = user_keys(pl.Series([user_id, device]))
        others = roster.periods.filter(pl.col("user_id") != user_id, device_id=device)
        start = local_start = EARLIEST
        last = (LATEST,) * len(BOUNDS)
        for taken, freed, local_taken, local_freed in [*sorted(others[BOUNDS].rows()), last]:
            is_theirs = own.filter(pl.col("start") < taken, pl.col("end") > start, device_id=device)
            if is_theirs.height or device in unlisted:
                bounds = (start, taken, local_start, local_taken)
                yield ForgottenPeriod(person_key, device_key, bounds)
            start, local_start = max(start, freed), max(local_start, local_freed)


def keys_in_sensor_logs(keys: Collection[int], periods: Sequence[ForgottenPeriod]) -> list[int]:
    """Returns the keys to keep out of sensor logs, with periods in place of participants.

    A participant's own id may be another person's device.
    """
    people = {period.person_key for period in periods}
    return sorted(set(keys) - people | {period.key for period in periods})


def periods_in_side_tables(
    periods: Sequence[ForgottenPeriod], roster: Roster | None
) -> list[ForgottenPeriod]:
    """Returns the periods that apply to side tables, where a device's id means its holder.

    A device whose id is also a listed person's own is left out.
    """
    people = set(user_keys(roster.periods["user_id"])) if roster else set()
    return [period for period in periods if period.device_key not in people]


def forgotten_key(
    columns: Collection[str], keys: Collection[int], periods: Sequence[ForgottenPeriod]
) -> pl.Expr:
    """Returns an expression for the one of `keys` that keeps each staged row out, or null.

    The rows need a `user_key`.
    """
    user = pl.col("user_key")
    in_periods = (
        pl.when(user == period.device_key, is_within(*map(pl.lit, period.bounds))).then(period.key)
        for period in periods
        if period.key in keys and period.key != period.device_key and "time" in columns
    )
    return pl.coalesce(pl.when(user.is_in(list(keys))).then(user), *in_periods)


def kept_out(
    roster: Roster, keys: Collection[int], periods: Sequence[ForgottenPeriod]
) -> list[str]:
    """Returns the listed people who have a device at a time when its readings are kept out."""
    listed = roster.periods.with_columns(device_key=user_keys(roster.periods["device_id"]))
    overlaps = (
        (pl.col("device_key") == device_key) & (pl.col("start") < end) & (pl.col("end") > start)
        for _, device_key, (start, end, *_) in periods
    )
    is_kept_out = pl.any_horizontal(pl.col("device_key").is_in(list(keys)), *overlaps)
    return sorted(set(listed.filter(is_kept_out)["user_id"]))
