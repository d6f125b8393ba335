"""Any history of nights leaves the rows that a plain model of its senders' intentions gives.

The model knows why each file was sent. The product sees only the files.
"""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.whenwhere.inputs.replacement.nights import Nights, as_app, moved, uses


class NothingFitsError(Exception):
    """The step cannot be taken now."""


@dataclass(eq=False)
class Version:
    name: str
    rows: list
    is_present: bool = True
    is_dropped: bool = False


class History:
    """Two feeds have the same users. What they send of a day is a list of versions of it."""

    def __init__(self, folder, seed):
        self.night, self.random = Nights(folder), random.Random(seed)
        self.sent, self.held_up, self.days = [], [], Counter()
        self.numbers, self.steps = iter(range(1000)), []
        self.busy = []

    def expected(self):
        standing = ([v for v in versions if not v.is_dropped][-1:] for versions in self.sent)
        return Counter(row for last in standing for version in last for row in version.rows)

    def pick(self, fits):
        """One version that fits, with its list. A night changes each list once."""
        free = (versions for versions in self.sent if not any(versions is b for b in self.busy))
        found = [(versions, v) for versions in free for v in versions if fits(versions, v)]
        if not found:
            raise NothingFitsError
        versions, version = self.random.choice(found)
        self.busy.append(versions)
        return versions, version

    def write(self, name, rows):
        overwritten = [(own, v) for own in self.sent for v in own if v.name == name]
        if any(own is busy and v.is_present for own, v in overwritten for busy in self.busy):
            raise NothingFitsError
        for _, version in overwritten:
            version.is_present = False
        self.night.write(name, rows)
        return Version(name, rows)

    def add(self, name, rows):
        self.sent.append([self.write(name, rows)])
        self.busy.append(self.sent[-1])

    def remove(self, version):
        if version.is_present:
            self.night.path(version.name).unlink()
        version.is_present = False

    def deliver(self):
        feed = self.random.randrange(2)
        day, number = self.days[feed], next(self.numbers)
        rows = uses(day, "abc", f"feed{feed}", every_s=2400, at_s=500 * feed)
        late = self.random.sample(rows, self.random.randrange(25))
        partition = f"{feed}/dt=2024-01-{day + 1:02}/{number}.csv"
        name = self.random.choice([f"{number}.csv", f"latest{feed}.csv", partition])
        self.add(name, [row for row in rows if row not in late])
        self.days[feed] += 1
        self.held_up += late

    def send_late_rows(self):
        if not self.held_up:
            raise NothingFitsError
        self.add(self.random.choice(["held.csv", f"held{next(self.numbers)}.csv"]), self.held_up)
        self.held_up = []

    def correct(self):
        """Changes the apps and takes out two rows or, in a partition, moves the clock."""
        versions, old = self.pick(
            lambda own, v: v is own[-1] and not v.is_dropped and not v.name.startswith("held")
        )
        number = next(self.numbers)
        rows = as_app(old.rows, f"fixed{number}")
        del rows[40:42]
        name = f"{number}.csv"
        if "dt=" in old.name:
            name, rows = f"{old.name.rpartition('/')[0]}/{name}", moved(rows, 7)
        keeps_name = old.is_present and self.random.random() < 0.5
        self.remove(old)
        versions.append(self.write(old.name if keeps_name else name, rows))

    def rotate(self):
        self.remove(self.pick(lambda _, v: v.is_present)[1])

    def compress(self):
        _, version = self.pick(lambda _, v: v.is_present and not v.name.endswith(".gz"))
        self.remove(version)
        name = version.name.replace(".csv", f".{next(self.numbers)}.csv.gz")
        version.name, version.is_present = self.write(name, version.rows).name, True

    def put_back(self):
        """Restores a raw file from an archive, whether or not it was dropped."""
        _, version = self.pick(
            lambda own, v: not v.is_present and self.is_named(v) and (v is own[-1] or v.is_dropped)
        )
        version.is_present = self.write(version.name, version.rows).is_present

    def is_named(self, version):
        return sum(v.name == version.name for own in self.sent for v in own) == 1

    def drop(self):
        self.check()
        _, version = self.pick(lambda _, v: not v.is_dropped and (v.is_present or self.is_named(v)))
        version.is_dropped = True
        self.check(self.night.ask("drop", version.name))

    def restore(self):
        self.check()
        _, version = self.pick(lambda own, v: v is own[-1] and v.is_dropped and v.is_present)
        version.is_dropped = False
        self.check(self.night.ask("restore", version.name))

    def wait_a_month(self):
        self.check()
        self.night.wait(31)
        for versions in self.sent:
            last = [v for v in versions if not v.is_dropped][-1:]
            versions[:] = [v for v in versions if v.is_dropped or v in last]
        self.check()

    def change_shards(self):
        self.night.set(shards=self.random.randint(1, 3))

    def check(self, rows=None):
        if self.busy or rows is not None or self.steps[-1:] == ["wait_a_month"]:
            assert (self.night() if rows is None else rows) == self.expected(), self.steps
        self.busy = []


WEIGHTS = {
    "deliver": 3,
    "send_late_rows": 2,
    "correct": 5,
    "rotate": 3,
    "compress": 2,
    "put_back": 1,
    "drop": 3,
    "restore": 1,
    "wait_a_month": 0.5,
    "change_shards": 0.5,
    "check": 6,
}


@pytest.mark.parametrize("seed", range(6))
def test_any_history(tmp_path, seed):
    history = History(tmp_path, seed)
    history.deliver()
    history.check()
    for step in history.random.choices([*WEIGHTS], [*WEIGHTS.values()], k=30):
        history.steps.append(step)
        try:
            getattr(history, step)()
        except NothingFitsError:
            history.steps.pop()
    history.check()
