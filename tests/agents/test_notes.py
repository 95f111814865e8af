"""The formats of the agents' own memories."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta.agents.claude import notes as claude
from recalletta.agents.codex import notes as codex
from tests.support.notes import codex_group


@pytest.mark.parametrize(
    ("folder", "name"),  # as Claude Code 2.1.358 named them
    [
        ("/tmp/memprobe/w/my_répo.x😀", "-tmp-memprobe-w-my-r-po-x--"),
        (
            f"/tmp/memprobe/w/{'a' * 120}/{'b_' * 60}",
            f"-tmp-memprobe-w-{'a' * 120}{'-b' * 32}-j20a2y",
        ),
    ],
    ids=["punctuation", "long"],
)
def test_a_folder_gets_the_name_that_claude_gives_it(folder, name):
    assert claude.to_folder_name(folder) == name


@pytest.mark.parametrize(
    "head",
    [
        'name: db\ndescription: "Use: port 5433"\ntype: project\noriginSessionId: s1',
        "description: >-\n  Use: port\n  5433\nmetadata: \n  originSessionId: s1\n  type: user",
        "description: 'Use: port\n  5433'\nmetadata:\n  originSessionId: 's1'",
    ],
)
def test_front_matter_gives_the_title_and_the_session(head):
    (note,) = claude.parse_file("/m/db.md", f"---\n{head}\n---\n\nIt is local.\n", 7)
    assert note == ("/m/db.md", "Use: port 5433", "It is local.", 7, (), ("s1",))


def test_the_index_counts_only_for_what_is_more_than_links():
    text = "# Memory\n\n## Topics\n- [Db](db.md) — the port\n\n## Build\n- Run make twice.\n"
    found = claude.parse_file("/m/MEMORY.md", text, 7)
    assert [(note.title, note.text) for note in found] == [("Build", "- Run make twice.")]


def test_a_task_group_names_every_folder_and_thread(home):
    sources = ("/src/my shop (old)", "t1"), ("/src/blog", "t2")
    text = "Run make\n  twice. [Task 2]\n- Then wait."
    path = codex_group(home, "Builds", text, *sources, applies_to="/src/a (and ~/b)")
    first, second = codex.parse_handbook("f", path.read_text(), 7)
    assert (first.title, first.text, second.text) == ("Builds", "Run make\n  twice.", "Then wait.")
    assert first.folders == ("/src/my shop (old)", "/src/blog", "/src/a", f"{home}/b")
    assert (first.sessions, first.at) == (("t1", "t2"), 1773482400000)


_PIECES = (
    *("---\n", "\n", "\n\n", "# ", "## ", "- ", "description:", "originSessionId: ", '"', "[", "~"),
    *("# Task Group:", "applies_to: cwd=", "(cwd=", "thread_id=", "updated_at=", "cwd: ", "x", "/"),
    *("thread_id: ", "](a.md)", "9999-12-31T23:59:59-23:00", "[Task 1]", ")", "é"),
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=40).map("".join))
def test_any_text_parses_into_notes_that_say_something(text):
    for parse in (claude.parse_file, codex.parse_handbook, codex.parse_summary):
        assert all(note.text.strip() for note in parse("/m/MEMORY.md", text, 7))
