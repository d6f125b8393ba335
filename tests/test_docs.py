import inspect
import re
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import whenwhere as ww
from whenwhere import settings
from whenwhere.api.manual_page import api_page
from whenwhere.pipelines.cli.manual_page import commands_page
from whenwhere.pipelines.graph.picture import graph_picture, nearest_parents
from whenwhere.settings.loading import load_settings
from whenwhere.settings.manual_page import settings_page
from whenwhere.tables import TABLES
from whenwhere.tables.dictionary import data_dictionary

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    ("path", "generate"),
    [
        ("reference/tables.md", data_dictionary),
        ("reference/settings.md", settings_page),
        ("reference/commands.md", commands_page),
        ("reference/python.md", api_page),
        ("asset-graph.svg", graph_picture),
    ],
)
def test_a_generated_page_is_current(path, generate):
    assert (ROOT / "docs" / path).read_text() == generate(), "run `make docs`"


def test_each_table_lists_each_of_its_columns():
    sections = dict(part.split("\n", 1) for part in data_dictionary().split("\n## ")[1:])
    for name, table in TABLES.items():
        cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", sections[name]))
        assert re.findall(r"\w+", cells) == [column.name for column in table.columns]


def test_the_reference_has_every_parameter_of_the_api():
    sections = dict(part.split("\n", 1) for part in re.split(r"\n#+ ", api_page())[1:])
    assert {*ww.__all__, "Diary.from_readings", "LoadForecast.outlook"} <= sections.keys()
    for name, text in sections.items():
        found = None if name.startswith("BuiltProject") else attrgetter(name)(ww)
        if inspect.isfunction(found) or inspect.ismethod(found):
            listed = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", text)))
            assert set(inspect.signature(found).parameters) - {"self", "settings"} <= set(listed)


def test_the_picture_has_each_table_to_the_right_of_its_inputs():
    texts = ElementTree.fromstring(graph_picture()).findall("{*}text")
    left = {text.text: int(text.get("x")) for text in texts if not text.get("font-weight")}
    assert set(left) == set(TABLES) - {"report"}
    assert left["usage_files"] < left["usage_log"] < left["usage_records"] < left["patterns"]
    assert left["events"] < left["places"] < left["diary"] < left["action_contrasts"]


def test_the_picture_leaves_out_only_arrows_that_a_longer_path_implies():
    reads = {"a": "", "b": "a", "c": "b", "d": "ac", "e": "", "f": "ade"}
    recipes = {
        name: SimpleNamespace(reads=[SimpleNamespace(name=n) for n in names], after=())
        for name, names in reads.items()
    }
    drawn = {name: "".join(names) for name, names in nearest_parents(recipes).items()}
    assert drawn == reads | {"d": "c", "f": "de"}


def test_the_paths_that_the_manual_names_exist():
    folders = r"assets|benchmarks|docs|fitting|pipelines|resources|sql|tests|whenwhere|\.ci"
    named = {
        path
        for page in PAGES
        for path in re.findall(rf"(?:`|python\s)((?:{folders})/[\w./-]*)", page.read_text())
    }
    assert "pipelines/registry.py" in named
    assert {path for path in named if not (ROOT / path).exists()} == set()


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text()
    sections = [kind for kind in vars(settings).values() if hasattr(kind, "model_fields")]
    keys = {field.alias or name for kind in sections for name, field in kind.model_fields.items()}
    assert {key for key in keys if not re.search(rf"[`\[.]{key}[`\]]", page)} == set()


def test_the_readmes_settings_are_valid(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    (tmp_path / "whenwhere.toml").write_text(example)
    assert load_settings(tmp_path).usage.columns["location_id"] == "tower"
