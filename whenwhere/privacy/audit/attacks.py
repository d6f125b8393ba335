"""What traces give away, measured against people who were kept out of a trial run.

People and traces are compared by the cosine of their TF-IDF weighted visits.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.privacy.audit.comparison import Comparison, Metric
from whenwhere.privacy.audit.homes import known_visits, visits_away
from whenwhere.privacy.audit.planted_users import CANDIDATES
from whenwhere.privacy.audit.trace_gaps import gap_metrics
from whenwhere.privacy.traces.weighted_rows import entry_users, row_lengths
from whenwhere.usage.aum.model import positions_in


class Outcome(NamedTuple):
    """Holds what a trial release lets out to an attacker."""

    traces: pl.DataFrame  # in the form of `visits`
    evidence: Floats  # of each of the `CANDIDATES`, that they were planted


Trial = Callable[[pl.Series, Flags], Outcome]
"""Makes traces, given the ids of the people to keep out and which of the `CANDIDATES` to plant."""

_ONE_TRIAL_USERS = 1000  # with fewer, the halves differ by chance, so each is kept out once
_ATTACKS = ("membership_auc", "link_back_share", "planted_users_auc", "home_inference_share")
_BLOCK_USERS = 500  # whose likeness to all others is held at once
_NO_HOMES = "too few people have both a record at night and one at another location"
_TOO_FEW = "an attack needs at least two users"


def privacy_metrics(
    real: pl.DataFrame,
    trial: Trial,
    seed: int,
    own_traces: pl.DataFrame | None = None,
    district_of_tower: Mapping[str, str] | None = None,
) -> list[Metric]:
    """Attacks the traces of one or two trials, and measures their gaps from the real visits.

    Gaps are to a person's `own_traces` or, where traces have no owner, to the most alike.
    Where traces may name a district for a tower, the attacker knows `district_of_tower`.
    """
    people = _RealUsers(real, seed, district_of_tower or {})
    size = Metric("audited_users", len(people.ids))
    if len(people.ids) < 2:
        gaps = [] if own_traces is None else gap_metrics(Comparison(real, own_traces))
        attacks = (Metric(name, None, reason=_TOO_FEW) for name in _ATTACKS)
        return [size, *attacks, *gaps]
    rng = np.random.default_rng(seed)
    half, planted = (rng.permutation(n) % 2 == 0 for n in (len(people.ids), CANDIDATES))
    splits = [(half, planted), (~half, ~planted)][: 1 if len(half) >= _ONE_TRIAL_USERS else 2]
    results = [people.attack(trial, *split) for split in splits]
    scores, homes_found, inside, outside = zip(*results, strict=True)
    auc, linked, linked_by_chance, planted_auc = np.mean(scores, axis=0)
    measured = _pooled(inside) if own_traces is None else Comparison(real, own_traces)
    return [
        size,
        Metric("membership_auc", auc, chance_value=0.5),
        Metric("link_back_share", linked, chance_value=linked_by_chance),
        Metric("planted_users_auc", planted_auc, chance_value=0.5),
        _home_inference(pl.concat(homes_found)),
        *_beside(gap_metrics(measured), gap_metrics(_pooled(outside))),
    ]


class _RealUsers:
    """Holds the real users' visits as TF-IDF vectors, to attack traces with."""

    def __init__(self, real: pl.DataFrame, seed: int, districts: Mapping[str, str]) -> None:
        self.real, self.ids = real, real["user_id"].unique().sort()
        self._districts = districts
        self._locations = self._with_districts(real)["location_id"].unique().sort()
        self._known = known_visits(real, seed)
        visits = self._visits(real, self.ids)
        visitors = np.bincount(visits.indices, minlength=visits.shape[1])
        self._idf = np.log((1 + len(self.ids)) / (1 + visitors)) + 1
        self._vectors = self._weighted(visits)
        self._to_neighbour = _nearest(self._vectors, None)[0]

    def attack(
        self, trial: Trial, is_in: Flags, is_planted: Flags
    ) -> tuple[tuple[float, ...], pl.DataFrame, Comparison, Comparison]:
        """Runs one trial, and every attack on it.

        Returns the scores, whose home was found, and those who were in and out, each beside their
        most alike trace.
        """
        traces, evidence = trial(self.ids.filter(~is_in), is_planted)
        trace_ids = traces["user_id"].unique().sort()
        real, synthetic = self._vectors, self._weighted(self._visits(traces, trace_ids))
        to_trace, trace = _nearest(synthetic, real)
        to_person, person = _nearest(real, synthetic)
        # A trace singles a person out if it is more like them than any other real person is.
        singles_out = to_person < self._to_neighbour[person]
        scores = (
            _auc(is_in, -to_trace),
            float(np.mean(singles_out & is_in[person])),
            float(np.mean(singles_out & ~is_in[person])),
            _auc(is_planted, evidence),
        )
        pairs = pl.DataFrame({"user_id": self.ids, "trace": trace_ids.gather(trace)})
        inside, outside = (
            Comparison(
                self.real.join(some, on="user_id", how="semi"),
                some.join(traces, left_on="trace", right_on="user_id").drop("trace"),
            )
            for some in (pairs.filter(is_in), pairs.filter(~is_in))
        )
        was_in = pl.col("user_id").is_in(self.ids.filter(is_in).implode())
        found = self._find_homes(traces).with_columns(is_in=was_in)
        return scores, found, inside, outside

    def _find_homes(self, traces: pl.DataFrame) -> pl.DataFrame:
        """Tells whose home is guessed by taking that of the trace most like their known visits."""
        sides = self._known, visits_away(traces)
        people, guesses = (rows.unique("user_id", maintain_order=True) for rows in sides)
        if people.is_empty() or guesses.is_empty():
            return people.select("user_id").with_columns(is_found=False)
        # The root lets a rare visit count beside the daily ones.
        known, synthetic = (
            self._weighted(self._visits(rows, owners["user_id"]).sqrt())
            for rows, owners in zip(sides, (people, guesses), strict=True)
        )
        guess = guesses["home"].gather(_nearest(synthetic, known)[1])
        home = pl.col("home")
        is_found = (home == guess) | (home.replace(self._districts) == guess)
        return people.select("user_id", is_found=is_found)

    def _weighted(self, visits: csr_array) -> csr_array:
        """Weights visits by TF-IDF, and scales each row to a length of 1."""
        weights = visits.copy()
        weights.data *= self._idf[weights.indices]
        weights.data /= (row_lengths(weights) + 1e-300)[entry_users(weights)]
        return weights

    def _with_districts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Repeats each visit to a tower as a visit to its district."""
        location = pl.col("location_id")
        district = location.replace_strict(self._districts, default=None, return_dtype=pl.String)
        visits = rows.select("user_id", location, "weight")
        return pl.concat([visits, visits.with_columns(district).drop_nulls("location_id")])

    def _visits(self, rows: pl.DataFrame, ids: pl.Series) -> csr_array:
        """Returns weights by user and location. The last column is for those of no real person."""
        rows, width = self._with_districts(rows), len(self._locations)
        location = positions_in(self._locations, rows["location_id"])
        cells = positions_in(ids, rows["user_id"]), np.where(location < 0, width, location)
        entries = rows["weight"].to_numpy(), cells
        return coo_array(entries, (len(ids), width + 1)).tocsr()


def _nearest(among: csr_array, queries: csr_array | None) -> tuple[Floats, Ints]:
    """Returns the cosine distance to each query's nearest row, and that row. Rows have length 1.

    Without queries, each row's nearest other is found. Distances are rounded, so ties are ties.
    """
    rows, columns = among if queries is None else queries, among.T.tocsr()
    distance, nearest = np.empty(rows.shape[0]), np.empty(rows.shape[0], np.int64)
    for first in range(0, len(nearest), _BLOCK_USERS):
        block = slice(first, first + _BLOCK_USERS)
        apart = (1 - (rows[block] @ columns).toarray()).round(9)
        if queries is None:
            np.fill_diagonal(apart[:, block], np.inf)
        distance[block], nearest[block] = apart.min(axis=1), apart.argmin(axis=1)
    return distance, nearest


def _auc(is_member: Flags, score: Floats) -> float:
    """Returns the chance that a member scores above somebody else. A tie counts as half."""
    others = np.sort(score[~is_member])
    beaten = [np.searchsorted(others, score[is_member], side) for side in ("left", "right")]
    return float(np.mean(beaten) / len(others))


def _home_inference(people: pl.DataFrame) -> Metric:
    """Returns the share of homes found, beside that among the people who were kept out.

    A population's habits give some homes away, and those kept out show how many.
    """
    shares = dict(people.group_by("is_in").agg(pl.mean("is_found")).rows())
    if len(shares) < 2:
        return Metric("home_inference_share", None, reason=_NO_HOMES)
    return Metric("home_inference_share", shares[True], chance_value=shares[False])


def _pooled(comparisons: tuple[Comparison, ...]) -> Comparison:
    return Comparison(*map(pl.concat, zip(*comparisons, strict=True)))


def _beside(measured: list[Metric], by_chance: list[Metric]) -> Iterator[Metric]:
    """Yields each measured metric, with its counterpart's value as its `chance_value`."""
    for metric, chance in zip(measured, by_chance, strict=True):
        yield metric._replace(chance_value=chance.value)
