import shutil
import unicodedata

import pytest

from recalletta import config
from recalletta.errors import RecallettaError
from recalletta.store import projects
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex, Gemini

pytestmark = pytest.mark.slow


@pytest.fixture
def project_of(home, memory):
    def project_of(folder):
        session = Claude(home, folder).prompt("hello")
        memory.take(session)
        return projects.get(memory.store, memory.session(session.id).project)

    return project_of


def test_every_way_into_a_repository_is_one_project(home, machine, project_of):
    shop = machine.repository()
    git(shop, "worktree", "add", "-q", home / "tree")
    git(shop, "worktree", "add", "-q", home / "deleted-tree")
    (home / "link").symlink_to(shop)
    clone = machine.repository("elsewhere", "https://user:sesame99@Example.com/Acme/shop/")
    first = project_of(shop)
    assert first.name == "acme/shop"
    shutil.rmtree(home / "deleted-tree")
    for folder in (
        shop / "sub/dir",
        home / "tree",
        home / "link",
        clone,
        home / "deleted-tree/sub",
    ):
        assert project_of(folder).id == first.id
    assert machine.traces("sesame99") == []


def test_unrelated_folders_of_one_name_are_two_projects(machine, home, project_of):
    found = [project_of(machine.repository(f"{owner}/api", None)) for owner in "ab"]
    found += [project_of(home / "a_b"), project_of(home / "a-b")]
    assert len({project.id for project in found}) == len({project.name for project in found}) == 4


def test_composed_and_decomposed_accents_are_one_project(home, project_of):
    assert (
        project_of(home / "café").id == project_of(home / unicodedata.normalize("NFD", "café")).id
    )


def test_gaining_a_remote_keeps_the_project_and_changing_it_keeps_it_private(machine, project_of):
    shop = machine.repository(remote=None)
    machine.run("project", "set", "--local-only", cwd=shop)
    before = project_of(shop)
    git(shop, "remote", "add", "origin", "git@example.com:acme/shop.git")
    assert (project_of(shop).id, project_of(shop).name) == (before.id, "acme/shop")
    git(shop, "remote", "set-url", "origin", "git@example.com:other/thing.git")
    assert (project_of(shop).name, project_of(shop).local_only) == ("other/thing", True)


def test_a_remote_in_the_transcript_names_a_folder_that_is_gone(home, machine, memory):
    session = Codex(home, "/gone/shop")
    session.path.write_bytes(b"")
    remote = {"repository_url": "https://x:sesame99@example.com/acme/shop.git"}
    memory.take(
        session.item("session_meta", id=session.id, cwd="/gone/shop", git=remote).turn("hi")
    )
    assert machine.sessions()[0]["project"] == "acme/shop"
    assert machine.traces("sesame99") == []


def test_a_repository_in_a_parent_folder_can_be_overridden(home, machine, project_of):
    shop = machine.repository()
    machine.run("config", "set", "project.roots", shop / "tool")
    assert project_of(shop / "tool/src").name == "tool"
    git(home, "init", "-q")
    assert project_of(home / "scratch").name == "scratch"


def test_the_branch_and_commit_come_from_git_when_the_agent_records_none(home, machine, memory):
    shop = machine.repository()
    git(shop, "checkout", "-qb", "fix/tax")
    session, commit = Gemini(home, shop).turn("hello"), git(shop, "rev-parse", "HEAD")
    later = {"GIT_COMMITTER_DATE": "2099-01-01T00:00:00Z"}
    git(shop, "commit", "--allow-empty", "-qm", "Later", env=later)
    git(shop, "checkout", "-q", "main", env=later)
    memory.take(session)
    assert (memory.session(session.id).branch, memory.session(session.id).commit) == (
        "fix/tax",
        commit,
    )


def test_a_project_is_found_by_any_of_its_names(machine, memory, project_of):
    shop = machine.repository()
    project = project_of(shop)
    for name in (
        "acme/shop",
        "SHOP",
        "https://example.com/acme/shop.git",
        str(shop),
        "src/shop",
        project.id,
    ):
        assert projects.resolve(memory.store, config.load(), name).id == project.id
    project_of(machine.repository("fork", "git@example.com:me/shop.git"))
    with pytest.raises(RecallettaError, match="more than one project: acme/shop, me/shop"):
        projects.resolve(memory.store, config.load(), "shop")


def test_a_local_only_project_is_remembered_but_not_uploaded(home, machine, service):
    private = machine.repository("private")
    machine.run("project", "set", "--local-only", cwd=private)
    session = Claude(home, private).turn("the lemur")
    machine.log_in(service)
    machine.run("import")
    assert machine.json("sync")["sent"] == 1  # the choice, which holds only hashes
    assert machine.found("lemur", "--remote") == []
    assert machine.found("lemur") == [session.id]
    machine.run("project", "set", "-r", "acme/private", "--no-local-only")
    machine.run("sync")
    assert machine.found("lemur", "--remote") == [session.id]


def test_an_isolated_project_shows_only_from_inside_or_by_name(home, machine, service):
    work, play = machine.repository("work"), machine.repository("play")
    session = Claude(home, work).turn("the lemur")
    machine.log_in(service)
    machine.run("import")
    machine.run("project", "set", "work", "--isolated")
    machine.run("sync")
    for where in ([], ["--remote"]):
        assert machine.found("lemur", *where, cwd=play) == []
        assert machine.found("lemur", *where, cwd=work) == [session.id]
        assert machine.found("lemur", *where, "-r", "work", cwd=play) == [session.id]
    assert machine.sessions(cwd=play) == []
    assert "lemur" not in machine.run("start", "lemur").stdout


def test_a_new_project_inside_a_local_only_one_is_local_only(home, machine, project_of):
    (home / "src/older").mkdir(parents=True)
    project_of(home / "src/older")
    assert "older" in machine.run("project", "set", home / "src", "--local-only").stderr
    machine.run("project", "set", home, "--local-only")
    assert project_of(home / "src/notes/2026").local_only
    assert project_of(machine.repository()).local_only
    assert not project_of(home / "elsewhere").local_only


def test_a_transcript_with_only_its_folders_hash_follows_that_folder(home, machine, memory):
    def filed_by_hash(folder):
        folder.mkdir()
        session = Gemini(home, folder).turn("hello")
        project = session.path.parents[1]
        (project / ".project_root").unlink()
        session.path = project.rename(project.with_name(session.hash)) / "chats" / session.path.name
        return session

    excluded, private, unknown = (filed_by_hash(home / name) for name in ("a", "b", "c"))
    machine.run("exclude", excluded.cwd)
    machine.run("project", "set", private.cwd, "--local-only")
    assert memory.take(excluded) == memory.take(unknown) == []  # which may lie below `excluded`
    assert memory.take(private) == ["hello", "Done."]
    assert projects.get(memory.store, memory.session(private.id).project).local_only


def test_a_session_that_moves_into_a_local_only_project_stays_local(home, machine, service):
    private = machine.repository("private")
    machine.run("project", "set", "--local-only", cwd=private)
    session = Claude(home, machine.repository()).turn("begun in the open")
    session.cwd = str(private)
    session.turn("the lemur")
    machine.log_in(service)
    machine.run("import")
    machine.run("sync")
    assert machine.found("lemur") == [session.id]
    assert machine.found("lemur", "--remote") == []


def test_a_session_that_moves_into_an_isolated_project_is_hidden_with_it(home, machine):
    work, play = machine.repository("work"), machine.repository("play")
    machine.run("project", "set", "--isolated", cwd=work)
    session = Claude(home, play).turn("begun in the open")
    session.cwd = str(work)
    session.turn("the lemur")
    machine.run("import")
    assert machine.found("lemur", cwd=play) == []
    assert machine.found("lemur", cwd=work) == [session.id]


def test_a_repository_stays_one_project_from_before_its_first_commit(home, project_of):
    git(home, "init", "-q", shop := home / "shop")
    first = project_of(shop)
    git(shop, "commit", "--allow-empty", "-qm", "First")
    git(shop, "checkout", "-q", "--detach")
    assert project_of(shop / "sub").id == first.id
    shutil.rmtree(shop)
    assert project_of(shop / "sub").id == first.id


def test_a_moved_clone_keeps_its_project(home, machine, project_of):
    first = project_of(shop := machine.repository())
    assert project_of(shop.rename(home / "moved")).id == first.id
