"""One conversation is in one project, even if its worktree is gone or its remote was mistyped."""

import shutil

import pytest
from msgspec.structs import replace

from recalletta.model import Project, stable_id
from recalletta.store import projects, sessions, sharing, transcript_offsets
from tests.support.commands import run
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex

TYPO = "example.com/acme/shpo"


@pytest.fixture
def shop(machine, memory):
    return machine.repository("shop")


def project_of(memory, transcript):
    memory.take(transcript)
    return projects.get(memory.store, memory.session(transcript.id).project)


def names(memory):
    return sorted(projects.names_by_id(memory.store).values())


def on_branch(home, folder, branch):
    session = Claude(home, folder)
    session.branch = branch
    return session.turn("Feed the quokka")


def in_removed_worktree(home, repository, folder, branch="add-coupons"):
    git(repository, "worktree", "add", "-q", "-b", branch, home / folder)
    git(repository, "worktree", "remove", home / folder)
    return on_branch(home, home / folder, branch)


def recorded(home, folder, **facts):
    session = Codex(home, folder)
    session.path.write_text("")
    session.item("session_meta", id=session.id, cwd=session.cwd, git=facts)
    return session.turn("Feed the quokka")


def misfile(memory, transcript, name, alias):
    """Put a session in a project of its own, as 0.1.0 did, and have its transcript read again."""
    stray = Project(id=stable_id("project", alias), name=name, aliases=[alias])
    stray = projects.save(memory.store, stray)
    memory.take(transcript)
    sessions.save(memory.store, replace(memory.session(transcript.id), project=stray.id))
    transcript_offsets.rewind_all(memory.store)
    return stray


@pytest.mark.parametrize("is_read_first", [True, False])
@pytest.mark.parametrize(
    "folder",
    [
        "src/shop/.claude/worktrees/otter",
        "src/shop-coupons",
        "src/ticket-7",
        "src/shop.worktrees/coupons",
        "far/away/workspaces/shop/lisbon",
    ],
)
def test_a_removed_worktree_belongs_to_its_repository(home, memory, shop, folder, is_read_first):
    both = [in_removed_worktree(home, shop, folder), on_branch(home, shop, "main")]
    for session in both if is_read_first else reversed(both):
        memory.take(session)
    assert [project_of(memory, session).name for session in both] == ["acme/shop"] * 2
    assert names(memory) == ["acme/shop"]


def test_files_of_a_removed_worktree_are_named_as_in_the_repository(home, memory, shop):
    session = in_removed_worktree(home, shop, "src/shop/.claude/worktrees/otter")
    memory.take(session.edit("cart.py"))
    assert sessions.touched_files(memory.store, memory.session(session.id).id) == ["cart.py"]


@pytest.mark.parametrize("how", ["--no-ff", "--ff-only", "packed"])
def test_a_branch_counts_after_it_was_merged_or_packed(home, memory, shop, how):
    session = in_removed_worktree(home, shop, "src/shop-coupons")
    if how == "packed":
        git(shop, "pack-refs", "--all")
    else:
        git(shop, "switch", "-q", "add-coupons")
        git(shop, "commit", "--allow-empty", "-qm", "Add coupons")
        git(shop, "switch", "-q", "main")
        git(shop, "merge", how, "--no-edit", "add-coupons")
        git(shop, "branch", "-d", "add-coupons")
    assert project_of(memory, session).name == "acme/shop"


def test_a_commit_is_evidence_for_all_sessions_of_the_folder(home, memory, shop):
    earlier = on_branch(home, home / "src/gone", "main")
    assert project_of(memory, earlier).name == "gone"
    memory.take(recorded(home, home / "src/gone", commit_hash=git(shop, "rev-parse", "HEAD")))
    assert project_of(memory, earlier).name == "acme/shop"


@pytest.mark.parametrize(
    ("folder", "branch"),
    [
        ("shop-docs", "elsewhere-1"),  # only the name fits
        ("shop-docs", "develop"),
        ("blog", "fix"),
        ("blog", "in-both"),
        ("bank-copy", "in-shop"),
    ],
)
def test_weak_evidence_joins_no_project(home, machine, memory, shop, folder, branch):
    git(machine.repository("bank"), "branch", "in-both")
    for name in ("develop", "fix", "in-both", "in-shop"):
        git(shop, "branch", name)
    assert project_of(memory, on_branch(home, home / "src" / folder, branch)).name == folder


def test_evidence_does_not_lift_the_default_of_local_only(home, machine, memory, shop):
    run("exclude", machine.repository("bank"))
    assert project_of(memory, in_removed_worktree(home, shop, "src/ticket-7")).local_only
    assert not project_of(memory, on_branch(home, shop, "main")).local_only


def test_a_removed_worktree_joins_its_local_only_repository(home, memory, shop):
    run("project", "set", shop, "--local-only")
    assert project_of(memory, in_removed_worktree(home, shop, "src/ticket-7")).name == "acme/shop"


@pytest.mark.parametrize("choice", [None, "rename", "isolate", "share"])
def test_a_misfiled_worktree_moves_unless_the_user_chose(home, memory, shop, choice):
    session = on_branch(home, home / "src/ticket-7", "add-coupons")
    stray = project_of(memory, session)
    git(shop, "branch", "add-coupons")
    if choice == "rename":
        run("project", "rename", "ticket-7", "coupons")
    elif choice == "isolate":
        run("project", "set", "ticket-7", "--isolated")
    elif choice == "share":
        shared = stable_id("project", "remote:example.com/acme/shop")
        sharing.GIVEN_SHARES.set(memory.store, [{"project": shared}])
    transcript_offsets.rewind_all(memory.store)
    assert (project_of(memory, session).id == stray.id) == bool(choice)


@pytest.mark.parametrize("url", ["https://example.com/..git", f"https://{TYPO}.git"])
def test_a_mistyped_remote_makes_no_project(home, memory, shop, url):
    commit = git(shop, "rev-parse", "HEAD") if TYPO in url else "0" * 40
    memory.take(recorded(home, shop, repository_url=url, commit_hash=commit))
    assert names(memory) == ["acme/shop"]


def test_another_repository_in_the_folder_swallows_no_session(home, machine, memory, shop):
    commit = git(shop, "rev-parse", "HEAD")
    shutil.rmtree(shop)
    machine.repository("bank").rename(shop)
    session = recorded(home, shop, repository_url="git@example.com:acme/shop", commit_hash=commit)
    for _ in range(2):
        assert project_of(memory, session).name == "acme/shop"
        transcript_offsets.rewind_all(memory.store)


def test_a_remote_with_a_clone_of_its_own_is_no_mistake(home, memory, shop):
    git(home, "clone", "-q", shop, "fork")
    git(home / "fork", "remote", "set-url", "origin", "git@example.com:me/shop.git")
    memory.take(on_branch(home, shop, "main"))
    facts = {"repository_url": "git@example.com:acme/shop"}
    session = recorded(home, home / "fork", commit_hash=git(shop, "rev-parse", "HEAD"), **facts)
    assert project_of(memory, session).name == "acme/shop"


def test_the_project_of_an_impossible_remote_goes_when_it_is_reread(home, memory, shop):
    session = recorded(home, shop, repository_url="https://example.com/..git")
    misfile(memory, session, ".", "remote:example.com/.")
    assert projects.list_remotes(project_of(memory, session)) == ["example.com/acme/shop"]
    assert names(memory) == ["acme/shop"]


@pytest.mark.parametrize("is_private", [False, True])
def test_a_session_leaves_a_mistyped_remote_unless_that_is_private(home, memory, shop, is_private):
    commit = git(shop, "rev-parse", "HEAD")
    session = recorded(home, shop, repository_url=f"https://{TYPO}", commit_hash=commit)
    stray = misfile(memory, session, "acme/shpo", f"remote:{TYPO}")
    projects.save(memory.store, replace(stray, local_only=is_private))
    assert project_of(memory, session).name == ("acme/shpo" if is_private else "acme/shop")
