"""Writing, naming and erasing entries."""

import json
import os
import pty
import re
import subprocess
import unicodedata
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.agents import AGENTS
from recalletta.errors import UsageError
from recalletta.kb import entries, paths
from recalletta.store import kb
from tests.mail.live import Live
from tests.support.commands import data, refused, run
from tests.support.machine import BIN

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def text_of(*arguments):
    return data("kb", "show", *arguments)["text"]


def test_every_edit_is_a_version_that_knows_its_parent_and_can_be_brought_back(shop):
    made = data("kb", "add", "deploy/staging", "# Staging\nUse blue.")
    assert (made["path"], made["title"], made["project"]) == (
        "deploy/staging.md",
        "Staging",
        "acme/shop",
    )
    (shop / "new.md").write_bytes("\ufeff\r\n# Staging\r\nUse green.\r\n\r\n".encode())
    run("kb", "edit", "deploy/staging", "--file", "new.md")
    assert "Unchanged" in run("kb", "edit", made["id"][:8], "# Staging\nUse green.").stdout
    run(
        "kb",
        "edit",
        "deploy/staging",
        stdin=run("kb", "show", "deploy/staging", "--version", 1).stdout,
    )

    third, second, first = data("kb", "history", "deploy/staging")
    assert [v["text"][-6:] for v in (first, second, third)] == [" blue.", "green.", " blue."]
    assert [v["parent_ids"] for v in (first, second, third)] == [
        [],
        [first["version_id"]],
        [second["version_id"]],
    ]
    assert "only 3 versions" in refused("kb", "show", "deploy/staging", "--version", 4)


def test_bad_text_is_refused_and_changes_nothing(shop):
    run("kb", "add", "a", "first")
    assert "kb edit" in refused("kb", "add", "A.MD", "second")
    assert "empty" in refused("kb", "edit", "a", stdin=" \n")
    assert "UTF-8" in refused("kb", "edit", "a", stdin=b"caf\xe9")
    assert "100,000" in refused("kb", "edit", "a", "x " * entries.MAX_CHARACTERS)
    assert "100,000" in refused("kb", "edit", "a", stdin=b"x" * 2**20)
    assert "no entry" in refused("kb", "edit", "b", "text")
    assert [v["text"] for v in data("kb", "history", "a")] == ["first"]


def test_spellings_of_a_path_name_one_entry(shop):
    run("kb", "add", "Menu/Café.md", "soup")
    for spelling in (
        "menu/CAFÉ",
        "./Menu//café.MD",
        "menu\\café",
        unicodedata.normalize("NFD", "menu/café"),
    ):
        assert text_of(spelling) == "soup"
    assert [entry["path"] for entry in data("kb", "list")] == ["Menu/Café.md"]


@pytest.mark.parametrize(
    "path",
    [
        "../up",
        "a/../b",
        "/etc/x",
        "\\x",
        "C:\\x",
        "~/x",
        "a\nb",
        "a\x1b[0m",
        "",
        "a/",
        ".md",
        ".git/x",
        "a.md/b",
        "NUL",
        "x" * 200,
        "\udcff",
    ],
    ids=ascii,
)
def test_a_path_that_is_no_plain_file_name_is_refused(path):
    with pytest.raises(UsageError):
        paths.normalize(path)


@given(
    st.lists(
        st.sampled_from([*"/\\. ~:a\t\0", "..", ".md", "e\u0301", "\u00a0"]) | st.text(max_size=2)
    ).map("".join)
)
def test_an_accepted_path_is_stable_and_stays_below_its_folder(spelling):
    try:
        path = paths.normalize(spelling)
    except UsageError:
        return
    assert paths.normalize(path) == path
    for pure in (PurePosixPath(path), PureWindowsPath(path)):
        assert not pure.anchor and ".." not in pure.parts


def test_a_global_entry_is_read_everywhere_but_changed_only_when_asked_for(shop, blog):
    run("kb", "add", "style", "for all", "--global")
    run("kb", "add", "style", "for the blog", "-r", blog)
    assert (text_of("style"), text_of("style", "-r", "blog")) == ("for all", "for the blog")
    assert "--global" in refused("kb", "remove", "style", "--yes")
    assert "--global" in refused("kb", "edit", "style", "other")
    assert [entry["project"] for entry in data("kb", "list", "-r", "blog")] == ["acme/blog", None]
    assert [project["name"] for project in data("project", "list")] == ["acme/blog"]


def test_moving_keeps_the_id_versions_and_pin_and_replaces_nothing(shop):
    made = data("kb", "add", "old", "one")
    run("kb", "add", "taken", "two")
    run("pin", "old")
    assert "exists" in refused("kb", "move", "old", "Taken")
    run("kb", "move", "old", "docs/new")
    run("kb", "move", "docs/new", "Docs/New")
    assert data("kb", "show", "docs/new") == made | {
        "proposals": [],
        "path": "Docs/New.md",
        "pinned": True,
        "text": "one",
    }
    assert [hit["id"] for hit in data("kb", "search", "docs")] == [made["id"]]
    assert "no entry" in refused("kb", "show", "old")


def test_secrets_never_reach_the_store(shop, machine):
    assert "secret" in run("kb", "add", "keys", f"token {KEY[:9]}\x1b[0m{KEY[9:]}").stderr
    assert "secret" in refused("kb", "add", KEY, "text")
    assert "secret" in refused("kb", "move", "keys", KEY)
    assert machine.traces(KEY[4:].lower()) == []


def test_removing_asks_first_and_erases_every_version_from_the_bytes(shop, machine):
    made = data("kb", "add", "wombat", "the quokka " * 2000)
    run("kb", "edit", "wombat", "the numbat")
    run("pin", "wombat")
    assert "--yes" in refused("kb", "remove", "wombat")
    assert machine.traces("quokka")
    machine.run("kb", "remove", "wombat", "--yes", cwd=shop)
    assert [machine.traces(word) for word in ("quokka", "numbat", "wombat")] == [[], [], []]
    assert data("kb", "search", "numbat") == data("pin", "--list") == []
    assert machine.sql("SELECT id FROM entry_tombstones") == [(made["id"],)]


def test_a_better_redactor_reaches_paths_old_versions_and_search(shop, memory):
    run("kb", "add", "on-quokka", "the quokka sleeps")
    run("kb", "edit", "on-quokka", "the quokka wakes")
    assert (
        kb.redact_again(memory.store, lambda text: text.replace("quokka", "[REDACTED:custom]")) == 1
    )
    (hit,) = data("kb", "search", "wakes")
    assert "quokka" not in str([hit, data("kb", "history", hit["path"])])
    assert data("kb", "search", "quokka") == []


def test_a_command_run_from_an_agents_shell_is_marked_as_its(shop, monkeypatch):
    assert data("kb", "add", "a", "mine")["author"] == "user"
    monkeypatch.setenv(AGENTS["claude"].process.session_variable, "1234")
    assert data("kb", "edit", "a", "its")["author"] == "agent"


def test_so_is_one_from_an_agent_that_sets_no_variable(shop, machine):
    agent = Live(machine, shop, "gemini")
    try:
        _, out, _ = agent.run("recalletta", "kb", "add", "a", "its", "--json").result()
    finally:
        agent.kill()
    assert json.loads(out)["author"] == "agent"


@pytest.mark.slow
def test_the_editor_gets_the_text_and_what_cannot_be_saved_is_kept(shop, machine, home):
    def edit(script):
        (home / "my editor").write_text(script)
        editor = {"EDITOR": f"sh '{home}/my editor'", "TMPDIR": str(home / "tmp")}
        ours, theirs = pty.openpty()
        subprocess.run(
            [BIN / "recalletta", "kb", "edit", "a"],
            stdin=theirs,
            stderr=theirs,
            env=machine.environment(editor),
            check=False,
        )
        os.write(theirs, b".")
        said = os.read(ours, 4096).decode()
        os.close(ours), os.close(theirs)
        return said

    (home / "tmp").mkdir()
    run("kb", "add", "a", "one")
    edit('echo two >> "$1"')
    assert text_of("a") == "one\ntwo" and not any((home / "tmp").iterdir())
    kept = re.search(r"is in (\S+\.md)", edit('echo three >> "$1"; exit 1'))[1]
    assert (text_of("a"), Path(kept).read_text()) == ("one\ntwo", "one\ntwo\nthree\n")
