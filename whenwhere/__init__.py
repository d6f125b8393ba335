"""The whenwhere library: readers, models, metrics and the simulator. It needs no Dagster."""

from whenwhere.imports import import_after

# It must be in place before any kernel is declared, but Numba is slow to import.
import_after("numba", "whenwhere.kernel_cache")
