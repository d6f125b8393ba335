"""Random numbers keyed on the seed and the user, so that shards and threads change nothing."""

import numpy as np

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.kernels import allocation_free, inlined

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


def keyed_uniforms(user_key: Ints, draws_per_user: Ints, seed: int, purpose: str) -> Floats:
    """Returns each user's first draws in (0, 1), end to end. Each purpose has its own stream."""
    starts = run_offsets(draws_per_user)
    uniforms = np.empty(starts[-1])
    _fill_with_splitmix(user_key.astype(np.uint64) ^ stream_of(seed, purpose), starts, uniforms)
    return uniforms


def stream_of(seed: int, purpose: str) -> np.uint64:
    """Derives a 64-bit key, so that each purpose gets unrelated draws from one seed."""
    return np.uint64(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, "u8")[0])


@allocation_free
def keyed_uniform(key: np.uint64, purpose: int, number: int) -> float:
    """Returns one draw in (0, 1), which is always the same for the same arguments."""
    state = _mix(_mix(key) + np.uint64(purpose)) + np.uint64(number) * _GOLDEN_STEP
    return float(((_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52)


@inlined
def _mix(state: np.uint64) -> np.uint64:
    """Scrambles a state by the output function of the SplitMix64 generator."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@allocation_free
def _fill_with_splitmix(keys: Ints, starts: Ints, uniforms: Floats) -> None:
    for user in range(len(keys)):
        state = _mix(keys[user])
        for position in range(starts[user], starts[user + 1]):
            state += _GOLDEN_STEP
            uniforms[np.uint64(position)] = ((_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52
