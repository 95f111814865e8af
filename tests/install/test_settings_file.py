"""Editing JSON and TOML text in whatever way it was laid out."""

import json
import random
import re
import tomllib
from pathlib import Path

import pytest

from recalletta import toml_editor
from recalletta.install import json_editor
from recalletta.install.settings_file import Draft, UnusableFile

WORDS = ["a", "hooks", "é✓", "// no", "/* no */", 'q"}', "\\", "],", "\u2028", "", "#x", "a.b"]


def value(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3) if depth else 4
    if kind < 3:
        return [rng.choice(WORDS), rng.randrange(-5, 99), True][kind]
    if kind == 3:
        return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: value(rng, depth + 1) for key in rng.sample(WORDS, rng.randrange(4))}


def containers(data, keys=()):
    if isinstance(data, dict | list):
        yield keys, data
        for key, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from containers(child, (*keys, key))


def scattered(rng, data, commas):
    """JSON with odd spaces and numbered comments between any two tokens."""
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|[\w-]+|\S', json.dumps(data, ensure_ascii=False))
    for at in reversed(range(1, len(tokens))):
        if tokens[at] in "]}" and tokens[at - 1] not in "[{" and commas and rng.random() < 0.5:
            tokens.insert(at, ",")
    gaps = ["", "", " ", "\n", "\n\t", "\n\n  ", ' // note{}, "]\n', "/* note{} }}\n*/"]
    return "".join(rng.choice(gaps).format(n) + token for n, token in enumerate([*tokens, ""]))


def notes(text):
    return sorted(re.findall(r"note\d+", text))


@pytest.mark.parametrize("commas", [False, True])
def test_any_json_edit_changes_one_value_and_keeps_every_comment(commas):
    rng = random.Random(1)
    for _ in range(1000):
        data = value(rng)
        newline = rng.choice(["\n", "\r\n"])
        text = before = (scattered(rng, data, commas) + "\n").replace("\n", newline)
        for _ in range(4):
            keys, holder = rng.choice(list(containers(data)))
            present = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
            action, new = rng.choice(["add", "replace", "drop"]), value(rng, 2)
            if action == "add" or not present:
                key = f"k{rng.random()}" if isinstance(holder, dict) else len(holder)
                holder.update({key: new}) if isinstance(holder, dict) else holder.append(new)
                text = json_editor.put(text, (*keys, key), new)
            elif action == "replace":
                holder[key := rng.choice(present)] = new
                text = json_editor.put(text, (*keys, key), new)
            else:
                del holder[key := rng.choice(present)]
                text = json_editor.drop(text, (*keys, key))
            assert json.dumps(json_editor.parse(text, True, commas)) == json.dumps(data), before
            assert notes(text) == notes(before)
            assert text.count("\n") == text.count(newline)


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_json_keeps_its_layout_and_dropping_undoes_adding(indent):
    rng = random.Random(2)
    for _ in range(300):
        data = value(rng) | {"first": 1}
        before = json.dumps(data, indent=indent, ensure_ascii=False)
        keys, holder = rng.choice(list(containers(data)))
        key, new = "new" if isinstance(holder, dict) else len(holder), value(rng, 1)
        holder.update({key: new}) if isinstance(holder, dict) else holder.append(new)
        text = json_editor.put(before, (*keys, key), new)
        assert text == json.dumps(data, indent=indent, ensure_ascii=False)
        assert json_editor.drop(text, (*keys, key)) == before


TOML_TOPS = [
    "",
    "#:schema note1\n",
    '# note2\nmodel = "a#b" # note3\n',
    'text = """\n[mcp_servers.recalletta]\nnotify = \\"""\n"""\n',
    "odd = '''\n[x]'''''\n'a=b'.\"c]\" = nan\n",
    'list = [\n  ["a"], # note4 ]\n  { b = "}" },\n]\n',
]
TOML_SERVERS = [
    ("", ""),
    ('mcp_servers.other.command = "x"\n', ""),
    ('mcp_servers = { other = { command = "x" } } # note5\n', ""),
    ("", "[mcp_servers]\n"),
    ("", '[mcp_servers]\nother = { command = "x" }\n'),
    ("", '  [ mcp_servers . "other" ] # note6\n  command = "x"\n\n# note7\n[[hooks.Stop]]\n'),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("keys", "tables"), TOML_SERVERS)
def test_toml_takes_our_settings_and_gives_back_the_same_text(keys, tables, newline):
    for top in TOML_TOPS:
        before = f"{top}{keys}{tables}# note8\n[features]\na = true\n".replace("\n", newline)
        draft = Draft(Path("config.toml").absolute(), "toml", before.encode())
        server = ("mcp_servers", "recalletta")
        draft.put(("notify",), ["C:\\a b\\hook", 'é"'])
        draft.put(server, {"command": "old"})
        draft.put((*server, "command"), "new")
        draft.put((*server, "args"), ["x"])
        draft.put((*server, "tools", "search"), {"mode": "yes"})
        draft.put(("features", "b"), True)
        data = tomllib.loads(draft.text)
        assert data["notify"] == ["C:\\a b\\hook", 'é"']
        assert data["features"] == {"a": True, "b": True}
        tools = {"search": {"mode": "yes"}}
        assert data["mcp_servers"]["recalletta"] == {
            "command": "new",
            "args": ["x"],
            "tools": tools,
        }
        assert draft.text.count("\n") == draft.text.count(newline)

        for place in (server, ("notify",), ("features", "b")):
            draft.drop(place)
        if "mcp_servers = {" in before:  # tomlkit spaces an inline table in its own way
            assert draft.text.replace(" ", "") == before.replace(" ", "")
        else:
            assert draft.text == before


def test_the_comment_below_our_toml_table_stays():
    text = '[a]\nb = 1\n\n[ours]\nc = 2\n\n# About mine.\n[mine]\nd = "x"\n'
    assert toml_editor.drop(text, ("ours",)) == '[a]\nb = 1\n\n# About mine.\n[mine]\nd = "x"\n'


def test_a_key_that_json_has_twice_is_not_guessed_at():
    draft = Draft(Path("settings.json").absolute(), "json", b'{"hooks": {}, "hooks": {}}')
    with pytest.raises(UnusableFile, match="twice"):
        draft.put(("hooks", "Stop"), [])
