"""Which of a person's devices they had with them.

A device does not move by itself. So the person's course through their devices is the one that
explains most movement, where each change of device has a cost, and a high one between two places.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.base.kernels import allocation_free
from whenwhere.geography import geo
from whenwhere.lifelog.actions.zones import BEFORE_ALL
from whenwhere.lifelog.events.dwells import (
    Dwells,
    Signature,
    empty_signature,
    find_dwells,
)
from whenwhere.lifelog.events.fixes import chord_m
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.observations import Observations, ObservationsByUser
from whenwhere.lifelog.events.readings import IS_GIVEN, SENSOR
from whenwhere.tables.internal import DEVICE_SLOTS
from whenwhere.tables.schema import INSTANT

_LOCATING = SENSOR.is_in(["location", "wifi", "cell", "place"]) & ~IS_GIVEN
_MAX_DEVICES = 100  # a column with more values for one person names something else
_SLOT_US = 5 * MINUTE_US
_HOUR_SLOTS, _DAY_SLOTS = 12, 24 * 12
_SHORTEST_STAY_US, _LONGEST_SILENCE_US = 5 * MINUTE_US, _DAY_SLOTS * _SLOT_US
_TOGETHER_M = 150.0
# A slot's movement is from 0 to 1. A jump and its way back do not pay for two changes of device.
_FULL_MOVE_M, _UNMEASURED_MOVE, _SWITCHING_ON = 500.0, 0.5, 0.01
_CHANGE_COST, _DISTANT_CHANGE_COST = 1.1, 6.0
_NEVER = 2**62
_KEY = ("user_id", "device")


def with_carried(readings: pl.LazyFrame, changes: pl.DataFrame | None = None) -> pl.LazyFrame:
    """Adds `is_carried`: whether the person had that device with them. A sole device counts.

    Readings that are only a part of a log need the `device_changes` of all of it.
    """
    if changes is None:
        changes = device_changes(list_device_slots(readings, min_devices=2))
    if changes.is_empty():
        return readings.with_columns(is_carried=True)
    is_carried = (
        _with_named_devices(readings)
        .select(*_KEY, "time")
        .with_row_index("row")
        .collect()
        .sort("time")
        .join_asof(changes.sort("time"), on="time", by=_KEY, check_sortedness=False)
        .sort("row")
        .select(pl.col("is_carried").fill_null(True))
    )
    return pl.concat([readings, is_carried.lazy()], how="horizontal")


def list_device_slots(readings: pl.LazyFrame, min_devices: int = 1) -> pl.DataFrame:
    """Returns the table `device_slots`, for the people who have at least so many devices."""
    empty = DEVICE_SLOTS.schema.to_frame()
    is_marked = "names_devices" in readings.collect_schema()
    if not (is_marked or readings.select(pl.col("device").count()).collect().item()):
        return empty
    named = _with_named_devices(readings).filter(_LOCATING, pl.col("device").is_not_null())
    days = (
        named.group_by(*_KEY, pl.col("time").dt.truncate("1d"))
        .agg(readings=pl.len().cast(pl.Int64))
        .filter(pl.col("device").n_unique().over("user_id").is_between(min_devices, _MAX_DEVICES))
        .collect()
    )
    if days.is_empty():
        return empty
    # The detector takes each device for a user.
    devices = days.select(_KEY).unique().sort(_KEY)
    devices = devices.with_columns(user=pl.int_range(pl.len(), dtype=pl.Int32))
    numbered = named.join(devices.lazy(), on=_KEY, maintain_order="left")
    observations = ObservationsByUser(numbered.with_columns(time_us=pl.col("time").dt.epoch("us")))
    signature = empty_signature(len(observations.names))
    slots = (
        _slots(observations[number], signature).select(
            *(*geo.AXES, "movement", (pl.col("slot") * _SLOT_US).cast(INSTANT).alias("time")),
            user_id=pl.lit(user_id),
            device=pl.lit(device),
        )
        for user_id, device, number in devices.iter_rows()
    )
    rows = pl.concat([empty, days, *slots], how="diagonal_relaxed")
    return rows.with_columns(local_date=pl.col("time").dt.date())


def device_changes(device_slots: pl.DataFrame) -> pl.DataFrame:
    """Returns from which `time` each `device` of a person with several `is_carried`, or is not."""
    devices = (
        device_slots.group_by(_KEY)
        .agg(pl.col("readings").sum())
        .filter(pl.len().over("user_id").is_between(2, _MAX_DEVICES))
        .sort("user_id", "readings", "device", descending=[False, True, False])
        .select(_KEY)
    )
    slots = (
        device_slots.drop_nulls("movement")
        .join(devices, on=_KEY, how="semi")
        .select(*_KEY, *geo.AXES, "movement", slot=pl.col("time").dt.epoch("us") // _SLOT_US)
        .sort("slot")
    )
    by_device = slots.partition_by(_KEY, as_dict=True)
    changes = [devices.with_columns(time=BEFORE_ALL, is_carried=False)]
    for own in devices.partition_by("user_id"):
        chosen = _choose_devices([by_device.get(key, slots.clear()) for key in own.iter_rows()])
        turns = chosen.filter(pl.col("device").diff().ne_missing(0)).select(
            time=(pl.col("slot") * _SLOT_US).cast(INSTANT), chosen="device"
        )
        both = own.with_row_index("number").join(turns, how="cross")
        changes.append(both.select(*_KEY, "time", is_carried=pl.col("number") == pl.col("chosen")))
    return pl.concat(changes)


def list_sensor_days(readings: pl.LazyFrame) -> pl.DataFrame:
    """Returns the table `sensor_days`: whether each user's sensor `names_devices` on each date."""
    days = readings.group_by("user_id", "sensor", local_date=pl.col("time").dt.date())
    return days.agg(names_devices=pl.col("device").count() > 0).collect()


def naming_sensors(sensor_days: pl.DataFrame) -> pl.DataFrame:
    """Returns each user's sensors that name a device on any date."""
    return sensor_days.filter("names_devices").select("user_id", "sensor", "names_devices").unique()


def with_names_devices(readings: pl.LazyFrame, sensor_days: pl.DataFrame) -> pl.LazyFrame:
    """Marks in a part of a log the readings whose sensor `names_devices` anywhere in the log."""
    if (naming := naming_sensors(sensor_days)).is_empty():
        return readings
    return readings.join(naming.lazy(), on=("user_id", "sensor"), how="left", maintain_order="left")


def _with_named_devices(readings: pl.LazyFrame) -> pl.LazyFrame:
    """Makes readings that name no device one of their own, if others of their sensor name one."""
    names_devices = pl.col("device").count().over("user_id", "sensor") > 0
    if "names_devices" in readings.collect_schema():
        names_devices = pl.col("names_devices")
    return readings.with_columns(
        device=pl.when(names_devices & ~IS_GIVEN).then(pl.col("device").fill_null(""))
    )


def _slots(seen: Observations, signature: Signature) -> pl.DataFrame:
    """Returns each `slot` in which a device reports, its `geo.AXES`, and its onward `movement`."""
    dwells = find_dwells(seen, signature, _SHORTEST_STAY_US, _LONGEST_SILENCE_US)
    dwell = np.searchsorted(dwells.first, np.arange(len(seen.time_us)), side="right") - 1
    transmitter = np.full(len(dwell), -1)
    transmitter[seen.transmitters > 0] = seen.transmitter[
        seen.first_transmitter[seen.transmitters > 0]
    ]
    rows = pl.DataFrame(
        {
            "slot": seen.time_us // _SLOT_US,
            "transmitter": transmitter,
            "movement": _movement(seen, dwells),
            **geo.as_columns(dwells.centre_m[dwell]),
        },
        nan_to_null=True,
    )
    axes, movement = pl.col(geo.AXES), pl.col("movement")
    # An idle device's position can flip between the same few spots, so each counts once a day.
    spot = pl.struct(
        (axes / _TOGETHER_M).round(),
        pl.when(pl.col("x_m").is_null()).then("transmitter"),
        day=pl.col("slot") // _DAY_SLOTS,
        has_moved=movement > 0,
    )
    onward = (movement * spot.is_first_distinct()).shift(-1, fill_value=0)
    return (
        rows.group_by("slot", maintain_order=True)
        .agg(axes.last(), pl.col("transmitter").last(), movement.sum().clip(0, 1))
        .select("slot", axes, onward + _SWITCHING_ON * (pl.int_range(pl.len()) == 0))
    )


def _movement(seen: Observations, dwells: Dwells) -> Floats:
    """Scores the way to each dwell, at its first observation, by length or, if less, by time."""
    time_us, left = seen.time_us, np.where(dwells.is_stay, dwells.last, dwells.first)
    way_slots = (time_us[dwells.first[1:]] - time_us[left[:-1]]) / _SLOT_US
    step = np.linalg.norm(np.diff(dwells.centre_m, axis=0), axis=1) / _FULL_MOVE_M
    step = np.where(np.isnan(step), _UNMEASURED_MOVE * (way_slots <= _DAY_SLOTS), step)
    movement = np.zeros(len(time_us))
    movement[dwells.first[1:]] = np.minimum(step, way_slots)
    return movement


def _choose_devices(slots_by_device: list[pl.DataFrame]) -> pl.DataFrame:
    """Returns one person's slots, each with the one `device` whose readings count in it."""
    rows = pl.concat(
        slots.with_columns(device=device, next_slot=pl.col("slot").shift(-1, fill_value=_NEVER))
        for device, slots in enumerate(slots_by_device)
    ).sort("slot", "device")
    slot, device, next_slot, movement = arrays(rows, "slot", "device", "next_slot", "movement")
    point_m = geo.axes_of(rows)
    is_kept = _best_path(slot, device, next_slot, point_m, movement, len(slots_by_device))
    for other in range(len(slots_by_device)):
        own = np.flatnonzero((device == other) & ~is_kept)
        is_kept[own] = _fills_silence(slot[own], point_m[own], slot[is_kept], point_m[is_kept])
    return rows.filter(is_kept).unique("slot", keep="last", maintain_order=True)


def _best_path(
    slot: Ints, device: Ints, next_slot: Ints, point_m: Floats, movement: Floats, devices: int
) -> Flags:
    """Marks the rows on the path through the devices with most movement less costs (Viterbi)."""
    # It starts and ends with the device that moves most, or else pays for a change.
    usual = np.argmax(np.bincount(device, movement))
    unusual_cost = _CHANGE_COST * (np.arange(devices) != usual)
    score, latest = -unusual_cost, np.full(devices, -1)
    came_from = np.empty(len(slot), np.int64)
    _extend_paths(slot, device, next_slot, point_m, movement, score, latest, came_from)
    is_on_path = np.zeros(len(slot), np.bool_)
    row = latest[np.argmax(score - unusual_cost)]
    while row >= 0:
        is_on_path[row], row = True, came_from[row]
    return is_on_path


@allocation_free
def _extend_paths(
    slot: Ints,
    device: Ints,
    next_slot: Ints,
    point_m: Floats,
    movement: Floats,
    score: Floats,
    latest: Ints,
    came_from: Ints,
) -> None:
    """Runs Viterbi's forward pass, which fills in `score`, `latest` and `came_from`."""
    for row in range(len(slot)):
        own = device[row]
        came_from[row] = latest[own]
        for other in range(len(score)):
            left = latest[other]
            if other == own or left < 0:
                continue
            is_retired = next_slot[left] - slot[row] > _DAY_SLOTS
            is_easy = is_retired or chord_m(point_m, row, point_m, left) <= _TOGETHER_M
            changed = score[other] - (_CHANGE_COST if is_easy else _DISTANT_CHANGE_COST)
            # On a tie the change comes late: nobody is known to hold a device until it moves.
            if changed >= score[own]:
                score[own], came_from[row] = changed, left
        score[own] += movement[row]
        latest[own] = row


def _fills_silence(slot: Ints, point_m: Floats, kept_slot: Ints, kept_point_m: Floats) -> Flags:
    """Marks the slots in a silence of the kept ones, unless those were elsewhere within a day."""
    bounds = np.concatenate([[-_NEVER // 2], kept_slot, [_NEVER // 2]])
    bounds_m = np.pad(kept_point_m, ((1, 1), (0, 0)), constant_values=np.nan)
    before = np.searchsorted(kept_slot, slot)
    fits: Flags = (bounds[before + 1] - bounds[before] > _HOUR_SLOTS) & (bounds[before + 1] > slot)
    for side in (before, before + 1):
        is_together = np.linalg.norm(point_m - bounds_m[side], axis=1) <= _TOGETHER_M
        fits &= is_together | (np.abs(slot - bounds[side]) > _DAY_SLOTS)
    return fits
