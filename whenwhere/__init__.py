"""Phone logs to tables: frames in, frames out. docs/how-to/api.md is the guide.

`help()` on each function and class gives its parameters and the columns that come back.

Examples
--------
>>> import whenwhere as ww
>>> readings = ww.read_lifelog("Timeline.json", timezone="Europe/Paris")
>>> ww.Diary.from_readings(readings).places
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Diary",
    "LoadForecast",
    "Population",
    "UsagePatterns",
    "UsagePredictor",
    "UserError",
    "open",
    "read_lifelog",
    "read_usage",
]

if TYPE_CHECKING:
    from whenwhere.api.diary import Diary
    from whenwhere.api.load import LoadForecast
    from whenwhere.api.patterns import UsagePatterns
    from whenwhere.api.population import Population
    from whenwhere.api.project import open  # noqa: A004
    from whenwhere.api.readers import read_lifelog, read_usage
    from whenwhere.base.errors import UserError
    from whenwhere.usage.predict.estimator import UsagePredictor
else:
    # Each is imported when first used, since every command imports this package.
    _MODULES = {
        "Diary": "api.diary",
        "LoadForecast": "api.load",
        "Population": "api.population",
        "UsagePatterns": "api.patterns",
        "UsagePredictor": "usage.predict.estimator",
        "UserError": "base.errors",
        "open": "api.project",
        "read_lifelog": "api.readers",
        "read_usage": "api.readers",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
