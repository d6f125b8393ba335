import inspect
import re
from functools import cached_property
from typing import get_args

import pytest

import whenwhere as ww
from whenwhere.api.project import BuiltProject
from whenwhere.settings import AumSettings, LifelogSettings, Settings, UsageSettings
from whenwhere.tables import TABLES

SETTINGS = Settings.model_fields | AumSettings.model_fields
SETTINGS |= UsageSettings.model_fields | LifelogSettings.model_fields
EXPORTED = [BuiltProject, *(getattr(ww, name) for name in ww.__all__)]
CLASSES = [each for each in EXPORTED if inspect.isclass(each)]
MEMBERS = [getattr(cls, name) for cls in CLASSES for name in vars(cls) if name[0] != "_"]
FUNCTIONS = [each for each in (*EXPORTED, *MEMBERS) if callable(each) and each not in CLASSES]


def described(documented, section):
    """Returns the line that gives each name's type, for the names that have a description."""
    body = inspect.getdoc(documented).partition(f"{section}\n{'-' * len(section)}\n")[2]
    entries = re.findall(r"^(\w[\w, ]*) : (.+)\n    \S", body.split("\n\n")[0], re.M)
    return {name: kind for names, kind in entries for name in names.split(", ")}


def defaults(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords = get_args(parameter.annotation)[0].__annotations__
            yield from ((keyword, SETTINGS[keyword].default) for keyword in keywords)
        elif name != "self":
            yield name, parameter.default


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_every_parameter_is_described_with_its_default(function):
    stated = described(function, "Parameters")
    assert {name: kind.partition(", default=")[2] for name, kind in stated.items()} == {
        name: "" if default is inspect.Parameter.empty else repr(default).replace("'", '"')
        for name, default in defaults(function)
    }
    if inspect.signature(function).return_annotation is not None:
        assert "\nReturns\n-------\n" in inspect.getdoc(function)


@pytest.mark.parametrize("cls", CLASSES)
def test_every_attribute_is_described(cls):
    public = [name for name in inspect.get_annotations(cls) if name[0] != "_"]
    assert list(described(cls, "Attributes")) == public


def test_every_property_lists_the_columns_of_its_table():
    properties = [each for each in MEMBERS if isinstance(each, cached_property | property)]
    assert properties
    for text in map(inspect.getdoc, properties):
        table = TABLES[re.search(r"Columns of `(\w+)`", text)[1]]
        assert re.findall(r"^(\w+) : ", text, re.M) == table.schema.names()
