"""A repository's settings can name programs. Reading it must run none of them."""

import os

import psutil
import pytest

from recalletta import git
from recalletta.git import history
from tests.support.repository import Repository


@pytest.fixture
def shop(machine):
    return Repository(machine)


def read_everything(root):
    checkout = git.find_checkout(str(root))
    commands = [
        history.uncommitted_diff_command(["a.py"]),
        history.log_command(patches_of=["a.py"]),
    ]
    diff, _ = git.run(checkout, commands, 30)
    return (
        git.read_status(checkout, 30).changes,
        history.read_file_history(checkout, "a.py").lines,
        diff,
    )


@pytest.mark.parametrize("file", ["config", "included", "config.worktree"])
@pytest.mark.parametrize(
    "key", ["filter.X.clean", "filter.X.process", "diff.X.textconv", "diff.X.command", "core.pager"]
)
def test_no_driver_is_run(key, file, home, shop):
    shop.write("a.py", "rate = 1\n")
    shop.commit("Add a rate")
    shop.write("a.py", "rate = 2\n")
    shop.write(".git/info/attributes", "* filter=X diff=X\n")
    shop.git("config", "extensions.worktreeConfig", "true")
    if file == "included":
        shop.git("config", "includeIf.gitdir:shop/.path", file)
    for name, value in ((key, f"touch {home}/ran"), ("filter.X.required", "true")):
        if name == key or key.startswith("filter"):
            shop.git("config", "--file", f".git/{file}", name, value)
    changes, lines, diff = read_everything(shop.root)
    assert not (home / "ran").exists()
    assert (changes, lines[0].text, "+rate = 2" in diff) == ([" M a.py"], "rate = 2", True)


def test_a_partial_clone_fetches_nothing_whatever_it_allows(home, shop):
    shop.write("a.py", "rate = 1\n")
    shop.commit("Add a rate")
    shop.write("a.py", "rate = 2\n")
    blob = shop.git("rev-parse", "HEAD:a.py")
    (shop.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    shop.git("config", "remote.origin.url", f"ext::touch {home}/ran")
    shop.git("config", "remote.origin.promisor", "true")
    shop.git("config", "protocol.ext.allow", "always")
    assert read_everything(shop.root)[1] is None
    assert not (home / "ran").exists()


def test_a_git_that_hangs_is_given_up_on_and_leaves_no_child(home, shop, monkeypatch):
    checkout = git.find_checkout(str(shop.root))
    (home / "git").write_text("#!/bin/sh\nexec sleep 600\n")
    (home / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    before = set(psutil.Process().children())
    assert git.read_status(checkout, 0.1).changes is None
    assert set(psutil.Process().children()) <= before


def test_the_users_index_lock_is_neither_waited_for_nor_removed(shop):
    shop.write("a.py", "rate = 1\n")
    shop.commit("Add a rate")
    shop.write("a.py", "rate = 2\n")
    shop.write(".git/index.lock", "theirs")
    assert read_everything(shop.root)[0] == [" M a.py"]
    assert (shop.root / ".git/index.lock").read_text() == "theirs"
