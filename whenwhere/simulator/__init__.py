"""An invented city whose people leave raw phone logs, with the truth that was planted in them."""

from whenwhere.simulator.project import simulate

__all__ = ["simulate"]
