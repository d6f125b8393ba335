"""Section 4.3, Algorithm 2: events of one routine in which the user did different things."""

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Ints, run_offsets
from whenwhere.database import query
from whenwhere.lifelog.diary.macros import IS_CONTEXT_SENSOR

_NEAREST = 100  # events on each side, or ten years of a daily routine would make 13 million pairs
_ROUTINE = ["user_id", "cluster_id"]
_EVENT = ["user_id", "event_id"]


def contrast_events(
    actions: pl.DataFrame | pl.LazyFrame,
    events: pl.DataFrame,
    event_clusters: pl.DataFrame,
    omega: int = 2,
) -> pl.DataFrame:
    """`contrast_sets`. Equation 3 counts shared actions; this follows Algorithm 2 instead."""
    members = (
        event_clusters.select(*_ROUTINE, "events", event_id="event_ids")
        .explode("event_id")
        .sort(*_ROUTINE, "event_id")
        .with_row_index("member")
        .with_columns(
            compared=pl.sum_horizontal(
                pl.int_range(pl.len()).clip(0, _NEAREST),
                (pl.len() - 1 - pl.int_range(pl.len())).clip(0, _NEAREST),
            ).over(_ROUTINE)
        )
    )
    done = (
        _actions_of_events(actions.lazy(), events)
        .join(members, on=_EVENT)
        .with_columns(support=pl.len().over(*_ROUTINE, "action") / pl.col("events"))
        .sort("member", "action")
    )
    first, second = _contrasting_pairs(
        run_offsets(members.group_by(_ROUTINE, maintain_order=True).len()["len"].to_numpy()),
        run_offsets(np.bincount(done["member"].to_numpy(), minlength=members.height)),
        done["action"].rank("dense").to_numpy(),
        omega,
    )
    pairs = pl.DataFrame(
        {
            "member": pl.Series(first, dtype=members.schema["member"]),
            "contrasts_with": members["event_id"].gather(second),
        }
    )
    contrasting = members.join(pairs.group_by("member").agg("contrasts_with"), on="member")
    share = pl.col("contrasts_with").list.len() / pl.col("compared")
    return _explained(contrasting.with_columns(contrast_share=share), done).sort(_EVENT)


def _actions_of_events(actions: pl.LazyFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The distinct `sensor:value` of each event. An action belongs to the event it began in."""
    # With the readings of context sensors, such as Wi-Fi, every pair would contrast.
    sensors = actions.select(pl.col("sensor").unique().cast(pl.String)).collect()
    kept = query("lifelog/action_sensors", {"sensors": sensors}, macros=[IS_CONTEXT_SENSOR])
    own_actions = actions.filter(
        pl.col("sensor").is_in(kept["sensor"].to_list()), pl.col("value").is_not_null()
    )
    return (
        own_actions.select("user_id", "time", action=pl.format("{}:{}", "sensor", "value"))
        .sort("time")
        .collect()
        .join_asof(
            events.select(*_EVENT, time="start_time").sort("time"),
            on="time",
            by="user_id",
            check_sortedness=False,
        )
        .select(*_EVENT, "action")
        .unique()
    )


def _explained(contrasting: pl.DataFrame, done: pl.DataFrame) -> pl.DataFrame:
    usual = done.filter(pl.col("support") >= 0.5).select(*_ROUTINE, "action").unique()
    lists = {
        "unusual_actions": done.filter(pl.col("support") <= 0.5),
        "missing_actions": contrasting.select("member", *_ROUTINE)
        .join(usual, on=_ROUTINE)
        .join(done, on=["member", "action"], how="anti"),
    }
    for name, rows in lists.items():
        listed = rows.group_by("member").agg(pl.col("action").sort().alias(name))
        contrasting = contrasting.join(listed, on="member", how="left")
    return contrasting.with_columns(pl.col(list(lists)).fill_null([]))


@numba.njit(cache=True, nogil=True)
def _contrasting_pairs(
    routine_start: Ints, action_start: Ints, actions: Ints, omega: int
) -> tuple[Ints, Ints]:
    """Both ways round, the members of one routine whose sets of actions differ in more than ω."""
    first, second = [], []
    last_done_in = np.full(len(actions) + 1, -1)
    for routine in range(len(routine_start) - 1):
        members = range(routine_start[routine], routine_start[routine + 1])
        for member in members:
            own = actions[action_start[member] : action_start[member + 1]]
            last_done_in[own] = member
            nearby = max(members.start, member - _NEAREST), min(members.stop, member + _NEAREST + 1)
            for other in range(nearby[0], nearby[1]):
                differing = len(own)
                for action in actions[action_start[other] : action_start[other + 1]]:
                    differing += -1 if last_done_in[action] == member else 1
                if differing > omega:
                    first.append(member)
                    second.append(other)
    return np.array(first), np.array(second)
