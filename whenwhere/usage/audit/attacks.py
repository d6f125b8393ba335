"""What traces give away, measured against people who were kept out of a trial run.

People and traces are compared by the cosine of their TF-IDF weighted visits.
"""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from whenwhere.arrays import Flags, Floats, Ints
from whenwhere.usage.audit.comparison import Comparison, Metric
from whenwhere.usage.audit.trace_gaps import gap_metrics
from whenwhere.usage.aum.model import positions_in

Trial = Callable[[pl.Series], pl.DataFrame]
"""From the ids of the people to keep out, to traces in the form of a `Comparison`."""

_ONE_TRIAL_USERS = 1000  # with fewer, the halves differ by chance, so each is kept out once
_ATTACKS = ("membership_auc", "link_back_share")
_TOO_FEW = "an attack needs at least two users"


def privacy_metrics(
    real: pl.DataFrame, trial: Trial, seed: int, own_traces: pl.DataFrame | None = None
) -> list[Metric]:
    """Gaps are to a person's `own_traces` or, where traces have no owner, to the most alike."""
    people = _RealUsers(real)
    size = Metric("audited_users", len(people.ids))
    if len(people.ids) < 2:
        gaps = [] if own_traces is None else gap_metrics(Comparison(real, own_traces))
        attacks = (Metric(name, None, reason=_TOO_FEW) for name in _ATTACKS)
        return [size, *attacks, *gaps]
    half = np.random.default_rng(seed).permutation(len(people.ids)) % 2 == 0
    halves = [half] if len(half) >= _ONE_TRIAL_USERS else [half, ~half]
    scores, inside, outside = zip(*(people.attack(is_in, trial) for is_in in halves), strict=True)
    auc, linked, linked_by_chance = np.mean(scores, axis=0)
    measured = _pooled(inside) if own_traces is None else Comparison(real, own_traces)
    return [
        size,
        Metric("membership_auc", auc, chance_value=0.5),
        Metric("link_back_share", linked, chance_value=linked_by_chance),
        *_beside(gap_metrics(measured), gap_metrics(_pooled(outside))),
    ]


class _RealUsers:
    def __init__(self, real: pl.DataFrame) -> None:
        self.real, self.ids = real, real["user_id"].unique().sort()
        self._locations = real["location_id"].unique().sort()

    def attack(
        self, is_in: Flags, trial: Trial
    ) -> tuple[tuple[float, float, float], Comparison, Comparison]:
        """The scores, and those who were in and out, each beside their most alike trace."""
        # scikit-learn takes a second to import, which every run would otherwise pay.
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.metrics import roc_auc_score

        traces = trial(self.ids.filter(~is_in))
        trace_ids = traces["user_id"].unique().sort()
        weighting = TfidfTransformer().fit(self._visits(self.real, self.ids))
        real, synthetic = (
            weighting.transform(self._visits(*rows))
            for rows in ((self.real, self.ids), (traces, trace_ids))
        )
        to_trace, trace = _nearest(synthetic, real)
        to_person, person = _nearest(real, synthetic)
        # A trace singles a person out if it is more like them than any other real person is.
        singles_out = to_person < _nearest(real, None)[0][person]
        scores = (
            float(roc_auc_score(is_in, -to_trace)),
            float(np.mean(singles_out & is_in[person])),
            float(np.mean(singles_out & ~is_in[person])),
        )
        pairs = pl.DataFrame({"user_id": self.ids, "trace": trace_ids.gather(trace)})
        inside, outside = (
            Comparison(
                self.real.join(some, on="user_id", how="semi"),
                some.join(traces, left_on="trace", right_on="user_id").drop("trace"),
            )
            for some in (pairs.filter(is_in), pairs.filter(~is_in))
        )
        return scores, inside, outside

    def _visits(self, rows: pl.DataFrame, ids: pl.Series) -> csr_array:
        """The last column holds the locations that no real person has."""
        width = len(self._locations)
        location = positions_in(self._locations, rows["location_id"])
        cells = positions_in(ids, rows["user_id"]), np.where(location < 0, width, location)
        entries = rows["weight"].to_numpy(), cells
        return coo_array(entries, (len(ids), width + 1)).tocsr()


def _nearest(among: csr_array, queries: csr_array | None) -> tuple[Floats, Ints]:
    """Without queries, each one's nearest other. Rounded, so that ties are ties."""
    from sklearn.neighbors import NearestNeighbors

    distance, index = (
        NearestNeighbors(n_neighbors=1, metric="cosine").fit(among).kneighbors(queries)
    )
    return distance.ravel().round(9), index.ravel()


def _pooled(comparisons: tuple[Comparison, ...]) -> Comparison:
    return Comparison(*map(pl.concat, zip(*comparisons, strict=True)))


def _beside(measured: list[Metric], by_chance: list[Metric]) -> Iterator[Metric]:
    for metric, chance in zip(measured, by_chance, strict=True):
        yield metric._replace(chance_value=chance.value)
