"""The releases that a project has drawn. They cannot be rebuilt, so they lie outside the store."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder, replacing, sync
from whenwhere.privacy.aggregates.release import AggregateRelease
from whenwhere.privacy.core.release import Cost, Kind, Spending, dates_read
from whenwhere.privacy.traces.release import Release
from whenwhere.settings import Period

Stored = TypeVar("Stored", Release, AggregateRelease)


class Entry(BaseModel):
    """Holds what the ledger records of one release."""

    number: int
    kind: Kind = "traces"
    drawn_at: dt.datetime
    first_date: dt.date | None
    last_date: dt.date | None
    cost: Cost
    users: int
    dates_are_invented: bool
    input_fingerprint: str  # not private, and never exported
    # An entry that does not say may have had it chosen, unless it is from before any was.
    is_first_date_chosen: bool = True
    # The `privacy.period` under which somebody, or the schedule after them, asked for it.
    period: Period | None = None

    @property
    def spending(self) -> Spending:
        """Returns what the release adds to the account."""
        is_chosen = self.is_first_date_chosen and self.cost.covers_dates
        dates = dates_read(self.first_date, self.last_date, is_chosen)
        return Spending(self.cost, dates, self.users)


_ENTRIES = TypeAdapter(list[Entry])


@dataclass(frozen=True)
class Ledger:
    """Keeps a project's releases in a folder. `count_path`, in the store, notes how many."""

    folder: Path
    count_path: Path

    def entries(self) -> list[Entry]:
        """Returns the entries in order. Raises if the ledger is damaged or has lost releases."""
        path = self.folder / "ledger.json"
        try:
            entries = _ENTRIES.validate_json(path.read_bytes()) if path.exists() else []
        except ValidationError as error:
            raise UserError(f"{path} is damaged. Restore it from a backup.") from error
        if len(entries) < max(self._noted_count(), self._highest_release()):
            raise UserError(
                f"{path} has lost releases, and with them the account of the privacy budget. "
                f"Restore {self.folder.name} from a backup. If no release was ever handed out, "
                f"delete it and {self.count_path} to start anew."
            )
        return entries

    def latest(self, kind: Kind, dates: DateRange = ALL_DATES) -> int:
        """Returns the number of the latest release of a kind, from 1, or 0 if there is none.

        It looks only at the releases that lie within the `dates`.
        """
        first, last = dates
        return max(
            (
                entry.number
                for entry in self.entries()
                if entry.kind == kind and first <= (entry.first_date or dt.date.min)
                if (entry.last_date or dt.date.max) <= last
            ),
            default=0,
        )

    def release(self, dates: DateRange = ALL_DATES) -> Release:
        """Reads the latest release of traces."""
        return self._read(Release, self.latest("traces", dates), "whenwhere release")

    def aggregates(self, dates: DateRange = ALL_DATES) -> AggregateRelease:
        """Reads the latest release of aggregates."""
        command = "whenwhere release --aggregates"
        return self._read(AggregateRelease, self.latest("aggregates", dates), command)

    def _read(self, model: type[Stored], number: int, command: str) -> Stored:
        """Reads a numbered release. If it is lost, the error names `command` as a remedy."""
        try:
            unsettled = self._unsettled_path(number)
            path = unsettled if unsettled.exists() else self._path(number)
            return model.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise UserError(
                f"{self._path(number)} is missing or damaged. Restore it from a backup, or spend "
                f"more budget with `{command}`."
            ) from error

    def add(
        self,
        release: Release | AggregateRelease,
        input_fingerprint: str,
        period: Period | None = None,
    ) -> None:
        """Stores a release and lists it, which spends its budget for good.

        The caller holds the project's lock. Nothing reads the release until the ledger lists it.
        """
        entries = self.entries()
        entry = Entry(
            number=len(entries) + 1,
            kind="traces" if isinstance(release, Release) else "aggregates",
            drawn_at=dt.datetime.now(dt.UTC),
            first_date=release.terms.first_date,
            last_date=release.terms.last_date,
            cost=release.cost,
            users=release.users,
            dates_are_invented=isinstance(release, Release) and release.cells.dates_are_invented,
            input_fingerprint=input_fingerprint,
            is_first_date_chosen=bool(release.terms.keep_days),
            period=period,
        )
        make_folder(self.folder)
        for path, content in (
            (self._unsettled_path(entry.number), release.model_dump_json().encode()),
            (self.folder / "ledger.json", _ENTRIES.dump_json([*entries, entry], indent=2)),
        ):
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        self.settle()

    def settle(self) -> None:
        """Finishes an `add` that was cut short, and notes the number of releases in the store."""
        count = len(self.entries())
        if self._unsettled_path(count).exists():
            self._unsettled_path(count).replace(self._path(count))
            sync(self.folder)
        if count > self._noted_count():
            with replacing(self.count_path) as temporary:
                temporary.write_text(str(count))

    def _noted_count(self) -> int:
        """Returns the number of releases that the store has noted, or 0."""
        text = self.count_path.read_bytes() if self.count_path.exists() else b""
        return int(text) if text.isdigit() else 0

    def _highest_release(self) -> int:
        """Returns the highest number among the release files in the folder, or 0."""
        stems = (path.stem for path in self.folder.glob("*.json"))
        return max((int(stem) for stem in stems if stem.isdigit()), default=0)

    def _unsettled_path(self, number: int) -> Path:
        """Returns where a release lies until it is listed, so a numbered file proves an entry."""
        return self._path(number).with_suffix(".new")

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:04}.json"
