"""Random numbers keyed on the seed and the user, so that shards and threads change nothing."""

import numba
import numpy as np

from whenwhere.arrays import Floats, Ints

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


def keyed_uniforms(user_key: Ints, draws_per_user: Ints, seed: int, purpose: str) -> Floats:
    """Each user's first draws in (0, 1), end to end. Each purpose has a stream of its own."""
    stream = stream_of(seed, purpose)
    return _splitmix(user_key.astype(np.uint64), draws_per_user.astype(np.int64), stream)


def stream_of(seed: int, purpose: str) -> np.uint64:
    """Derives a 64-bit key, so that each purpose gets unrelated draws from one seed."""
    return np.uint64(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, "u8")[0])


@numba.njit(cache=True, nogil=True)
def keyed_uniform(key: np.uint64, purpose: int, number: int) -> float:
    """One draw in (0, 1), for a kernel that needs the same one again."""
    state = _mix(_mix(key) + np.uint64(purpose)) + np.uint64(number) * _GOLDEN_STEP
    return float(((_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52)


@numba.njit(cache=True, nogil=True)
def _mix(state: np.uint64) -> np.uint64:
    """The output function of the SplitMix64 generator."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@numba.njit(cache=True, nogil=True)
def _splitmix(user_key: Ints, draws_per_user: Ints, stream: np.uint64) -> Floats:
    uniforms = np.empty(draws_per_user.sum())
    position = 0
    for user in range(len(user_key)):
        state = _mix(user_key[user] ^ stream)
        for _ in range(draws_per_user[user]):
            state += _GOLDEN_STEP
            uniforms[position] = ((_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52
            position += 1
    return uniforms
