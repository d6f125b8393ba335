"""Compiles kernels on a spare core, while the demo starts and builds other tables."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# In the order in which the demo needs them.
_WITH_KERNELS = ("events", "usage_stays", "predictions", "prediction_scores", "fidelity_metrics")


@contextmanager
def warming_up() -> Iterator[None]:
    """Fills Numba's cache during the block, by building a tiny project in another process.

    A block that ends well waits for it. If it fails, the kernels are compiled when they are needed.
    """
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", __name__, folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield
                process.wait()
            finally:
                process.kill()


def _build_tiny_project(folder: Path) -> None:
    """Simulates two users and builds the tables that have kernels, without slow Dagster."""
    # The demo starts this process before it waits for these imports itself.
    from whenwhere.pipelines.registry import start_build
    from whenwhere.resources.engine.lineage import parents_first, with_ancestors
    from whenwhere.resources.project import Project
    from whenwhere.simulator import simulate

    simulate(folder, users=2, days=3)
    build = start_build(Project(folder))
    for wanted in _WITH_KERNELS:
        names = sorted(with_ancestors(wanted, build.recipes))
        for recipe in parents_first(build.recipes[name] for name in names):
            build.update(recipe, build.project.warehouse.shards(recipe.table))


if __name__ == "__main__":
    _build_tiny_project(Path(sys.argv[1]))
