"""Reads from a shell call which files it puts back as git has them."""

import posixpath
import re

from recalletta import shell
from recalletta.history.shell_calls import read_shell_call
from recalletta.model import Message

EVERYTHING = "."
_MAY_RESTORE = re.compile(r"\bgit\b[^\n]{0,200}\b(?:checkout|restore|revert|reset)\b")
_LAST_COMMITS = re.compile(r"(?:HEAD|@)(?:[~^]1?)?")
_FILE_NAME = re.compile(r"[^*?$:]*\.[A-Za-z]\w*")
# With these options, git resolves a conflict, makes a branch or asks what to restore.
_OTHER_USES = frozenset(
    "--ours --theirs -m --merge -b -B --detach --orphan -t --track -p --abort --continue".split()  # noqa: SIM905
)


def list_restored(call: Message) -> list[str]:
    """Return the paths, as typed, whose changes a call throws away.

    `EVERYTHING` stands for all of the latest changes. A line that also stashes or merges restores
    nothing, since it only moves changes about.
    """
    if not (_MAY_RESTORE.search(call.text) and (ran := read_shell_call(call))):
        return []
    commands = [command.argv for command in shell.parse_commands(ran.command)]
    uses = [_skip_git_options(argv[1:]) for argv in commands if argv[0] == "git"]
    if any(use[:1] in (["stash"], ["merge"], ["rebase"], ["init"]) for use in uses):
        return []
    return [posixpath.normpath(path) for use in uses if use for path in _read_paths(*use)]


def _skip_git_options(arguments: list[str]) -> list[str]:
    """Return git's subcommand and its arguments, without options such as `-C FOLDER` before it."""
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-C", "-c") else 1 :]
    return arguments


def _read_paths(subcommand: str, *arguments: str) -> list[str]:
    """Return the paths that one git command restores from the index or the last commits."""
    options = {word for word in arguments if word.startswith("-")}
    names = [word for word in arguments if word not in options]
    paths = [name for name in names if not _LAST_COMMITS.fullmatch(name)]
    if options & _OTHER_USES:
        return []
    if subcommand == "revert" or (subcommand == "reset" and "--hard" in options):
        return [] if paths else [EVERYTHING]
    if subcommand == "restore":
        only_unstages = options & {"--staged", "-S"} and not options & {"--worktree", "-W"}
        has_source = any(option.startswith(("--source", "-s")) for option in options)
        return [] if only_unstages or has_source else paths
    if subcommand != "checkout":
        return []
    if "--" in options:
        after = [*arguments[arguments.index("--") + 1 :]]
        return after if after == paths else []
    return paths if all(p == EVERYTHING or _FILE_NAME.fullmatch(p) for p in paths) else []
