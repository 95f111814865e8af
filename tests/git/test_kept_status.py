"""A status that the daemon keeps is never older than the checkout."""

import subprocess
import sys

import pytest

from recalletta import git, mounts
from recalletta.git import status, tree_watch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")

SET_UP = """git init -q -b main; mkdir -p src/deep empty build logs; echo 'build/\n*.log' >.gitignore
echo 1 >src/deep/a.py; echo 1 >build/kept; echo 1 >logs/a.log; echo 1 >new; mkdir -p build/out
git add src .gitignore; git add -f build/kept; git commit -qm First; : >~/ignored
git config --global core.excludesFile '~/ignored'"""


def shell(folder, line):
    named = 'git() { command git -c user.name=A -c user.email=a@example.com "$@"; }; '
    subprocess.run(["sh", "-ec", named + line], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def checkout(home, monkeypatch):
    monkeypatch.setattr(status, "_kept", {})
    (home / "shop").mkdir()
    shell(home / "shop", SET_UP)
    return git.find_checkout(str(home / "shop"))


def test_git_is_not_run_while_only_ignored_folders_change(checkout, monkeypatch):
    status.keep_status(checkout)
    shell(checkout.root, "echo 1 >build/out/a.o; cat src/deep/a.py")
    monkeypatch.setattr(status, "run", None)
    assert git.read_status(checkout).changes == ["?? new"]


@pytest.mark.parametrize(
    "change",
    [
        "echo 2 >src/deep/a.py",
        "chmod +x src/deep/a.py",
        "rm -r src/deep",
        "mv src/deep src/other",
        "echo 1 >empty/b",
        "echo 1 >logs/b",
        "echo 2 >build/kept",
        "echo new >>.gitignore",
        "echo new >>.git/info/exclude",
        "echo new >>~/ignored",
        "git add new",
        "git commit -q --allow-empty -m Second",
        "git switch -qc other",
        "git config status.showUntrackedFiles no",
        "git config --global status.showUntrackedFiles no",
    ],
)
def test_a_change_shows_at_once(checkout, change):
    status.keep_status(checkout)
    before = git.read_status(checkout)
    assert git.read_status(checkout) is before
    shell(checkout.root, change)
    after = git.read_status(checkout)
    status._kept.clear()
    assert before != after == git.read_status(checkout)


def test_a_checkout_with_no_commit_is_kept_until_its_first(checkout):
    shell(checkout.root, "git checkout -q --orphan other")
    status.keep_status(checkout)
    assert git.read_status(checkout) is git.read_status(checkout)
    shell(checkout.root, "git commit -qm Another")
    assert git.read_status(checkout).commits[0].endswith(" Another")


@pytest.mark.parametrize("reason", ["nested repository", "too large", "network disk"])
def test_what_cannot_be_watched_is_not_kept(checkout, monkeypatch, reason):
    if reason == "nested repository":
        shell(checkout.root, "git init -q empty")
    elif reason == "too large":
        monkeypatch.setattr(tree_watch, "MAX_FOLDERS", 2)
    else:
        monkeypatch.setattr(mounts, "_list_mounts", lambda _: [mounts._Mount(checkout.root, "1")])
    status.keep_status(checkout)
    assert not status._kept
