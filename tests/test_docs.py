import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

from whenwhere import settings
from whenwhere.pipelines.graph.picture import graph_picture, nearest_parents
from whenwhere.settings.loading import load_settings
from whenwhere.settings.manual_page import settings_page
from whenwhere.tables import TABLES
from whenwhere.tables.dictionary import data_dictionary

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_generated_pages_are_current():
    assert (ROOT / "docs/reference/tables.md").read_text() == data_dictionary(), "run `make docs`"
    assert (ROOT / "docs/reference/settings.md").read_text() == settings_page(), "run `make docs`"
    assert (ROOT / "docs/asset-graph.svg").read_text() == graph_picture(), "run `make docs`"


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


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def test_the_paths_that_the_manual_names_exist():
    folders = r"assets|benchmarks|docs|fitting|pipelines|resources|sql|tests|whenwhere|\.ci"
    named = {
        path
        for page in PAGES
        for path in re.findall(rf"(?:`|python\s)((?:{folders})/[\w./-]*)", page.read_text())
    }
    assert "pipelines/registry.py" in named
    assert {path for path in named if not (ROOT / path).exists()} == set()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text()
    sections = [kind for kind in vars(settings).values() if hasattr(kind, "model_fields")]
    keys = {field.alias or name for kind in sections for name, field in kind.model_fields.items()}
    assert {key for key in keys if not re.search(rf"[`\[.]{key}[`\]]", page)} == set()


def test_the_readmes_settings_are_valid(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    (tmp_path / "whenwhere.toml").write_text(example)
    assert load_settings(tmp_path).usage.columns["location_id"] == "tower"
