"""One simulation, made and written a batch of people at a time."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pyarrow.parquet import ParquetWriter
from tqdm import tqdm

from whenwhere.simulator import side_tables, truth
from whenwhere.simulator.apps import AppStore
from whenwhere.simulator.city import City
from whenwhere.simulator.diary import PERIOD_DAYS, draw_diaries
from whenwhere.simulator.draws import random_stream
from whenwhere.simulator.gaps import draw_gaps
from whenwhere.simulator.people import People, draw_people
from whenwhere.simulator.phone_use import Phones, draw_requests
from whenwhere.simulator.sensors import Sensors
from whenwhere.simulator.usage_log import draw_usage_log

# These bound both the memory in use and the size of a file.
PERSON_DAYS_PER_BATCH = 7_000
PERSON_DAYS_PER_SENSOR_FILE = 1_400


class Simulation:
    """Writes `inputs/` and `truth/` into a folder, for the named `logs`, and counts their rows."""

    def __init__(self, folder: Path, users: int, days: int, seed: int, logs: Sequence[str]) -> None:
        self._inputs, self._truth = folder / "inputs", folder / "truth"
        self._users, self._days, self._seed = users, days, seed
        self._logs = logs
        self._period_days = min(days, PERIOD_DAYS)
        self._city = City(users, random_stream(seed, "city"))
        self._store = AppStore(users, random_stream(seed, "apps"))
        self.rows = {"usage": 0, "lifelog": 0}

    def run(self) -> None:
        """Writes every file, and holds only one batch's period in memory at a time."""
        _write(truth.towers(self._city), self._truth / "towers.parquet")
        _write(side_tables.apps(self._store), self._inputs / "apps.csv")
        if "usage" in self._logs:
            _write(side_tables.towers(self._city), self._inputs / "towers.csv")
            _write(side_tables.pois(self._city), self._inputs / "pois.csv")

        population_path = self._truth / "people.parquet"
        schema = truth.population(self._draw_people(range(1))).to_arrow().schema
        person_days = self._users * self._days
        with (
            ParquetWriter(population_path, schema) as population,
            tqdm(total=person_days, unit=" person-days", disable=None, leave=False) as bar,
        ):
            for numbers in _split(self._users, PERSON_DAYS_PER_BATCH // self._period_days):
                people = self._draw_people(numbers)
                population.write_table(truth.population(people).to_arrow())
                if "lifelog" in self._logs and numbers.start == 0:
                    _write(side_tables.labels(people), self._inputs / "labels.csv")
                random = random_stream(self._seed, "diaries", numbers.start)
                diaries = draw_diaries(people, self._days, self._city, random)
                for days, diary in zip(_split(self._days, PERIOD_DAYS), diaries, strict=True):
                    phones = Phones(people, diary, draw_gaps(people, diary, random))
                    self._write_period(phones, numbers.start, days.start)
                    bar.update(len(people) * len(days))

    def _draw_people(self, numbers: range) -> People:
        random = random_stream(self._seed, "people", numbers.start)
        return draw_people(numbers, self._city, self._store, random)

    def _write_period(self, phones: Phones, first_person: int, first_day: int) -> None:
        """Writes the truth and the logs of one batch of people over one period."""

        def file_stem(person: int) -> str:
            return f"{phones.people.user_ids[person]}_day{first_day + 1:04}"

        _write(truth.events(phones), self._truth / "diary" / f"{file_stem(0)}.parquet")
        _write(truth.gaps(phones), self._truth / "gaps" / f"{file_stem(0)}.parquet")
        requests = draw_requests(phones, random_stream(self._seed, "use", first_person, first_day))
        if "usage" in self._logs:
            random = random_stream(self._seed, "network", first_person, first_day)
            log = draw_usage_log(phones, requests, self._city, self._store, random)
            _write(log, self._inputs / "usage" / f"{file_stem(0)}.csv")
            self.rows["usage"] += len(log)
        if "lifelog" in self._logs:
            random = random_stream(self._seed, "sensors", first_person, first_day)
            people_per_file = PERSON_DAYS_PER_SENSOR_FILE // self._period_days
            for persons in _split(len(phones.people), people_per_file):
                sensors = Sensors(phones, persons, random)
                for sensor, readings in sensors.read(requests, self._city, self._store):
                    _write(readings, self._inputs / sensor / f"{file_stem(persons.start)}.csv")
                    self.rows["lifelog"] += len(readings)


def _split(count: int, size: int) -> list[range]:
    """Splits the numbers below `count` into consecutive ranges of up to `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _write(table: pl.DataFrame, path: Path) -> None:
    """Writes a table as Parquet or CSV, by the path's suffix, and makes its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        table.write_parquet(path)
    else:
        table.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
