"""`project show`, `rename`, `merge` and `link`."""

import pytest

from recalletta.store import projects, rules
from tests.support.commands import data, refused, run
from tests.support.machine import git
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


@pytest.fixture
def name_at(home, memory):
    """The project that a new session in a folder gets."""

    def name_at(folder):
        memory.take(session := Claude(home, folder).prompt("hello"))
        return projects.get(memory.store, memory.session(session.id).project).name

    return name_at


def test_a_given_name_outlasts_new_sessions_clones_and_a_first_remote(machine, name_at):
    shop = machine.repository(remote=None)
    name_at(shop), name_at(machine.repository("blog"))
    run("project", "rename", "shop", "Store")
    git(shop, "remote", "add", "origin", "git@example.com:acme/shop.git")
    clone = machine.repository("clone", "https://example.com/acme/shop")
    assert name_at(shop) == name_at(clone) == "Store"
    shown = data("project", "show", "acme/shop")
    assert (shown["remotes"], shown["folders"]) == (
        ["example.com/acme/shop"],
        [str(clone), str(shop)],
    )
    assert "merge" in refused("project", "rename", "store", "ACME/blog")
    for name in ("", "a\nb", "all", "/tmp", "..", "host.com:a/b", "x" * 101):
        assert "cannot name" in refused("project", "rename", "store", name)


def test_merging_moves_everything_keeps_colliding_entries_and_lasts(machine, memory, home, name_at):
    old, new = machine.repository("old"), machine.repository("new")
    name_at(old), name_at(new)
    for folder, path in ((old, "db"), (new, "DB"), (old, "db-2")):
        run("kb", "add", path, f"{path} of {folder.name}", "-r", folder)
    run("pin", "db", "-r", old)
    run("project", "set", "old", "--local-only")
    source = data("project", "show", "old")["id"]
    rule = rules.save(
        memory.store, rules.RuleRow("a" * 32, source, "Use pnpm.", "active", "correct")
    )
    run("export", "-o", home / "before.jsonl")

    assert "--yes" in refused("project", "merge", "old", "new")
    merged = data("project", "merge", "old", "new", "--yes")
    assert (merged["sessions"], merged["local_only"]) == (2, True)
    assert [(e["path"], e["title"], e["pinned"]) for e in data("kb", "list", "-r", "new")] == [
        ("db-2.md", "db-2 of old", False),
        ("db-3.md", "db of old", True),
        ("DB.md", "DB of new", False),
    ]
    moved = rules.get(memory.store, rule.id)
    assert moved.project == merged["id"] and moved.revision > rule.revision

    run("import", home / "before.jsonl")
    assert (
        name_at(old)
        == name_at(machine.repository("again", "git@example.com:acme/old"))
        == "acme/new"
    )
    assert [project["sessions"] for project in data("project", "list")] == [4]
    assert "Both are" in refused("project", "merge", "old", "new", "--yes")


def test_merge_knows_every_table_that_names_a_project(memory):
    columns = """SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
        WHERE t.type = 'table' AND c.name GLOB 'project*'"""
    moved_apart = {(table, "project") for table in ("aliases", "sessions", "entries")}
    assert set(memory.store.rows(columns)) == {*projects.REFERRING_COLUMNS, *moved_apart}


def test_the_service_learns_of_a_merge_and_a_rename(machine, service, name_at):
    name_at(machine.repository("old")), name_at(machine.repository("new"))
    machine.env["RECALLETTA_NO_DAEMON"] = "1"
    machine.log_in(service)
    run("sync")
    run("project", "merge", "old", "new", "--yes"), run("project", "rename", "new", "Store")
    run("sync")
    assert [hit["project"] for hit in data("search", "hello", "--remote")] == ["Store", "Store"]


def test_a_linked_folder_holds_for_what_is_below_it_but_no_other_project(machine, home, name_at):
    name_at(machine.repository())
    (home / "src/notes").mkdir()
    name_at(home / "src/notes")
    run("project", "link", "shop", home / "src")
    assert name_at(home / "src") == name_at(home / "src/deep/er") == "acme/shop"
    assert (name_at(home / "src/notes"), name_at(machine.repository("blog"))) == (
        "notes",
        "acme/blog",
    )


def test_a_link_outranks_a_remote_also_in_a_subfolder_or_worktree(machine, home, name_at):
    name_at(machine.repository())
    mono, fork = machine.repository("mono"), machine.repository("fork")
    (mono / "web").mkdir()
    name_at(mono)
    assert "project merge" in run("project", "link", "shop", mono / "web").stderr
    run("project", "link", "shop", fork)
    git(mono, "worktree", "add", "-q", home / "tree")
    assert {name_at(f) for f in (mono / "web/src", home / "tree/web", fork, fork / "a")} == {
        "acme/shop"
    }
    assert name_at(mono) == name_at(home / "tree") == "acme/mono"
    run("project", "link", "mono", mono / "web")
    assert name_at(mono / "web") == "acme/mono"


def test_a_linked_remote_holds_for_every_clone_and_loses_its_token(machine, name_at):
    name_at(machine.repository()), name_at(machine.repository("blog"))
    run("project", "link", "acme/shop", "https://me:sesame99@example.com/acme/fork.git")
    run("project", "link", "acme/shop", "example.com/acme/mirror")
    assert (
        name_at(machine.repository("fork")) == name_at(machine.repository("mirror")) == "acme/shop"
    )
    assert machine.traces("sesame99") == []
    assert "merge" in refused("project", "link", "acme/shop", "example.com/acme/blog")
    assert "neither" in refused("project", "link", "acme/shop", "no/such/folder")


def test_a_link_never_undoes_a_wish_for_privacy(machine, name_at):
    name_at(machine.repository())
    secret = machine.repository("secret")
    run("project", "set", secret, "--local-only")
    assert "more private" in refused("project", "link", "shop", secret)
    assert name_at(secret) == "acme/secret"
