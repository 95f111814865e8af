"""Tells whether a repository has, or once merged, a branch of a given name."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from recalletta import files
from recalletta.git import layout
from recalletta.git.checkout import Checkout
from recalletta.git.commands import run_or_raise
from recalletta.git.head import head_version

_PACKED_BRANCH = re.compile(r"^\w+ refs/(?:heads|remotes/origin)/(.+)$", re.MULTILINE)
_MERGED_BRANCH = re.compile(
    r"^Merge (?:branch '(.+?)'|pull request #\d+ from [^/\s]+/(\S+))|^merge (\S+): ", re.MULTILINE
)
_MAX_MERGES = 2000


def has_branch(checkout: Checkout, name: str) -> bool:
    """Return whether a repository has this branch, locally or from `origin`. Git is not run."""
    if checkout.problem or ".." in name:
        return False
    common = checkout.common_dir
    if any(os.path.isfile(f"{common}/refs/{kind}/{name}") for kind in ("heads", "remotes/origin")):
        return True
    packed = common / "packed-refs"
    return name in _read_packed_branches(packed, files.file_stamp(packed))


def has_merged(checkout: Checkout, name: str) -> bool:
    """Return whether a recent merge commit, or the reflog, says that this branch was merged."""
    return not checkout.problem and name in _read_merged(checkout.root, head_version(checkout))


@lru_cache(maxsize=128)
def _read_packed_branches(file: Path, _version: object) -> set[str]:
    """Return the names of the branches in `packed-refs`. Cached until `_version` changes."""
    try:
        return set(_PACKED_BRANCH.findall(layout.read_file(file).decode(errors="replace")))
    except layout.UnreadableRepository:
        return set()


@lru_cache(maxsize=64)
def _read_merged(root: str, _version: object) -> set[str]:
    """Run git for the names of the branches that were merged. Cached until `_version` changes."""
    output = b""
    for options in (["--merges", "--format=%s"], ["--walk-reflogs", "--format=%gs"]):
        with suppress(layout.UnreadableRepository):
            command = ["log", "--no-show-signature", f"--max-count={_MAX_MERGES}", *options]
            output += run_or_raise(root, command)
    return {"".join(names) for names in _MERGED_BRANCH.findall(output.decode(errors="replace"))}
