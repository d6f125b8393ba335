"""FIT's `hr` messages: the beats that a strap stored, and handed to the watch afterwards."""

from collections.abc import Iterator, Mapping
from typing import Any

_TICKS_PER_S, _FRACTIONS_PER_S = 1024, 32_768
_PACKED_BITS = 12


class Beats:
    """Dates a strap's beats. It counts its own ticks, which a `timestamp` ties to the clock."""

    def __init__(self) -> None:
        self._anchor_s: float | None = None
        self._anchor_ticks = self._ticks = 0

    def read(self, fields: Mapping[str, Any]) -> Iterator[tuple[float | None, int]]:
        """Yields the FIT seconds and the rate of each beat, from a message's raw values."""
        rates, counts = _many(fields.get("filtered_bpm")), _many(fields.get("event_timestamp"))
        if "timestamp" in fields:
            fraction = fields.get("fractional_timestamp", 128 * fields.get("time256", 0))
            self._anchor_s = fields["timestamp"] + fraction / _FRACTIONS_PER_S
            self._anchor_ticks = self._ticks = next(filter(None, counts[:1]), 0)
            counts = counts or (self._ticks,)
        bits = 32
        if packed := bytes(_many(fields.get("event_timestamp_12"))):
            bits, number = _PACKED_BITS, int.from_bytes(packed, "little")
            counts = tuple(number >> at for at in range(0, 8 * len(packed) - bits + 1, bits))
        for rate, count in zip(rates, counts, strict=False):
            # The unused places of the last message have no rate.
            if rate is None or count is None:
                continue
            # Only the lowest bits of the count are stored, and it never runs backwards.
            self._ticks += (count - self._ticks) % 2**bits
            since_s = (self._ticks - self._anchor_ticks) / _TICKS_PER_S
            yield (None if self._anchor_s is None else self._anchor_s + since_s), rate


def _many(value: Any) -> tuple[Any, ...]:  # noqa: ANN401
    """Returns a field as a tuple, whether it has no value, one or several."""
    return () if value is None else tuple(value) if isinstance(value, tuple | bytes) else (value,)
