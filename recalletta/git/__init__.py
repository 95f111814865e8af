"""Everything that touches git. All of it is read-only and limited in time."""

import os
import re
import subprocess
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from recalletta import files

os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # else GitPython cannot load without git

STATE_SECONDS = 2.0

# A look into these by a process that launchd started makes macOS ask the user for permission.
_PROTECTED_ON_MACOS = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents")
_SCP_STYLE = re.compile(r"(?:[^/]*@)?([^/:@]{2,}):(?!//)(.+)")
_REFLOG_LINE = re.compile(r"^\w+ (\w+) [^\t\n]* (\d+) [-+]\d+(?:\t(.*))?$", re.MULTILINE)
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_MAY_FILTER = re.compile(rb"\[\s*(?:filter|include)", re.IGNORECASE)
_FILTER_KEY = re.compile(r"filter\..*\.(?:clean|smudge|process)", re.DOTALL)

_logs: dict[str, tuple[object, str | None]] = {}  # by root, with the `head_version` of each


@dataclass(frozen=True)
class Checkout:
    """A working tree. `main` is `root`, unless this is a linked worktree."""

    root: str
    main: str
    remote: str | None  # normalised
    git_dir: Path
    common_dir: Path


@dataclass(frozen=True)
class State:
    branch: str | None  # None with a detached HEAD
    commits: list[str]  # "hash date subject", newest first
    changes: list[str] | None  # "XY path"; None if git could not tell in time


def normalise_remote(url: str) -> str | None:
    """`host/owner/repo` for any spelling of a remote, with no credentials in it."""
    url = url.strip()
    if "://" in url:
        scheme, _, rest = url.partition("://")
        try:
            parts = urlsplit(f"{scheme}://{rest.rpartition('@')[2]}")
        except ValueError:
            return None
        host, path = parts.hostname or "", parts.path
    elif scp := _SCP_STYLE.fullmatch(url):
        host, path = scp.groups()
    elif os.path.isabs(url):
        host, path = "", url
    else:
        return None
    path = path.strip("/").lower().removesuffix(".git").strip("/")
    return f"{host.lower()}/{path}" if path else None


def is_protected(folder: str) -> bool:
    """Whether this process must not look into a canonical folder."""
    return bool(os.environ.get("RECALLETTA_UNDER_LAUNCHD")) and any(
        files.is_within(folder, os.path.join(files.canonical("~"), name))
        for name in _PROTECTED_ON_MACOS
    )


def locate(folder: str) -> Checkout | None:
    """The checkout around a canonical folder, which need not exist any more."""
    if is_protected(folder):
        return None
    home = files.canonical("~")
    for root in files.upwards(folder):
        if root == home != folder:  # dotfiles kept in git do not make all of home one project
            return None
        if os.path.lexists(marker := os.path.join(root, ".git")):
            known = _checkout(root, stamp(Path(marker)))
            return known and _checkout(root, stamp(known.common_dir / "config"))
    return None


def stamp(path: str | Path) -> tuple[int, int, int]:
    """A file's inode, size and time of change in nanoseconds; zeros if there is none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=512)
def _checkout(root: str, _version: object) -> Checkout | None:
    import git

    try:
        with git.Repo(root, expand_vars=False) as repository:
            config = repository.config_reader("repository")
            git_dir, common = Path(repository.git_dir), Path(files.canonical(repository.common_dir))
            sections = [name for name in config.sections() if name.startswith("remote ")]
            sections.sort(key=lambda name: name != 'remote "origin"')
            urls = [str(config.get_value(name, "url", "")) for name in sections]
    except Exception:  # GitPython has no common base for a damaged or forbidden repository
        return None
    linked = files.canonical(git_dir) != str(common)
    main = str(common.parent if common.name == ".git" else common) if linked else root
    return Checkout(
        root, main, next(filter(None, map(normalise_remote, urls)), None), git_dir, common
    )


def worktrees(checkout: Checkout) -> list[str]:
    """The roots of the repository's linked worktrees."""
    roots = []
    for pointer in checkout.common_dir.glob("worktrees/*/gitdir"):
        with suppress(OSError, ValueError):
            marker = pointer.parent / pointer.read_text(encoding="utf-8").strip()
            roots.append(files.canonical(marker.parent))
    return roots


def branch(checkout: Checkout) -> str | None:
    with suppress(OSError, ValueError):
        head = (checkout.git_dir / "HEAD").read_text(encoding="utf-8").strip()
        if head.startswith("ref: refs/heads/"):
            return head.removeprefix("ref: refs/heads/")
    return None


def head_version(checkout: Checkout) -> object:
    """A value that changes whenever HEAD does, and takes no process to get."""
    name = branch(checkout) or ""
    shared = (f"refs/heads/{name}", "packed-refs", "reftable/tables.list")
    own = ("HEAD", "logs/HEAD", "reftable/tables.list")
    paths = [f"{checkout.common_dir}/{p}" for p in shared] + [
        f"{checkout.git_dir}/{p}" for p in own
    ]
    return checkout.root, name, *map(stamp, paths)


def head_at(checkout: Checkout, at: int) -> tuple[str | None, str | None]:
    """The branch and commit that were checked out at a time, as far as the reflog remembers."""
    log = checkout.git_dir / "logs" / "HEAD"
    moves = _reflog(log, stamp(log))
    done = bisect_right(moves, at // 1000, key=lambda move: move[0])
    if not done:
        return (None if moves else branch(checkout)), None
    left = next((name for _, _, name in moves[done:] if name), None)
    return left or branch(checkout), moves[done - 1][1]


@lru_cache(maxsize=32)
def _reflog(log: Path, _version: object) -> list[tuple[int, str, str | None]]:
    """When HEAD moved, to which commit, and which branch that left."""
    try:
        text = log.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [
        (int(seconds), commit, switch[1] if (switch := _SWITCH.match(note)) else None)
        for commit, seconds, note in _REFLOG_LINE.findall(text)
    ]


def state(checkout: Checkout, seconds: float = STATE_SECONDS) -> State:
    """The log is kept until HEAD moves: starting git is most of what a hook costs."""
    version = head_version(checkout)
    kept_for, log = _logs.get(checkout.root, (None, None))
    commands = [["status", "--porcelain", "--no-renames", "--ignore-submodules=dirty", "-z"]]
    if log is None or kept_for != version:
        commands.append(["log", "-5", "--no-show-signature", "--date=short", "--format=%h %ad %s"])
    status, log, *_ = *run(checkout, commands, seconds), log
    if len(commands) > 1:
        log = log and "\n".join(map(redacted, log.split("\n")))
    _logs[checkout.root] = version, log
    commits = log.split("\n")[:-1] if log else []
    return State(branch(checkout), commits, None if status is None else status.split("\0")[:-1])


def redacted(subject: str) -> str:
    """A commit's subject is shown to agents, and may hold a key."""
    from recalletta.redact import Redactor

    return Redactor()(subject)


def run(checkout: Checkout, commands: Sequence[Sequence[str]], seconds: float) -> list[str | None]:
    """Run git commands side by side. One that fails or outlasts `seconds` gives None."""
    deadline = time.monotonic() + seconds
    if (off := _without_filters(checkout, deadline)) is None:
        return [None] * len(commands)
    return _run(checkout, [[*off, *command] for command in commands], deadline)


def _without_filters(checkout: Checkout, deadline: float) -> list[str] | None:
    """Options that turn off the repository's own filters, which reading a changed file would run.

    The user's stay on: without that of Git LFS, its files would look changed.
    """
    options = []
    for file in (checkout.common_dir / "config", checkout.git_dir / "config.worktree"):
        try:
            if not _MAY_FILTER.search(file.read_bytes()):
                continue
        except FileNotFoundError:
            continue
        except OSError:
            return None
        listing = ["config", "--file", str(file), "--includes", "--list", "--name-only", "-z"]
        if (keys := _run(checkout, [listing], deadline)[0]) is None:
            return None
        for key in filter(_FILTER_KEY.fullmatch, keys.split("\0")):
            if "=" in key or "\ufffd" in key:  # no option can name it
                return None
            options += ["-c", f"{key}=", "-c", f"{key.rpartition('.')[0]}.required=false"]
    return options


def _run(
    checkout: Checkout, commands: Sequence[Sequence[str]], deadline: float
) -> list[str | None]:
    import git

    # core.fsmonitor names a program, which a repository must not be able to make us run.
    program = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]
    # A partial clone would fetch what it lacks. Unlike an option, this outranks every setting.
    offline = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
    with ExitStack() as stack:
        try:
            handles = [
                git.Git(checkout.root).execute([*program, *command], as_process=True, env=offline)
                for command in commands
            ]
        except (git.GitError, OSError):
            return [None] * len(commands)
        return [_output(stack.enter_context(h.proc), deadline) for h in handles if h.proc]


def _output(process: "subprocess.Popen[bytes]", deadline: float) -> str | None:
    try:
        output, _ = process.communicate(timeout=max(deadline - time.monotonic(), 0.001))
    except subprocess.TimeoutExpired:
        process.kill()
        return None
    return output.decode(errors="replace") if process.returncode == 0 else None
