"""Finds the git checkout around a folder, with its remote and its main working tree."""

import os
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from recalletta import files, mounts
from recalletta.git import layout
from recalletta.git.commands import run_or_raise
from recalletta.git.remote_url import normalise_remote
from recalletta.path_resolution import is_macos_protected
from recalletta.text import one_line, to_storable

_RETRY_SECONDS = 2  # for a repository that could not be read


@dataclass(frozen=True)
class Checkout:
    """A git working tree. `main` is `root`, or for a linked worktree the main working tree."""

    root: str
    main: str
    remote: str | None  # normalised
    git_dir: Path
    common_dir: Path
    problem: str | None = None  # why it cannot be read; the remote is then unknown
    is_main_known: bool = True  # False if it may be a worktree of any repository


def find_checkout(folder: str) -> Checkout | None:
    """Return the checkout that contains a canonical folder, or None. The folder need not exist.

    An unreadable checkout has `problem` set. A repository at `~` does not count for the folders
    below it, and a folder on a dead mount or protected by macOS gives None.
    """
    if is_macos_protected(folder) or mounts.find_dead_mount(folder):
        return None
    home = files.canonical("~")
    for root in files.folder_and_parents(folder):
        if root == home != folder:  # dotfiles kept in git do not make all of home one project
            return None
        if layout.is_repository_marker(os.path.join(root, ".git")):
            return _read_checkout(root)
    return None


def why_unreadable(checkout: Checkout) -> str | None:
    """Return why git cannot read a checkout, or None if it can. This runs git, so hooks must not."""
    try:
        if not checkout.problem:
            run_or_raise(checkout.root, ["rev-parse", "--git-dir"])
    except layout.UnreadableRepository as error:
        return _short_reason(error)
    return checkout.problem


def _read_checkout(root: str) -> Checkout:
    """Return the checkout at a root that has a `.git`, with `problem` set if it cannot be read."""
    git_dir = common_dir = Path(root, ".git")
    try:
        git_dir = layout.git_dir(root)
        common_dir = layout.common_dir(git_dir)
        layout.read_file(git_dir / "HEAD")
    except layout.UnreadableRepository as error:
        is_main_known = (
            git_dir == common_dir and git_dir.parent == Path(root) and os.path.isdir(git_dir)
        )
        return Checkout(
            root,
            _main_tree(root, git_dir, common_dir),
            None,
            git_dir,
            common_dir,
            _short_reason(error),
            is_main_known,
        )
    version = files.file_stamp(common_dir / "config")
    checkout = _read_configured_checkout(root, git_dir, common_dir, version)
    if checkout.problem:  # permissions, an included file or git itself may have been repaired
        return _read_configured_checkout(
            root, git_dir, common_dir, (version, time.monotonic() // _RETRY_SECONDS)
        )
    return checkout


@lru_cache(maxsize=512)
def _read_configured_checkout(
    root: str, git_dir: Path, common_dir: Path, _version: object
) -> Checkout:
    """Return the checkout with the remote and main tree that its config names.

    `origin` is preferred to other remotes. If the config cannot be read, `problem` is set instead.
    The result is cached until `_version` changes.
    """
    try:
        settings = _read_config(git_dir, common_dir / "config")
    except layout.UnreadableRepository as error:
        return Checkout(
            root,
            _main_tree(root, git_dir, common_dir),
            None,
            git_dir,
            common_dir,
            _short_reason(error),
        )
    keys = [key for key in settings if key.startswith("remote.") and key.endswith(".url")]
    keys.sort(key=lambda key: key != "remote.origin.url")
    remote = next(
        filter(None, (normalise_remote(to_storable(settings[key])) for key in keys)), None
    )
    return Checkout(
        root,
        _main_tree(root, git_dir, common_dir, settings.get("core.worktree")),
        remote,
        git_dir,
        common_dir,
    )


def _read_config(git_dir: Path, config: Path) -> dict[str, str]:
    """Return a repository's git config by key. Git is run only if the file is in an unusual form."""
    if not os.path.lexists(config):
        return {}
    if (settings := layout.parse_plain_config(layout.read_file(config))) is None:
        listing = [
            f"--git-dir={git_dir}",
            "config",
            f"--file={config}",
            "--includes",
            "--list",
            "-z",
        ]
        settings = layout.parse_config_list(run_or_raise(str(git_dir), listing))
    return dict(settings)


def _main_tree(root: str, git_dir: Path, common_dir: Path, core_worktree: str | None = None) -> str:
    """Return the path of the main working tree: `root`, unless that is a linked worktree.

    Then it is `core_worktree`, which a submodule's config sets, or else is derived from
    `common_dir`.
    """
    if git_dir == common_dir:
        return root
    if core_worktree:
        return files.canonical(common_dir / core_worktree)
    return main_from_name(common_dir)


def main_from_name(common_dir: Path) -> str:
    """Return the main working tree that a git folder's name implies: the parent of a `.git`.

    A git folder with any other name, such as a bare repository, stands for itself.
    """
    return str(common_dir.parent if common_dir.name == ".git" else common_dir)


def _short_reason(error: layout.UnreadableRepository) -> str:
    """Return why a repository is unreadable as one short line that can be stored and printed."""
    return one_line(to_storable(str(error)), 200)
