import importlib
import pickle
import subprocess
import sys

from whenwhere.pipelines.stages import declared_recipes


def test_every_builder_and_check_is_found_again_by_name():
    for recipe in pickle.loads(pickle.dumps(declared_recipes())):
        for deferred in (recipe.builder, *recipe.checks, *recipe.warnings):
            function = getattr(importlib.import_module(deferred.__module__), deferred.__name__)
            assert function.__doc__ == deferred.__doc__


def test_kept_declarations_are_read_without_importing_a_builder():
    names = [recipe.table.name for recipe in declared_recipes()]
    script = (
        "import sys, whenwhere.pipelines.commands.run, whenwhere.pipelines.stages as d\n"
        "import whenwhere.privacy.release_summary  # as a run with nothing to do does\n"
        "print(*(recipe.table.name for recipe in d.declared_recipes()))\n"
        "print(*sys.modules.keys() & {'whenwhere.assets.report', 'dagster', 'numba', 'sklearn'})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split("\n") == [" ".join(names), "", ""]
