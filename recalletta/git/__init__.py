"""Everything that touches git. All of it is read-only and limited in time."""

import os
import re
import subprocess
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from recalletta import files, mounts
from recalletta.git import layout
from recalletta.path_resolution import is_protected
from recalletta.text import one_line, storable

os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # else GitPython cannot load without git

STATE_SECONDS = 2.0
_RETRY_SECONDS = 2  # for a repository that could not be read
_MOST_EQUIVALENTS = 16

# core.fsmonitor names a program, which a repository must not be able to make us run.
_PROGRAM = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]
# A partial clone would fetch what it lacks. Unlike an option, this outranks every setting.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_REDIRECTING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY")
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
    problem: str | None = None  # why it cannot be read; the remote is then unknown
    is_main_known: bool = True  # False if it may be a worktree of any repository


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


def locate(folder: str) -> Checkout | None:
    """Return the checkout around a canonical folder, which need not exist any more."""
    if is_protected(folder) or mounts.dead_above(folder):
        return None
    home = files.canonical("~")
    for root in files.upwards(folder):
        if root == home != folder:  # dotfiles kept in git do not make all of home one project
            return None
        if layout.is_marker(os.path.join(root, ".git")):
            return _checkout(root)
    return None


def _around(folder: str) -> Iterator[Checkout]:
    """Yield the checkout around a folder, then each one that it is nested in."""
    checkout = locate(folder)
    while checkout:
        yield checkout
        parent = os.path.dirname(checkout.root)
        checkout = locate(parent) if parent != checkout.root else None


def equivalents(folder: str) -> list[str]:
    """Return a canonical folder, and where it would lie in the main checkout of each worktree.

    Submodules and nested repositories are followed outwards, since any level may be a worktree.
    """
    found = [folder]
    for place in found:
        for checkout in _around(place):
            other = checkout.main + place.removeprefix(checkout.root)
            if other not in found and len(found) < _MOST_EQUIVALENTS:
                found.append(other)
    return found


def seen_from_worktrees(folder: str) -> str | None:
    """Return what `equivalents` gives for a folder's linked worktrees, if that is another path.

    A repository made with `--separate-git-dir` does not record its main checkout, so its worktrees
    lead only to its git folder.
    """
    checkout = locate(folder)
    if not checkout or checkout.git_dir != checkout.common_dir:
        return None
    main = _main_by_name(checkout.common_dir)
    if files.is_within(checkout.root, main):
        return None
    return main + folder.removeprefix(checkout.root)


def why_untraceable(folder: str) -> str | None:
    """Return why `equivalents` may have missed a repository that a canonical folder belongs to."""
    for place in equivalents(folder):
        if mount := mounts.dead_above(place):
            return f"the mount {mount} does not answer"
        for checkout in _around(place):
            if not checkout.is_main_known:
                return f"git cannot read {storable(checkout.root)} ({checkout.problem})"
    return None


def stamp(path: str | Path) -> tuple[int, int, int]:
    """A file's inode, size and time of change in nanoseconds; zeros if there is none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checkout(root: str) -> Checkout:
    own = common = Path(root, ".git")
    try:
        own = layout.git_dir(root)
        common = layout.common_dir(own)
        layout.read(own / "HEAD")
    except layout.Unreadable as error:
        is_own = own == common and own.parent == Path(root) and os.path.isdir(own)
        return Checkout(root, _main(root, own, common), None, own, common, _reason(error), is_own)
    version = stamp(common / "config")
    checkout = _configured(root, own, common, version)
    if checkout.problem:  # permissions, an included file or git itself may have been mended
        return _configured(root, own, common, (version, time.monotonic() // _RETRY_SECONDS))
    return checkout


@lru_cache(maxsize=512)
def _configured(root: str, own: Path, common: Path, _version: object) -> Checkout:
    try:
        settings = _settings(own, common / "config")
    except layout.Unreadable as error:
        return Checkout(root, _main(root, own, common), None, own, common, _reason(error))
    keys = [key for key in settings if key.startswith("remote.") and key.endswith(".url")]
    keys.sort(key=lambda key: key != "remote.origin.url")
    remote = next(filter(None, (normalise_remote(storable(settings[key])) for key in keys)), None)
    return Checkout(
        root, _main(root, own, common, settings.get("core.worktree")), remote, own, common
    )


def _settings(own: Path, config: Path) -> dict[str, str]:
    if not os.path.lexists(config):
        return {}
    if (settings := layout.plain_settings(layout.read(config))) is None:
        listing = [f"--git-dir={own}", "config", f"--file={config}", "--includes", "--list", "-z"]
        settings = layout.listed_settings(ask(str(own), listing))
    return dict(settings)


def _main(root: str, own: Path, common: Path, configured: str | None = None) -> str:
    """Return the main working tree. That of a submodule is named in its config."""
    if own == common:
        return root
    if configured:
        return files.canonical(common / configured)
    return _main_by_name(common)


def _main_by_name(common: Path) -> str:
    return str(common.parent if common.name == ".git" else common)


def _reason(error: layout.Unreadable) -> str:
    return one_line(storable(str(error)), 200)


def ask(folder: str, command: Sequence[str], seconds: float = STATE_SECONDS) -> bytes:
    """Run a command that reads no working file, in exactly this repository.

    Unlike `run`, it raises `layout.Unreadable` with git's reason for a failure.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment |= _OFFLINE | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder), "LC_ALL": "C"}
    try:
        done = subprocess.run(
            [*_PROGRAM, "-C", folder, *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=seconds,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise layout.Unreadable("git did not answer in time") from None
    except OSError as error:
        raise layout.Unreadable(f"the git program cannot be run: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise layout.Unreadable(one_line(said, 200) or "git failed")
    return done.stdout


def why_unreadable(checkout: Checkout) -> str | None:
    """Return why git cannot read a checkout, if so. It starts a process, so it is not for hooks."""
    try:
        if not checkout.problem:
            ask(checkout.root, ["rev-parse", "--git-dir"])
    except layout.Unreadable as error:
        return _reason(error)
    return checkout.problem


def worktrees(checkout: Checkout) -> list[str]:
    """The roots of the repository's linked worktrees."""
    roots = []
    for pointer in checkout.common_dir.glob("worktrees/*/gitdir") if checkout.is_main_known else ():
        with suppress(layout.Unreadable):
            marker = pointer.parent / os.fsdecode(layout.read(pointer)).strip()
            roots.append(files.canonical(marker.parent))
    return roots


def branch(checkout: Checkout) -> str | None:
    name = _branch_file(checkout)
    return name and os.fsencode(name).decode(errors="replace")


def _branch_file(checkout: Checkout) -> str | None:
    with suppress(layout.Unreadable):
        head = os.fsdecode(layout.read(checkout.git_dir / "HEAD").strip())
        if head.startswith("ref: refs/heads/"):
            return head.removeprefix("ref: refs/heads/")
    return None


def head_version(checkout: Checkout) -> object:
    """A value that changes whenever HEAD does, and takes no process to get."""
    if not checkout.is_main_known:
        return checkout.root
    name = _branch_file(checkout) or ""
    shared = (f"refs/heads/{name}", "packed-refs", "reftable/tables.list")
    own = ("HEAD", "logs/HEAD", "reftable/tables.list")
    paths = [f"{checkout.common_dir}/{p}" for p in shared] + [
        f"{checkout.git_dir}/{p}" for p in own
    ]
    return checkout.root, name, *map(stamp, paths)


def head_at(checkout: Checkout, at: int) -> tuple[str | None, str | None]:
    """The branch and commit that were checked out at a time, as far as the reflog remembers."""
    if not checkout.is_main_known:
        return None, None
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
    if checkout.problem or (off := _without_filters(checkout, deadline)) is None:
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

    with ExitStack() as stack:
        try:
            handles = [
                git.Git(checkout.root).execute([*_PROGRAM, *command], as_process=True, env=_OFFLINE)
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
