"""Prints the manual's page on the settings. `make docs` stores it as docs/reference/settings.md."""

import json

from pydantic.fields import FieldInfo

from whenwhere import settings

_PREFACE = """\
# Settings

`make docs` writes this page from the code in `whenwhere/settings/`. A project is a folder with a
`whenwhere.toml`. Only `timezone` and one `path` are required, and an unknown key is an error. Paths
are relative to the file, absolute, or in [object storage](../how-to/object-storage.md).
Results do not depend on `shards`, `threads` or `scheduler`.

A side table is a path, or a table with `path` and any of `format`, `encoding`, `sheet` and
`columns`. `[privacy]` applies to the next [release](../methods/privacy.md), never to one that
is drawn.
"""
# Each section, and another whose keys it has too.
_SECTIONS: dict[str, tuple[type[settings.Section], type[settings.Section]]] = {
    "Top level": (settings.Settings, settings.Section),
    "Any log": (settings.KeptSource, settings.Section),
    "`[usage]`": (settings.UsageSettings, settings.KeptSource),
    "`[usage.zones]`": (settings.ZoneSource, settings.Source),
    "`[usage.aum]`": (settings.AumSettings, settings.Section),
    "`[privacy]`": (settings.PrivacySettings, settings.Section),
    "`[lifelog]`": (settings.LifelogSettings, settings.Section),
    "`[[lifelog.sources]]`": (settings.SensorSource, settings.KeptSource),
}


def settings_page() -> str:
    """Returns the text of docs/reference/settings.md, made from the settings' own descriptions."""
    parts = [_PREFACE]
    for title, (section, base) in _SECTIONS.items():
        inherited = {field.description for field in base.model_fields.values()}
        rows = "".join(
            f"| `{field.alias or name}` | {_default_as_markdown(field)} "
            f"| {' '.join(field.description.split())} |\n"
            for name, field in section.model_fields.items()
            if field.description and field.description not in inherited
        )
        kind = "side table" if base is settings.Source else "log"
        also = f"Beside the keys of any {kind}:\n\n" if inherited else ""
        parts.append(f"## {title}\n\n{also}| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)


def _default_as_markdown(field: FieldInfo) -> str:
    has_none = field.is_required() or field.default in (None, [], {})
    return "" if has_none else f"`{json.dumps(field.default)}`"


if __name__ == "__main__":
    print(settings_page(), end="")
