import re
from pathlib import Path

from whenwhere import settings
from whenwhere.settings_page import settings_page
from whenwhere.tables.dictionary import data_dictionary

ROOT = Path(__file__).parents[1]


def test_the_generated_pages_are_current():
    assert (ROOT / "docs/tables.md").read_text() == data_dictionary(), "run `make docs`"
    assert (ROOT / "docs/settings.md").read_text() == settings_page(), "run `make docs`"


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    sections = [kind for kind in vars(settings).values() if hasattr(kind, "model_fields")]
    keys = {field.alias or name for kind in sections for name, field in kind.model_fields.items()}
    assert {key for key in keys if not re.search(rf"[`\[.]{key}[`\]]", page)} == set()


def test_the_readmes_settings_are_valid(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    (tmp_path / "whenwhere.toml").write_text(example)
    assert settings.load_settings(tmp_path).usage.columns["location_id"] == "tower"
