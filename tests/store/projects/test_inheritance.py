"""Privacy follows a repository that is moved or cloned, and covers what is nested in it."""

import sqlite3
from contextlib import closing

import pytest

from recalletta.store import projects, schema
from recalletta.store.database import Store
from tests.support.machine import Machine, git
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

FLAGS = {"--local-only": (True, False), "--isolated": (False, True)}


@pytest.fixture
def project_of(home, memory):
    def project_of(folder):
        memory.take(session := Claude(home, folder).prompt("hello"))
        found = memory.session(session.id)
        return found and projects.get(memory.store, found.project)

    return project_of


@pytest.mark.parametrize("flag", FLAGS)
def test_a_moved_or_cloned_repository_stays_private_as_another_project(
    flag, home, machine, project_of
):
    diary, other = machine.repository("diary", None), machine.repository("other", None)
    git(diary, "commit", "--allow-empty", "-qm", "Second")
    machine.run("project", "set", diary, flag)
    first = project_of(diary)
    git(home, "clone", "-q", diary, "clone")
    git(home, "clone", "-q", "--depth=1", diary.as_uri(), "shallow")
    diary.rename(home / "journal")
    copies = [project_of(home / name) for name in ("journal", "clone", "shallow")]
    assert {copy.privacy_rank for copy in copies} == {FLAGS[flag]}
    assert first.id not in {copy.id for copy in copies}
    assert not project_of(other).is_private


def test_a_repository_that_is_moved_over_a_known_folder_stays_private(home, machine, project_of):
    diary = machine.repository("diary", None)
    machine.run("project", "set", diary, "--local-only")
    assert not project_of(home / "notes").local_only
    diary.rename(home / "notes")
    assert project_of(home / "notes").local_only


def test_a_private_fork_leaves_its_known_upstream_alone(home, machine, project_of):
    shop = machine.repository()
    project_of(shop)
    for name, owner in (("fork", "me"), ("again", "acme")):
        git(home, "clone", "-q", shop, name)
        git(home / name, "remote", "set-url", "origin", f"git@example.com:{owner}/shop.git")
    machine.run("project", "set", home / "fork", "--local-only")
    assert not project_of(shop).local_only
    assert not project_of(home / "again").local_only


def test_a_first_commit_that_follows_the_flag_counts(home, machine, project_of):
    git(home, "init", "-q", "diary")
    machine.run("project", "set", home / "diary", "--local-only")
    git(home / "diary", "commit", "--allow-empty", "-qm", "First")
    machine.run("import")
    (home / "diary").rename(home / "journal")
    assert project_of(home / "journal").local_only


def test_the_upgrade_learns_the_commits_of_what_was_marked_before(
    home, machine, memory, project_of
):
    diary = machine.repository("diary", None)
    nested = machine.repository("diary/tool")
    project_of(diary), project_of(nested)
    memory.store.run("UPDATE projects SET local_only = 1 WHERE name = 'diary'")
    machine.data.rename(home / "new")
    machine.data.mkdir()
    with Store(path=home / "new/store.db") as new:
        copy_as_first_release(new, machine.data / "store.db")
    machine.run("status")
    diary.rename(home / "journal")
    Claude(home, home / "journal").prompt("hello")
    machine.run("import")
    listed = {project["name"]: project["local_only"] for project in machine.json("project", "list")}
    assert listed == {"diary": True, "acme/tool": True, "journal": True}


def copy_as_first_release(store, path):
    """Write a store of format 9 that has only these projects."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript((schema.MIGRATIONS_FOLDER / "0009_baseline.sql").read_text())
        db.execute("PRAGMA user_version = 9")
        db.execute("ATTACH ? AS new", [str(store.path)])
        db.execute("REPLACE INTO meta SELECT * FROM new.meta WHERE key = 'machine'")
        columns = "id, name, called, local_only, isolated, revision, isolation_revision"
        db.execute(f"INSERT INTO projects ({columns}) SELECT {columns} FROM new.projects")
        db.execute("INSERT INTO aliases SELECT * FROM new.aliases")


def test_private_folders_follow_a_home_that_moves(home):
    before = Machine(home / "before")
    (before.home / "notes/2026").mkdir(parents=True)
    (before.home / "public").mkdir()
    before.run("project", "set", before.home / "notes", "--local-only")
    after = Machine(before.home.rename(home / "after"))
    for folder in ("notes", "notes/2026", "public"):
        Claude(after.home, after.home / folder).prompt("hello")
    after.run("import")
    listed = [(p["name"], p["local_only"], p["sessions"]) for p in after.json("project", "list")]
    assert listed == [("2026", True, 1), ("notes", True, 1), ("public", False, 1)]


def test_no_commit_of_a_private_repository_is_uploaded_or_exported(home, machine, service):
    diary = machine.repository("diary", None)
    root = git(diary, "rev-parse", "HEAD")
    git(diary, "commit", "--allow-empty", "-qm", "Second")
    machine.log_in(service)
    machine.run("project", "set", diary, "--isolated")
    Claude(home, diary.rename(home / "journal")).turn("the okapi")
    machine.run("import")
    assert machine.json("sync")["sent"]
    assert root not in machine.run("export").stdout
    stored = [path for path in (home.parent / "service").rglob("*") if path.is_file()]
    assert any(b"journal" in path.read_bytes() for path in stored)
    assert not any(root.encode() in path.read_bytes() for path in stored)


@pytest.fixture
def family(home, machine):
    """A repository, and every kind of folder that belongs to it."""
    shop, library = machine.repository(), machine.repository("library")
    allow = ("-c", "protocol.file.allow=always")
    git(shop, *allow, "submodule", "add", "-q", library, "vendor/library")
    git(shop, "commit", "-qm", "Add the library")
    git(shop / "vendor/library", "worktree", "add", "-q", home / "library-tree")
    nested = machine.repository("shop/tool")
    git(nested, "worktree", "add", "-q", home / "tool-tree")
    git(shop, "worktree", "add", "-q", home / "tree")
    git(home, "init", "-q", "tree/scratch")
    outside = ("library-tree", "tool-tree", "tree/scratch")
    return shop, [*(home / name for name in outside), shop / "vendor/library", nested]


@pytest.mark.parametrize("is_seen_first", [False, True])
@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_covers_submodules_nested_repositories_and_their_worktrees(
    flag, is_seen_first, family, machine, memory, project_of
):
    shop, members = family
    seen = [project_of(member).id for member in members] if is_seen_first else []
    machine.run("project", "set", shop, flag)
    seen = seen or [project_of(member).id for member in members]
    assert {projects.get(memory.store, project).privacy_rank for project in seen} == {FLAGS[flag]}
    assert not project_of(machine.repository("other")).is_private


def test_an_exclusion_covers_submodules_nested_repositories_and_their_worktrees(
    home, family, machine, project_of
):
    shop, members = family
    machine.run("exclude", shop / "vendor/library")
    assert project_of(home / "library-tree") is None
    machine.run("exclude", shop)
    assert [project_of(member) for member in members] == [None] * len(members)


def test_a_session_that_moves_into_a_renamed_repository_becomes_private(home, machine, memory):
    diary = machine.repository("diary", None)
    machine.run("project", "set", diary, "--local-only")
    session = Claude(home, machine.repository()).prompt("hello")
    session.cwd = str(diary.rename(home / "journal"))
    memory.take(session.prompt("the okapi"))
    assert projects.get(memory.store, memory.session(session.id).project).local_only


def test_an_inherited_flag_can_be_taken_off(machine, project_of):
    shop, tool = machine.repository(), machine.repository("shop/tool")
    machine.run("project", "set", shop, "--isolated")
    assert project_of(tool).isolated
    machine.run("project", "set", tool, "--no-isolated")
    machine.run("import")
    assert not project_of(tool).isolated
    machine.run("project", "set", shop, "--no-isolated")
    machine.run("project", "set", shop, "--isolated")
    assert project_of(tool).isolated


def test_isolation_from_another_machine_covers_what_is_nested_here(home, machine, service):
    other = Machine(home / "other")
    key = machine.log_in(service)
    other.log_in_at(service.url, key)
    for folder in (machine.repository(), machine.repository("shop/tool")):
        Claude(home, folder).prompt("hello")
    Claude(other.home, other.repository()).prompt("hello")
    for user in (machine, other):
        user.run("import")
    other.run("project", "set", "acme/shop", "--isolated")
    other.run("sync")
    machine.run("sync")
    assert machine.json("project", "show", "acme/tool")["isolated"]


@pytest.mark.parametrize("flag", ["local_only", "isolated"])
def test_a_plain_folder_stays_private_when_it_is_renamed(machine, flag):
    (notes := machine.home / "notes").mkdir()
    (notes / "plan.md").touch()
    machine.run("project", "set", notes, "--" + flag.replace("_", "-"))
    (renamed := notes.rename(machine.home / "journal") / "2027").mkdir()
    (other := machine.home / "other").mkdir()
    for folder in (renamed, other):
        Claude(machine.home, folder).turn("Plan the year")
    machine.run("import")
    flags = [machine.json("project", "show", folder)[flag] for folder in (renamed, other)]
    assert flags == [True, False]


@pytest.mark.parametrize("entry", ["clients", "clients/shop", "clients/s*", "clients/shop/secret"])
@pytest.mark.parametrize("git_dir", ["shop.git", "stores/.git"])
def test_an_exclusion_covers_the_worktrees_of_a_repository_with_a_separate_git_folder(
    entry, git_dir, home, machine, project_of
):
    shop = machine.repository("clients/shop", None)
    (home / "stores").mkdir()
    git(shop, "init", "-q", "--separate-git-dir", home / git_dir)
    git(shop, "worktree", "add", "-q", home / "tree")
    for root in (shop, home / "tree"):
        (root / "secret").mkdir()
    machine.run("exclude", shop.parents[1] / entry)
    assert project_of(home / "tree/secret") is None
    assert bool(project_of(home / "tree")) == entry.endswith("secret")
    assert project_of(machine.repository("other"))
