"""Fits the classifier of travel modes, and scores it on diaries that it has not seen.

    python fitting/travel_modes.py utrecht-diaries.csv.gz mobilitynet.csv.gz

Both files have `user_id`, `latitude`, `longitude` and `mode`. The first has an ISO `timestamp`.
The second has `time` in Unix seconds, `accuracy_m` and `route`.
docs/methods/results.md credits them.
"""

import argparse
import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from invented_trips import invent_diaries
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from whenwhere.api.readings import as_actions
from whenwhere.base.arrays import Floats
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.events.speeds import RUN_M_PER_S
from whenwhere.lifelog.legs.classifier import CLASSES, Classifier, terms
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.lifelog.legs.features import RIDE_M_PER_S, describe_motion
from whenwhere.lifelog.legs.modes import IS_SEEN
from whenwhere.lifelog.legs.steps import list_steps

PARAMETERS = Path(__file__).parents[1] / "whenwhere/lifelog/legs/travel_modes.json"
CREDIT = (
    "Fitted by fitting/travel_modes.py on the travel diaries of Statistics Netherlands and Utrecht "
    "University (EUPL-1.2), and on MobilityNet (Shankari et al. 2020, BSD-3-Clause)."
)
WORDS = {
    "walk": ["walk", "walking"],
    "cycle": ["bike", "bicycling", "e_bike"],
    "road": ["bus", "car"],
    "rail": ["train", "metro", "tram", "subway", "light_rail"],
}
THINNINGS_S, SCORED_THINNINGS_S = (1, 30, 60, 120), (1, 60)
INVENTED_JOURNEYS, DRAWS, PENALTY = 3000, 100_000, 10
SET_WEIGHTS = {"utrecht": 0.5, "mobilitynet": 1.0, "invented": 1.0}
MAX_MEDIAN_RUN_M_PER_S = 4.2
THRESHOLDS_M_PER_S = (2.2, 7, 25)


class SpeedThresholds(Classifier):
    """Tells modes by speed alone, as a baseline that goes through the same smoothing."""

    def log_probabilities(self, features: pl.DataFrame) -> Floats:
        """Gives 85% to the mode in whose band a step's speed lies, and 5% to each other mode."""
        band = np.digitize(np.expm1(features["log_speed"].to_numpy()), THRESHOLDS_M_PER_S)
        return np.log(0.05 + 0.8 * np.eye(4)[band])


class Sample(NamedTuple):
    """Holds a data set at one thinning. `examples` has features, truth, set, group and minutes."""

    name: str
    every_s: int
    fixes: pl.DataFrame
    actions: pl.DataFrame
    events: pl.DataFrame
    examples: pl.DataFrame


def read_diaries(path: Path) -> pl.DataFrame:
    """Reads fixes in order, with their `truth`. A `group` is a route, or else the whole set."""
    rows = pl.read_csv(path, infer_schema=False)
    modes = {word: mode for mode, words in WORDS.items() for word in words}
    if "timestamp" in rows:
        time = pl.col("timestamp").str.to_datetime("%FT%TZ")
    else:
        time = pl.from_epoch(pl.col("time").cast(pl.Int64))
    return rows.select(
        "user_id",
        pl.col("^(latitude|longitude|accuracy_m)$").cast(pl.Float64),
        time=time.dt.replace_time_zone("UTC"),
        truth=pl.col("mode").str.to_lowercase().replace_strict(modes, default=None),
        group="route" if "route" in rows else pl.lit(path.name),
    ).sort("user_id", "time", maintain_order=True)


def thinned(fixes: pl.DataFrame, every_s: int) -> pl.DataFrame:
    """Keeps each user's first fix in every span of `every_s` seconds."""
    return fixes.filter(
        (pl.col("time").dt.epoch("s") // every_s).is_first_distinct().over("user_id")
    )


def whole_journeys(fixes: pl.DataFrame) -> pl.DataFrame:
    """Returns events in which all of each user's fixes are one trip."""
    time, nowhere = pl.col("time"), pl.lit(None, pl.Float64)
    spans = fixes.group_by("user_id").agg(start_time=time.min(), end_time=time.max())
    return spans.with_columns(
        event_id=0, state=pl.lit("moving"), distance_m=0.0, latitude=nowhere, longitude=nowhere
    )


def sample(name: str, fixes: pl.DataFrame, every_s: int) -> Sample:
    """Thins a set's fixes and finds its trips. Each step is an example, labelled at its middle."""
    readings = thinned(fixes, every_s).drop("truth", "group")
    actions, _ = as_actions(readings, "UTC", False)
    events = whole_journeys(fixes) if name == "invented" else detect_events(actions)
    trips, steps = list_steps(actions.lazy(), events)
    labels = fixes.select("user_id", "truth", "group", at_us=pl.col("time").dt.epoch("us"))
    middles = steps.select(
        is_seen=IS_SEEN,
        set=pl.lit(name),
        user_id=trips["user_id"].gather(steps["trip"]),
        at_us=(pl.col("time_us") + pl.col("until_us")) // 2,
        minutes=pl.col("step_s") / 60,
    ).join_asof(labels, on="at_us", by="user_id", check_sortedness=False)
    examples = describe_motion(steps).hstack(middles).filter("is_seen")
    examples = examples.drop("is_seen", "user_id", "at_us").drop_nulls("truth")
    return Sample(name, every_s, fixes, actions, events, examples)


def drawn(examples: pl.DataFrame) -> pl.DataFrame:
    """Draws training examples so that each set has a fixed share, and tells runs from walks.

    Within a set, a mode on a route counts by the root of its minutes, so that long rides on one
    line do not outweigh all else.
    """
    weight = pl.col("minutes") / pl.col("minutes").sum().over("group", "truth").sqrt()
    share = pl.col("set").replace_strict(SET_WEIGHTS) / pl.col("weight").sum().over("set")
    chance = examples.with_columns(weight=weight).select(share * pl.col("weight")).to_series()
    rows = np.random.default_rng(0).choice(len(chance), DRAWS, p=(chance / chance.sum()).to_numpy())
    speed, usual = (pl.col(name).exp() - 1 for name in ("log_speed", "log_stretch_median_speed"))
    is_walk = pl.col("truth") == "walk"
    is_run = (
        is_walk & (speed > RIDE_M_PER_S) & usual.is_between(RIDE_M_PER_S, MAX_MEDIAN_RUN_M_PER_S)
    )
    # Travellers forget to end a walk when they board.
    is_mislabelled = is_walk & (speed > RUN_M_PER_S)
    truth = pl.when(is_run).then(pl.lit("run")).otherwise("truth")
    return examples[rows].filter(~is_mislabelled).with_columns(truth=truth)


def fit(examples: pl.DataFrame) -> Classifier:
    """Fits a penalised logistic regression on the `terms` of every feature."""
    draw = drawn(examples)
    features = draw.drop("truth", "group", "set", "minutes")
    ranges = {c.name: np.quantile(c, [0.01, 0.99]).round(2).tolist() for c in features}
    inputs = np.hstack([terms(features, *feature) for feature in ranges.items()], dtype=np.float32)
    truth = draw["truth"].cast(pl.Enum(CLASSES)).to_physical().to_numpy()
    model = LogisticRegression(C=1 / PENALTY, max_iter=1000).fit(inputs, truth)
    weights = model.coef_.T.astype(float).round(3).reshape(len(ranges), -1, len(CLASSES)).tolist()
    biases = model.intercept_.astype(float).round(3).tolist()
    return Classifier(ranges, dict(zip(ranges, weights, strict=True)), biases)


def judged(one: Sample, classifier: Classifier) -> pl.DataFrame:
    """Returns each labelled minute with the `mode` of its leg, or `none` within a stay."""
    legs = cut_legs(one.actions, one.events, classifier=classifier)
    minutes = thinned(one.fixes, 60).drop_nulls("truth")
    return minutes.join_asof(
        legs, left_on="time", right_on="start_time", by="user_id", check_sortedness=False
    ).with_columns(
        mode=pl.when(pl.col("time") <= pl.col("end_time")).then("mode").otherwise(pl.lit("none"))
    )


def mean_f1(minutes: pl.DataFrame) -> str:
    """Returns the mean F1 of three modes, with road and rail as one, and that of four, as text."""
    scores = []
    for merged in ({"rail": "road"}, {}):
        truth, said = (minutes[name].replace(merged) for name in ("truth", "mode"))
        scores.append(f1_score(truth, said, labels=truth.unique().to_list(), average="macro"))
    return "{:.3f} / {:.3f}".format(*scores)


def report(samples: list[Sample], whole: Classifier) -> None:
    """Prints the scores with each set and each group left out, in sample, and of the baseline."""
    examples = pl.concat(one.examples for one in samples)
    real = [one for one in samples if one.name != "invented"]
    groups = {one.name: tuple(one.examples["group"].unique().sort()) for one in real}
    left_out = {*groups.values(), *((group,) for some in groups.values() for group in some)}
    without = {some: fit(examples.filter(~pl.col("group").is_in(some))) for some in left_out}
    for one in real:
        if one.every_s in SCORED_THINNINGS_S:
            own = groups[one.name]
            by_group = pl.concat(judged(one, without[g,]).filter(group=g) for g in own)
            print(
                f"{one.name}, every {one.every_s} s:",
                f"set left out {mean_f1(judged(one, without[own]))};",
                f"thresholds {mean_f1(judged(one, SpeedThresholds({}, {}, [])))};",
                f"group left out {mean_f1(by_group)};",
                f"in sample {mean_f1(judged(one, whole))}",
            )


def main() -> None:
    """Writes the parameters into the package, and prints the scores."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("utrecht", type=Path)
    parser.add_argument("mobilitynet", type=Path)
    sets = {name: read_diaries(path) for name, path in vars(parser.parse_args()).items()}
    samples = [sample(name, sets[name], every_s) for name in sets for every_s in THINNINGS_S]
    samples.append(sample("invented", invent_diaries(INVENTED_JOURNEYS), 1))
    whole = fit(pl.concat(one.examples for one in samples))
    text = json.dumps({"credit": CREDIT, "classes": CLASSES, **whole._asdict()}, indent=1)
    one_row_a_line = re.sub(r"\[[^][]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    PARAMETERS.write_text(one_row_a_line + "\n")
    report(samples, whole)


if __name__ == "__main__":
    main()
