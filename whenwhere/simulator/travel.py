"""Trips on a grid of streets: first east or west, then north or south."""

import numpy as np

from whenwhere.base.arrays import Flags, Floats

WALK_M_PER_S = 1.4
VEHICLE_M_PER_S = 9.0
SETTING_OFF_S = 120


def street_distance_m(origin_m: Floats, destination_m: Floats) -> Floats:
    """Returns the Manhattan distance between positions, as no street runs diagonally."""
    return np.asarray(np.abs(destination_m - origin_m).sum(axis=1))


def is_walked(origin_m: Floats, destination_m: Floats, longest_walk_m: Floats) -> Flags:
    """Returns whether each trip is walked. Beyond their own limit, people take a vehicle."""
    return street_distance_m(origin_m, destination_m) <= longest_walk_m


def trip_duration_s(origin_m: Floats, destination_m: Floats, longest_walk_m: Floats) -> Floats:
    """Returns the time from door to door in usual traffic, on foot or by vehicle."""
    walked = is_walked(origin_m, destination_m, longest_walk_m)
    speed_m_per_s = np.where(walked, WALK_M_PER_S, VEHICLE_M_PER_S)
    return SETTING_OFF_S + street_distance_m(origin_m, destination_m) / speed_m_per_s


def position_on_the_way_m(origin_m: Floats, destination_m: Floats, progress: Floats) -> Floats:
    """Returns where someone is when `progress`, from 0 to 1, of the way is behind them."""
    step_m = destination_m - origin_m
    east_west_m, north_south_m = np.abs(step_m).T
    covered_m = progress * (east_west_m + north_south_m)
    first_leg_m = np.minimum(covered_m, east_west_m)
    legs_m = np.column_stack([first_leg_m, covered_m - first_leg_m])
    return np.asarray(origin_m + np.sign(step_m) * legs_m)
