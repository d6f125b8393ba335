"""What a logging app on each phone records, under that app's own column names."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from whenwhere.base.arrays import Flags, Ints, expand_runs
from whenwhere.simulator.apps import AppStore
from whenwhere.simulator.city import City, in_degrees
from whenwhere.simulator.clock import MINUTE_S, unix_s
from whenwhere.simulator.draws import draw_skewed
from whenwhere.simulator.people import Activity
from whenwhere.simulator.phone_use import Phones, Requests
from whenwhere.simulator.wifi import draw_scans

INTERVALS_S = {"location": 150, "wifi": 360, "cell": 900, "activity": 300}
EXCHANGES_PER_DAY = {"call": 4.0, "sms": 7.0}
DIRECTIONS = pl.Series(["incoming", "outgoing"])
MOTIONS = pl.Series(["still", "walking", "running", "in_vehicle"])
STILL, WALKING, RUNNING, IN_VEHICLE = range(len(MOTIONS))
CONTACTS_PER_PERSON = 30


@dataclass(frozen=True)
class Sensors:
    """Draws the sensor readings of some of a batch's phones."""

    phones: Phones
    persons: range
    random: Generator

    def read(
        self, requests: Requests, city: City, store: AppStore
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yields each sensor's name and its readings."""
        yield "location", self._draw_locations()
        yield "wifi", self._draw_wifi_scans()
        yield "cell", self._draw_cells(city)
        yield "app", self._app_openings(requests, store)
        yield "call", self._draw_calls()
        yield "sms", self._draw_exchanges(*self._draw_pickups("sms"))
        yield "activity", self._draw_motions()

    def _draw_locations(self) -> pl.DataFrame:
        person, time_s = self._draw_ticks("location")
        diary = self.phones.diary
        is_outdoors = diary.activity_at(person, time_s) >= Activity.WALK
        accuracy_m = np.where(is_outdoors, 8, 16) * self.random.lognormal(0, 0.55, len(person))
        # A phone's accuracy is the radius that holds 68% of its fixes: 1.5 standard deviations.
        error_m = self.random.normal(0, accuracy_m[:, None] / 1.5, (len(person), 2))
        fixes = in_degrees(diary.position_at_m(person, time_s) + error_m)
        return self._readings(person, time_s, **fixes, accuracy=pl.Series(accuracy_m.round(1)))

    def _draw_wifi_scans(self) -> pl.DataFrame:
        person, time_s = self._draw_ticks("wifi")
        scan, bssid, rssi = draw_scans(self.phones.diary.position_at_m(person, time_s), self.random)
        return self._readings(person[scan], time_s[scan], bssid=bssid, level=pl.Series(rssi))

    def _draw_cells(self, city: City) -> pl.DataFrame:
        person, time_s = self._draw_ticks("cell")
        position_m = self.phones.diary.position_at_m(person, time_s)
        tower = city.draw_serving_towers(position_m, self.random)
        return self._readings(
            person, time_s, tower=city.tower_ids.gather(tower), **in_degrees(city.towers_m[tower])
        )

    def _app_openings(self, requests: Requests, store: AppStore) -> pl.DataFrame:
        """Returns a reading for each request that opens an app."""
        seen = requests.opens_app & self._has_sensor("app")[requests.person]
        apps = store.names.gather(requests.app[seen])
        return self._readings(requests.person[seen], requests.time_s[seen], app=apps)

    def _draw_calls(self) -> pl.DataFrame:
        person, start_s = self._draw_pickups("call")
        end_s = start_s + 1 + draw_skewed(1.5 * MINUTE_S, 1, len(person), self.random).astype(int)
        gaps = self.phones.gaps
        is_unbroken = gaps.started_by(person, start_s) == gaps.started_by(person, end_s)
        calls = self._draw_exchanges(person, start_s).with_columns(ended=pl.Series(unix_s(end_s)))
        return calls.filter(is_unbroken & self.phones.are_recording(person, end_s))

    def _draw_motions(self) -> pl.DataFrame:
        """Draws what each phone recognises its owner doing, such as walking, with some mistakes."""
        person, time_s = self._draw_ticks("activity")
        activity = self.phones.diary.activity_at(person, time_s)
        luck = self.random.random(len(person))
        is_strolling = np.isin(activity, [Activity.SHOPPING, Activity.PARK]) & (luck < 0.4)
        motion = np.select(
            [
                (activity == Activity.VEHICLE) & (luck < 0.92),
                (activity == Activity.GYM) & (luck < 0.6),
                (activity == Activity.WALK) | is_strolling | (luck < 0.02),
            ],
            [IN_VEHICLE, RUNNING, WALKING],
            default=STILL,
        )
        return self._readings(person, time_s, activity=MOTIONS.gather(motion))

    def _has_sensor(self, sensor: str) -> Flags:
        """Marks the people of the batch who are among `persons` and have the sensor."""
        has_sensor = self.phones.people.has_sensor[sensor]
        return has_sensor & np.isin(np.arange(len(has_sensor)), self.persons)

    def _draw_ticks(self, sensor: str) -> tuple[Ints, Ints]:
        """Draws the persons and times of a sensor read at intervals, give or take a tenth."""
        interval_s = INTERVALS_S[sensor]
        diary = self.phones.diary
        first_s = diary.from_s + self.random.integers(interval_s, size=len(diary.from_s))
        counts = self._has_sensor(sensor) * ((diary.until_s - first_s) // interval_s + 1)
        person, tick = expand_runs(np.zeros_like(counts), counts)
        delay_s = self.random.integers(interval_s // 5, size=len(person))
        time_s = first_s[person] + tick * interval_s + delay_s
        recorded = self.phones.are_recording(person, time_s)
        return person[recorded], time_s[recorded]

    def _draw_pickups(self, sensor: str) -> tuple[Ints, Ints]:
        """Draws the persons and times of calls or of messages."""
        per_day = np.where(self._has_sensor(sensor), EXCHANGES_PER_DAY[sensor], 0)
        return self.phones.draw_pickups(per_day, self.random)

    def _draw_exchanges(self, person: Ints, time_s: Ints) -> pl.DataFrame:
        """Draws the contact and direction of calls or messages, mostly with a few close people."""
        closeness = np.minimum(self.random.geometric(0.3, len(person)), CONTACTS_PER_PERSON)
        return self._readings(
            person,
            time_s,
            contact="contact_" + pl.Series(closeness).cast(pl.String).str.zfill(2),
            type=DIRECTIONS.gather(self.random.integers(2, size=len(person))),
        )

    def _readings(self, person: Ints, time_s: Ints, **columns: pl.Series) -> pl.DataFrame:
        """Returns the columns as rows of a sensor's file, after `participant` and `timestamp`."""
        participant = self.phones.people.user_ids.gather(person)
        return pl.DataFrame({"participant": participant, "timestamp": unix_s(time_s), **columns})
