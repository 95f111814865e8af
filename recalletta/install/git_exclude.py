"""Keeps a project's personal settings file out of its commits, through `.git/info/exclude`."""

import os
import re
from pathlib import Path

from recalletta import files, git
from recalletta.install import settings_file
from recalletta.install.settings_file import UnusableFile

_GIT_SECONDS = 10.0


def keep_out_of_commits(file: Path) -> None:
    """Add a file to its clone's `.git/info/exclude`. Outside a git checkout, add nothing.

    Raise `UnusableFile` if it could still be committed: it or its folder is a link, or git may
    track it.
    """
    if file.is_symlink() or file.parent.is_symlink():
        raise UnusableFile(file, "it is a link to a file that may be shared")
    if not (checkout := git.find_checkout(files.canonical(file.parents[1]))):
        return
    name = Path(files.canonical(file)).relative_to(checkout.root).as_posix()
    (tracked,) = git.run(checkout, [["ls-files", "--", name]], _GIT_SECONDS)
    if tracked != "":
        raise UnusableFile(
            file, "git tracks it" if tracked else "git could not say if it tracks it"
        )
    exclude = checkout.common_dir / "info" / "exclude"
    line = b"/" + re.sub(rb"([*?[\\])", rb"\\\1", os.fsencode(name))
    before = settings_file.read(exclude) or b""
    if line not in re.split(rb"\r?\n", before):
        gap = b"\n" if before and not before.endswith(b"\n") else b""
        files.write_atomically(exclude, before + gap + line + b"\n")
