import random
from xml.etree import ElementTree

import numpy as np
import pytest

from whenwhere.inputs.containers import xml_elements, xml_text

TEXTS = [
    *("", "1.5", " é\r\n", "a > b", "&amp;lt; &#233;&#x3c;", "<![CDATA[<a>]] &amp;\n]]>"),
    *("<!-- <a>\n' -->", "<?pi <b> ?>"),
]
ATTRIBUTES = ["", ' k="1"', "\nk = '\">'", """ j=" k='2'" k="&quot;/" """, ' kk="3"']
ATTRIBUTES += [' k="1\r\n2\t3&#10;"']


def document(rng, depth=0):
    name, attributes = rng.choice("abc"), rng.choice(ATTRIBUTES)
    if depth and rng.random() < 0.2:
        return f"<{name}{attributes}/>"
    children = [document(rng, depth + 1) for _ in range(rng.randrange(5 - depth))]
    body = "".join(child + rng.choice(TEXTS) for child in [rng.choice(TEXTS), *children])
    return f"<{name}{attributes}>{body}</{name} >"


def by_a_tree(element, parent=""):
    for child in element:
        yield from by_a_tree(child, element.tag)
    if element.tag != "c":
        text = "".join([element.text or "", *(child.tail or "" for child in element)])
        yield (
            element.tag == "a",
            parent == "b",
            element.get("k"),
            text.strip() * (element.tag == "a"),
        )


def walked(path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(xml_text, "_FIRST_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(xml_text, "_MAX_CHUNK_BYTES", chunk_bytes)
    return xml_elements.walk(path, "utf-8", ["b"], ["a"])


@pytest.mark.parametrize("chunk_bytes", [11, 1 << 15])
def test_elements_are_those_of_a_tree_wherever_the_file_is_cut(tmp_path, monkeypatch, chunk_bytes):
    rng, path = random.Random(0), tmp_path / "any.xml"
    text = f"<!DOCTYPE c [<!ELEMENT a ANY>]><c>{''.join(document(rng) for _ in range(16))}</c>"
    path.write_bytes(text.encode())
    found = []
    for elements in walked(path, monkeypatch, chunk_bytes):
        (values,) = elements.attributes(np.arange(len(elements.lines)), "k")
        kinds = elements.named("a"), elements.named("b", up=1)
        found += zip(*kinds, values.to_pylist(), elements.texts.to_pylist(), strict=True)
    assert len(found) > 50
    assert found == [*by_a_tree(ElementTree.fromstring(text))]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_known_with_or_without_its_mark(tmp_path, encoding):
    (path := tmp_path / "any.xml").write_text("<c><a>é</a></c>", encoding)
    (elements,) = xml_elements.walk(path, "utf-8", [], ["a"])
    assert elements.texts.to_pylist() == ["é"]


@pytest.mark.parametrize("chunk_bytes", [3, 1 << 15])
def test_an_element_has_the_line_in_which_it_begins(tmp_path, monkeypatch, chunk_bytes):
    path = tmp_path / "any.xml"
    path.write_bytes(
        b'\n<?xml version="1.0"?>\r\n<b\n><!--\r--><a>&#10;<![CDATA[\n]]></a>\r\n<a/></b>'
    )
    lines = [line for each in walked(path, monkeypatch, chunk_bytes) for line in each.lines]
    assert lines == [5, 7, 3]
