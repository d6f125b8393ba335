"""Section 4.3, Algorithm 2: events of one routine in which the user did different things."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Ints, run_offsets
from whenwhere.base.kernels import allocation_free
from whenwhere.lifelog.contrasts.own_actions import own_actions
from whenwhere.lifelog.wording import action_text, count_text
from whenwhere.settings import Method

_NEAREST = 100  # events on each side, or ten years of a daily routine would make 13 million pairs
_MAX_NAMED = 3  # actions of a kind in a description
_ROUTINE = ["user_id", "cluster_id"]
_EVENT = ["user_id", "event_id"]


def contrast_events(
    actions: pl.DataFrame | pl.LazyFrame,
    events: pl.DataFrame,
    event_clusters: pl.DataFrame,
    omega: int = 2,
    method: Method = "best",
) -> pl.DataFrame:
    """Returns `contrast_sets`: events that differ from others of their routine in over ω actions.

    Equation 3 counts shared actions; this follows Algorithm 2 instead. The default method leaves
    out system apps, and events that did just what their routine usually does: those contrast only
    because another event is unusual, and that one has the row.
    """
    # With the readings of context sensors, such as Wi-Fi, every pair would contrast.
    own = own_actions(actions.lazy(), with_system_apps=method == "paper")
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
        _actions_of_events(own, events)
        .join(members, on=_EVENT)
        .with_columns(done_in=pl.len().over(*_ROUTINE, "action"))
        .sort("member", "action")
    )
    first, second = _contrasting_pairs(
        run_offsets(members.group_by(_ROUTINE, maintain_order=True).len()["len"].to_numpy()),
        run_offsets(np.bincount(done["member"].to_numpy(), minlength=members.height)),
        done["action"].rank("dense").cast(pl.Int64).to_numpy(writable=True),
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
    explained = _explained(contrasting.with_columns(contrast_share=share), done).sort(_EVENT)
    named = pl.sum_horizontal(pl.col("unusual_actions", "missing_actions").list.len())
    return explained if method == "paper" else explained.filter(named > 0)


def _actions_of_events(actions: pl.LazyFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Returns each event's distinct `sensor:value`. An action belongs to the event it began in."""
    return (
        actions.drop_nulls("value")
        .select("user_id", "time", action=pl.format("{}:{}", "sensor", "value"))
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
    """Adds each contrasting event's unusual and missing actions, and a sentence that names some."""
    done_in, half = pl.col("done_in"), pl.col("events") / 2
    usual = done.filter(done_in >= half).select(*_ROUTINE, "action", "done_in").unique()
    missing = (
        contrasting.select("member", *_ROUTINE)
        .join(usual, on=_ROUTINE)
        .join(done, on=["member", "action"], how="anti")
    )
    lists = {
        "unusual_actions": (
            "had",
            done.filter(done_in <= half).sort("done_in", "action"),
            done_in - 1,
        ),
        "missing_actions": (
            "lacked",
            missing.sort("done_in", "action", descending=[True, False]),
            done_in,
        ),
    }
    for name, (verb, rows, others) in lists.items():
        text = pl.format(
            "{} (in {} of them)",
            action_text(pl.col("action")),
            count_text(others).replace("0", "none"),
        )
        more = pl.len().cast(pl.Int64) - _MAX_NAMED
        rest = (
            pl.when(more > 0)
            .then(pl.format(" and {} more", count_text(more)))
            .otherwise(pl.lit(""))
        )
        listed = (
            rows.with_columns(text=text)
            .group_by("member")
            .agg(
                pl.col("action").sort().alias(name),
                (f"{verb} " + pl.col("text").head(_MAX_NAMED).str.join(", ") + rest).alias(verb),
            )
        )
        contrasting = contrasting.join(listed, on="member", how="left")
    differences = pl.concat_str("had", "lacked", separator=", and ", ignore_nulls=True)
    return contrasting.with_columns(
        pl.col(list(lists)).fill_null([]),
        description=pl.format(
            "Against the {} other {} of its routine, it {}.",
            count_text(pl.col("events") - 1),
            pl.when(pl.col("events") == 2).then(pl.lit("event")).otherwise(pl.lit("events")),
            differences.replace("", "had just the usual actions, which some of them did not"),
        ),
    )


def _contrasting_pairs(
    routine_start: Ints, action_start: Ints, actions: Ints, omega: int
) -> tuple[Ints, Ints]:
    """Returns the pairs, both ways round, of a routine's members that differ in over ω actions."""
    # A member's row has a column for each of its neighbours, and for itself in the middle.
    is_contrast = np.zeros((routine_start[-1], 2 * _NEAREST + 1), np.bool_)
    last_done_in = np.full(len(actions) + 1, -1)
    _mark_contrasts(routine_start, action_start, actions, omega, last_done_in, is_contrast)
    member, column = np.nonzero(is_contrast)
    return member, member + column - _NEAREST


@allocation_free
def _mark_contrasts(
    routine_start: Ints,
    action_start: Ints,
    actions: Ints,
    omega: int,
    last_done_in: Ints,
    is_contrast: Flags,
) -> None:
    """Marks for each member the neighbours in its routine that differ in more than ω actions."""
    for routine in range(len(routine_start) - 1):
        first, end = routine_start[routine], routine_start[routine + 1]
        for member in range(first, end):
            for at in range(action_start[member], action_start[member + 1]):
                last_done_in[actions[at]] = member
            for other in range(max(first, member - _NEAREST), min(end, member + _NEAREST + 1)):
                differing = action_start[member + 1] - action_start[member]
                for at in range(action_start[other], action_start[other + 1]):
                    differing += -1 if last_done_in[actions[at]] == member else 1
                is_contrast[member, other - member + _NEAREST] = differing > omega
