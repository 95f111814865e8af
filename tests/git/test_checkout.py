"""Repositories with odd bytes read like any other. One that git cannot read is not guessed at."""

import os
import shutil

import pytest

from recalletta import config
from recalletta import git as repositories
from recalletta.actions import status
from recalletta.store import projects
from tests.support.machine import eventually, git
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

LATIN = os.fsdecode(b"caf\xe9")


def append(path, data):
    path.write_bytes(path.read_bytes() + data)


def latin_config(shop):
    append(shop / ".git/config", b"[user]\n\tname = Ren\xe9\n")


def latin_branch(shop):
    git(shop, "checkout", "-qb", LATIN)
    git(shop, "pack-refs", "--all")


def included_remote(shop):
    git(shop, "remote", "remove", "origin")
    text = b'# Ren\xe9\n[remote "origin"]\nurl = git@example.com:acme/shop.git\n'
    (shop / ".git/more").write_bytes(text)
    git(shop, "config", "include.path", "more")


def unusual_syntax(shop):
    git(shop, "remote", "remove", "origin")
    append(
        shop / ".git/config", b'[Remote.origin] URL = "git@example.com:acme/"\\\nshop.git # ours\n'
    )


ODDITIES = [latin_config, latin_branch, included_remote, unusual_syntax]


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_repository_reads_like_any_other(oddity, home, machine, memory):
    shop = machine.repository()
    (shop / "src").mkdir()
    oddity(shop)
    memory.take(session := Claude(home, shop / "src").turn("hello"))
    assert list(projects.names_by_id(memory.store).values()) == ["acme/shop"]
    assert memory.session(session.id).branch in ("main", "caf\ufffd")
    assert (
        "First commit"
        in repositories.read_status(repositories.find_checkout(str(shop)), 60).commits[0]
    )
    assert status.build_status(memory.store)["warnings"] == []


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_repository_that_is_excluded_covers_its_worktree(oddity, home, machine, memory):
    shop = machine.repository().rename(home / "src" / LATIN)
    git(shop, "worktree", "add", "-q", home / "tree")  # whose `.git` file has that byte
    oddity(shop)
    (home / "elsewhere").mkdir()
    machine.run("exclude", home / "src")
    assert memory.take(Claude(home, home / "tree").turn("the okapi")) == []
    assert memory.take(Claude(home, home / "elsewhere").prompt("hello")) == ["hello"]


def test_an_empty_git_folder_is_no_repository(home, machine):
    shop = machine.repository()
    (shop / "src/.git").mkdir(parents=True)
    assert projects.inspect_folder(config.load(), str(shop / "src")).root == str(shop)


def broken_config(folder, _):
    before = (folder / ".git/config").read_bytes()
    append(folder / ".git/config", b"[unclosed\n")
    return lambda: (folder / ".git/config").write_bytes(before)


def no_head(folder, _):
    (folder / ".git/HEAD").rename(folder / "HEAD")
    return lambda: (folder / "HEAD").rename(folder / ".git/HEAD")


def dubious_ownership(_, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    return lambda: monkeypatch.delenv("GIT_TEST_ASSUME_DIFFERENT_OWNER")


def no_program(folder, monkeypatch):
    before = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(folder))
    return lambda: monkeypatch.setenv("PATH", before)


FAULTS = [broken_config, no_head, dubious_ownership, no_program]


@pytest.mark.parametrize("fault", FAULTS)
def test_an_unreadable_copy_of_a_private_repository_waits(
    fault, home, machine, memory, monkeypatch
):
    diary = machine.repository("diary", None)
    machine.run("project", "set", diary, "--local-only")
    git(home, "clone", "-q", diary, home / "copy")
    mend = fault(home / "copy", monkeypatch)
    session = Claude(home, home / "copy").prompt("the okapi")
    assert memory.take(session) == []
    assert "git cannot read" in str(status.build_status(memory.store)["warnings"])
    mend()
    assert eventually(lambda: memory.take(session)) == ["the okapi"]
    assert projects.get(memory.store, memory.session(session.id).project).local_only
    assert status.build_status(memory.store)["warnings"] == []


@pytest.mark.parametrize("fault", FAULTS)
def test_with_nothing_private_an_unreadable_repository_is_captured_and_reported(
    fault, home, machine, memory, monkeypatch
):
    shop = machine.repository()
    (shop / "src").mkdir()
    fault(shop, monkeypatch)
    for folder in (shop, shop / "src"):
        assert memory.take(Claude(home, folder).prompt("hello")) == ["hello"]
    assert len(projects.names_by_id(memory.store)) == 1
    assert f"git cannot read {shop}" in str(machine.json("doctor", code=1)["faults"])


def test_a_worktree_whose_repository_is_gone_waits_while_anything_is_excluded(
    home, machine, memory
):
    shop = machine.repository()
    git(shop, "worktree", "add", "-q", home / "tree")
    (home / "clients").mkdir()
    machine.run("exclude", home / "clients")
    shutil.move(shop, home / "clients/shop")
    machine.run("monitor", "claude", env={"RECALLETTA_MONITOR_RESCAN_SECONDS": "1"})
    Claude(home, home / "tree").prompt("the okapi")
    assert (
        "git cannot read"
        in eventually(lambda: status.build_status(memory.store)["problems"])[0]["problem"]
    )
    assert machine.stored() == []
    shutil.move(home / "clients/shop", shop)
    assert eventually(machine.stored) == ["the okapi"]
