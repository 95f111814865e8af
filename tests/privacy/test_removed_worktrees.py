"""Sessions of a private repository's worktree, once that worktree is gone."""

import pytest

from tests.support.commands import data, run
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex


@pytest.fixture
def bank(machine, memory):
    return machine.repository("bank")


def removed(home, folder):
    session = Claude(home, home / folder)
    session.branch = "fix"
    return session.turn("Feed the quokka")


def test_a_session_that_was_refused_stays_refused(home, memory, bank):
    run("exclude", bank)
    git(bank, "worktree", "add", "-q", home / "ticket-7")
    assert memory.take(session := removed(home, "ticket-7")) == []
    git(bank, "worktree", "remove", home / "ticket-7")
    assert memory.take(session) == []


@pytest.mark.parametrize("folder", ["src/bank-fix", "src/bank.worktrees/a", "worktrees/ab12/bank"])
def test_a_worktree_is_known_by_its_name(home, memory, bank, folder):
    run("project", "set", bank, "--isolated")
    memory.take(session := removed(home, folder))
    assert memory.session(session.id).project == data("project", "show", bank)["id"]
    run("exclude", "~/src/ban[k]")
    assert memory.take(removed(home, folder)) == []


def test_a_worktree_is_known_by_its_remote(home, memory, bank):
    run("exclude", bank)
    stored = []
    for name in ("bank", "shop"):
        session, remote = Codex(home, home / "gone"), f"https://example.com/acme/{name}"
        session.path.write_text("")
        session.item("session_meta", id=session.id, cwd=session.cwd, git={"repository_url": remote})
        stored.append(bool(memory.take(session.turn("Feed the quokka"))))
    assert stored == [False, True]


@pytest.mark.parametrize("is_guarded", [False, True])
def test_with_no_sign_it_is_local_only_if_anything_is_private(home, memory, bank, is_guarded):
    if is_guarded:
        run("exclude", bank)
    assert memory.take(removed(home, "ticket-7"))
    assert data("project", "show", "ticket-7")["local_only"] == is_guarded
