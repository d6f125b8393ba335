"""Compiles kernels on a spare core while the demo builds other tables."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipelines.commands.run import run
from resources.project import Project
from whenwhere.simulator import simulate


@contextmanager
def warming_up() -> Iterator[None]:
    """Another process builds a tiny project, and Numba's cache on disk keeps what it compiles."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", __name__, folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.kill()


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), users=2, days=2)
    run(Project(Path(sys.argv[1])), ["action_contrasts", "fidelity_metrics"])
