import zlib

import numpy as np
import pytest

from tests.whenwhere.usage.predict.habits import habitual_records
from whenwhere.base.errors import UserError
from whenwhere.usage.predict.default_model import BestModel
from whenwhere.usage.predict.history import History
from whenwhere.usage.predict.in_context import FEATURES
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.predict.training import fit_weights
from whenwhere.usage.predict.weights_file import load_weights, save_weights
from whenwhere.usage.records import SIDES, read_vocabulary

BY_FEATURE = [f"{side}.{part}." for side in SIDES for part in ("linear", "hidden")]


@pytest.fixture
def saved(tmp_path):
    """The arrays of a file in which each feature's weights are its position."""
    rows = habitual_records(users=2, hours=10)
    history = History.of_records(rows, read_vocabulary(rows), 60)
    ranker = Ranker.linear_in({name: at for at, name in enumerate(FEATURES)}, FEATURES)
    ranker.hidden[:] = ranker.linear[:, None]
    populations = fit_weights(history, 0, kinds=()).populations
    model = BestModel(populations, {(side, "in_context"): ranker for side in SIDES})
    save_weights(tmp_path / "saved.npz", model)
    with np.load(tmp_path / "saved.npz") as file:
        return dict(file)


def loaded(arrays, folder):
    np.savez(folder / "edited.npz", **arrays)
    return load_weights(folder / "edited.npz").rankers["app", "in_context"]


def test_weights_saved_in_another_order_find_their_features(saved, tmp_path):
    order = np.random.default_rng(0).permutation(len(FEATURES))
    shuffled = {name: saved[name][order] for name in ("features", *BY_FEATURE)}
    ranker = loaded(saved | shuffled, tmp_path)
    assert ranker.linear.tolist() == ranker.hidden[:, 0].tolist() == list(range(len(FEATURES)))


def test_a_file_without_names_has_the_first_versions_order(saved, tmp_path):
    del saved["features"]
    weights = dict(zip(FEATURES, loaded(saved, tmp_path).linear, strict=True))
    names = ("own", "known", "own share", "is own", "loyalty", "known history")
    assert [weights[name] for name in names] == [0, 6, 19, 38, 53, 55]
    # Before the features change, `load_weights` must be given this order for such files.
    assert zlib.crc32(",".join(sorted(weights, key=weights.get)).encode()) == 3804547796


def test_a_file_with_another_feature_is_refused(saved, tmp_path):
    saved["features"][0] = "weather"
    with pytest.raises(UserError, match="own, weather"):
        loaded(saved, tmp_path)


def test_hours_that_were_saved_as_a_sparse_matrix_are_read(saved, tmp_path):
    expected = np.zeros_like(saved.pop("app.by_hour."))
    expected[1, 0] = 2.5
    parts = {"start": [0, 0] + [1] * 47, "item": [0], "weight": [2.5], "heaviest": []}
    saved |= {f"app.by_hour.{name}": part for name, part in parts.items()}
    np.savez(tmp_path / "old.npz", **saved, **{"app.by_hour.total": expected.sum(axis=1)})
    assert np.array_equal(load_weights(tmp_path / "old.npz").populations["app"].by_hour, expected)
