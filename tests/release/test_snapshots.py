"""The comparison itself."""

import pytest

from tests.release import shapes, snapshots
from tests.release.snapshots import breaks, parse

PROMISED = """\
[list]
gives []: object
gives [].id: string, required
gives [].owner: null
gives [].title: null|string
takes --format: "jsonl"|"markdown"
takes .filter: object
takes argument 1: string, required
"""


def changed(old, new):
    assert old in PROMISED
    return parse(PROMISED.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("[list]", "[ls]", "list is gone"),
        ("gives [].owner: null\n", "", "`gives [].owner` is gone"),
        ("--format", "--form", "`takes --format` is gone"),
        ("id: string", "id: number", "was string, and is number"),
        ("id: string", "id: null|string", "was string, and is null|string"),
        ("null|string", "null", "was null|string, and is null"),
        ("id: string, required", "id: string", "may now be missing"),
        ('|"markdown"', "", 'was "jsonl"|"markdown", and is "jsonl"'),
        (".filter: object", ".filter: object, required", "is now required"),
        ("[list]", "[list]\ntakes argument 2: string, required", "is new, and required"),
        ("[list]", "[list]\ntakes .filter.by: string, required", "is new, and required"),
    ],
)
def test_a_removal_a_changed_type_and_a_new_requirement_each_break(old, new, fault):
    [found] = breaks(parse(PROMISED), changed(old, new))
    assert found.endswith(fault)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[list]", "[show]\ntakes argument 1: string, required\n[list]"),
        ("[list]", "[list]\ngives [].tags: array, required\ntakes --all: flag"),
        ("[list]", "[list]\ntakes .sort: object\ntakes .sort.by: string, required"),
        ('"markdown"', '"markdown"|"html"'),
        ("owner: null", "owner: string"),
        ("null|string", "string"),
        ("1: string, required", "1: string"),
    ],
)
def test_an_addition_breaks_nothing(old, new):
    assert breaks(parse(PROMISED), changed(old, new)) == []


def test_adding_drops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "FOLDER", tmp_path)
    snapshots.add("some", parse(PROMISED))
    snapshots.add("some", parse("[list]\ngives [].title: string\n[show]\ngives .id: string"))
    assert (tmp_path / "some.txt").read_text() == f"{PROMISED}\n[show]\ngives .id: string\n"


def test_a_change_deep_in_a_value_or_a_schema_is_seen():
    def surface(at, required):
        part, item = {}, {"type": "object", "properties": {"id": {}}, "required": required}
        schema = {"type": "array", "items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}}
        shapes.of_value(part, {"messages": [{"at": at}]})
        shapes.of_schema(part, schema, "takes ")
        return {"route": part}

    assert breaks(surface("2026-03-14T09:00:00.000Z", []), surface("2026-03-14", ["id"])) == [
        "route: `gives .messages[].at` was time, and is string",
        "route: `takes [].id` is now required",
    ]
