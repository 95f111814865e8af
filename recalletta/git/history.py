"""Reads a repository's commits and their patches, and finds which commit brought each line."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from recalletta.git.checkout import Checkout
from recalletta.git.commands import run
from recalletta.git.status import redact_subject

HISTORY_TIMEOUT_SECONDS = 20.0  # for a command such as `why`, which the user waits for

# Every option is given, since a user's settings can change each, and some would run a program.
_PATCHES = """--patch --unified=0 --no-renames --no-color --no-ext-diff --no-textconv
    --submodule=short --src-prefix=a/ --dst-prefix=b/""".split()  # noqa: SIM905
_LOG = ["log", "--root", "--no-show-signature", "--no-follow", "--format=%x00%H %at %ct%n%B%x00"]
_COMMIT = re.compile(r"(?:\A|\n)\0([0-9a-f]{40,64}) (\d+) (\d+)\n([^\0]*)\0")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")


@dataclass(frozen=True)
class Patch:
    """The diff of one file."""

    text: str

    def lines(self, sign: str) -> list[str]:
        """Return the added lines (for the sign "+") or the removed lines ("-"), without the sign."""
        hunks = self.text.partition("\n@@")[2]
        return [line[1:] for line in hunks.split("\n") if line.startswith(sign)]


@dataclass(frozen=True)
class Commit:
    """A commit, with its patches by path if they were requested."""

    hash: str
    at: int  # the author's time, which an amend or a rebase keeps
    committed_at: int
    message: str
    patches: dict[str, Patch] = field(default_factory=dict, compare=False)

    @cached_property
    def subject(self) -> str:
        """Return the message's first paragraph on one line, redacted."""
        return redact_subject(" ".join(self.message.partition("\n\n")[0].split()))

    @property
    def reverted_hashes(self) -> list[str]:
        """Return the hashes that the message names in "This reverts commit …"."""
        return _REVERTS.findall(self.message)

    def changed_lines(
        self, plus: str = "+", minus: str = "-"
    ) -> dict[str, tuple[list[str], list[str]]]:
        """Return (added lines, removed lines) for each file, by path.

        `plus` and `minus` are the diff signs to collect, so swapping them gives the inverse change.
        Like a patch id this identifies a change, but it ignores the context, which a rebase may
        alter.
        """
        return {path: (p.lines(plus), p.lines(minus)) for path, p in self.patches.items()}

    def undoes(self, other: "Commit") -> bool:
        """Return whether this commit's changes are the exact inverse of the other's."""
        if self.patches.keys() != other.patches.keys() or not any(
            p.text for p in self.patches.values()
        ):
            return False
        return all(
            patch.lines(ours) == other.patches[path].lines(theirs)
            for path, patch in self.patches.items()
            for ours, theirs in (("-", "+"), ("+", "-"))
        )

    def diffstat(self) -> tuple[int, int, int]:
        """Return the numbers of files, insertions and deletions, as `git commit` prints them."""
        change = self.changed_lines().values()
        return len(change), sum(len(c[0]) for c in change), sum(len(c[1]) for c in change)


@dataclass(frozen=True)
class BlameLine:
    """One line of a file, and the commit that brought it."""

    text: str
    commit: Commit | None  # None for a line that is not committed


@dataclass(frozen=True)
class FileHistory:
    """A file's blame, the names that it has had, and the commits that changed it."""

    lines: list[BlameLine] | None  # None if git does not track the file, or could not tell
    names: set[str]  # the present one and those before it
    changes: list[Commit]  # newest first


def log_command(*arguments: str, patches_of: Iterable[str] = ()) -> list[str]:
    """Return a `git log` command for `git.run`, whose output `parse_commits` reads.

    With `patches_of`, it lists only the commits that touch those paths, with their patches.
    """
    paths = sorted(patches_of)
    return [*_LOG, *(_PATCHES if paths else ()), *arguments, "--", *paths]


def list_touching_command(paths: Iterable[str], *arguments: str) -> list[str]:
    """Return a `git log` command for the commits that touch these paths, which `parse_touching`
    reads. It makes no patches, which are most of the time of a long log.
    """
    return [*_LOG, "--name-only", "--no-renames", *arguments, "--", *sorted(paths)]


def since_option(at: int) -> str:
    """Return the `git log` option that leaves out commits from before a time."""
    return f"--max-age={max(at // 1000, 0)}"


def uncommitted_diff_command(paths: Iterable[str]) -> list[str]:
    """Return a command for the uncommitted changes to these paths, which `parse_patches` reads.

    Unlike `git diff`, it never rewrites the index.
    """
    return ["diff-index", *_PATCHES, "HEAD", "--", *sorted(paths)]


def parse_commits(output: str | None) -> list[Commit]:
    """Parse the output of a `log_command`. None, from a command that failed, gives no commits."""
    return _parse_log(output, parse_patches)


def parse_touching(output: str | None) -> list[Commit]:
    """Parse the output of a `list_touching_command`. Each commit has an empty patch for each path."""
    return _parse_log(
        output, lambda names: {_unquote_path(name): Patch("") for name in names.split("\n") if name}
    )


def _parse_log(output: str | None, read_patches: Callable[[str], dict[str, Patch]]) -> list[Commit]:
    """Parse a log. `read_patches` gets what follows each commit's message."""
    parts = _COMMIT.split(output or "")[1:]
    # Five parts for each commit: the four groups of `_COMMIT`, then the diff that follows.
    return [
        Commit(name, int(at) * 1000, int(committed) * 1000, message, read_patches(diff))
        for name, at, committed, message, diff in zip(*[iter(parts)] * 5, strict=True)
    ]


def parse_patches(output: str | None) -> dict[str, Patch]:
    """Split a diff into the patch of each file, by path."""
    found = {}
    for text in f"\n{output or ''}".split("\ndiff --git ")[1:]:
        twice = text.partition("\n")[0]  # "a/NAME b/NAME"
        found[_unquote_path(twice[: len(twice) // 2])[2:]] = Patch(text)
    return found


def find_commits(checkout: Checkout, hashes: Sequence[str], *, whole: bool = False) -> list[Commit]:
    """Return those of these commits that still exist, on a branch or not; if `whole`, with patches."""
    if not hashes:
        return []
    command = log_command("--no-walk", "--ignore-missing", *(_PATCHES if whole else ()), *hashes)
    found = parse_commits(run(checkout, [command], HISTORY_TIMEOUT_SECONDS)[0])
    return [commit for commit in found if commit.hash.startswith(tuple(hashes))]


def read_file_history(checkout: Checkout, path: str) -> FileHistory:
    """Run `git blame` and `git log --follow` on a file, and return its lines, names and commits.

    A line that was only indented or moved stays with the commit that first had it.
    """
    blame = ["blame", "--porcelain", "-w", "-M", "--no-textconv", "--", path]
    blamed, logged = run(
        checkout, [blame, [*log_command("--follow"), path]], HISTORY_TIMEOUT_SECONDS
    )
    names = {path}
    lines = []
    known: dict[str, dict[str, str]] = {}  # the header fields of each commit, by its hash
    fields: dict[str, str] | None = None
    for line in (blamed or "").split("\n")[:-1]:
        key, _, value = line.partition(" ")
        if fields is None:
            fields = known.setdefault(key, {"hash": key})
        elif line.startswith("\t"):
            lines.append((line[1:], fields["hash"]))
            fields = None
        elif key in ("filename", "previous"):
            names.add(_unquote_path(value if key == "filename" else value.partition(" ")[2]))
        else:
            fields[key] = value
    # A hash of zeros stands for the lines that are not committed.
    by_hash = {
        name: _commit_from_blame(fields) for name, fields in known.items() if name.strip("0")
    }
    found = [BlameLine(text, by_hash.get(name)) for text, name in lines]
    return FileHistory(None if blamed is None else found, names, parse_commits(logged))


def _commit_from_blame(fields: dict[str, str]) -> Commit:
    """Return a commit made of the header fields that `git blame --porcelain` prints for it."""
    at, committed = (int(fields.get(f"{who}-time", 0)) * 1000 for who in ("author", "committer"))
    return Commit(fields["hash"], at, committed, fields.get("summary", ""))


def _unquote_path(name: str) -> str:
    """Return a path without the quotes and backslash escapes that git gives an unusual one."""
    if name.startswith('"'):
        with suppress(UnicodeError):
            return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
    return name
