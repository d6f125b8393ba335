import numpy as np
import pytest

from whenwhere.base.arrays import stable_order


# Of 1,000 keys, those of 53 bits just leave room for their positions.
@pytest.mark.parametrize("largest", [3, 2**53 - 1, 2**53, 2**63 - 1])
def test_equal_keys_keep_their_order_however_large_they_are(largest):
    keys = np.random.default_rng(0).choice([0, 1, largest - 1, largest], 1000)
    assert stable_order(keys).tolist() == sorted(range(1000), key=keys.tolist().__getitem__)
