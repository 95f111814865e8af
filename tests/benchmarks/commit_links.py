"""Measures how many links between sessions and commits are wrong, and how many true ones are found.

    python -m tests.benchmarks.commit_links HOME

HOME has agents' transcripts, and for each project a real-NAME.json with `repo` (its clone),
`sessions` (keyed by the agent's id) and `checkpoints` (id: sessions). HOME is only read.

A commit's true sessions are those of its `Entire-Checkpoint` trailers. recalletta cannot profit
from them: the git that it runs leaves them out, and a clone with the checkpoint branch is refused.

- A link to a commit with no known trailer is not judged. Every other link is right only if a
  trailer names its session.
- If none of a commit's true sessions is in the history, every link to it is wrong.
- A session that wrote lines which another committed is right only if a trailer names it too.
  Trailers miss some such writers, so the share of wrong links is an upper bound.
- `show` should find each stored session of each commit that a local branch holds. `why` should
  find one true session for each line whose commit has one in the history.

The commands run in this process, from their arguments to the JSON that they print.
"""

import argparse
import io
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_TRAILER = re.compile(r"^\s*Entire-Checkpoint: (\w+)", re.MULTILINE)
_GIT_WITHOUT_TRAILERS = """#!/usr/bin/env bash
set -o pipefail
{git} "$@" | LC_ALL=C sed '/^ *Entire-[A-Za-z-]*: /d'
"""
_GIT = shutil.which("git") or "git"


@dataclass(frozen=True)
class Project:
    name: str
    repo: Path
    stored: set[str]  # the sessions that are in the history
    truth: dict[str, set[str]]  # the sessions of each commit that has a known trailer


@dataclass
class Score:
    """The links that one command gave in one project."""

    project: Project
    links: list[dict[str, Any]] = field(default_factory=list)
    found: int = 0
    findable: int = 0

    def add(self, session: str, commit: str, evidence: str, place: str) -> bool:
        """Judge and record a link, and return whether it is right. `place` is a line or subject."""
        known = (true for name, true in self.project.truth.items() if name.startswith(commit))
        true = next(known, set())
        if session in true:
            verdict = "right"
        elif not true:
            verdict = "unjudged"
        else:
            verdict = "wrong" if true & self.project.stored else "absent"
        link = {"session": session, "commit": commit, "evidence": evidence, "place": place}
        self.links.append(link | {"verdict": verdict, "true": sorted(true)})
        return verdict == "right"

    def report(self, command: str, cpu_seconds: float) -> None:
        """Print the totals, then the wrong links for each kind of evidence."""
        print(
            f"{self.project.name} {command}: {_format_verdicts(self.links)}; "
            f"found {self.found} of {self.findable}; {cpu_seconds:.1f} s of CPU"
        )
        for evidence in sorted({link["evidence"] for link in self.links}):
            alike = [link for link in self.links if link["evidence"] == evidence]
            print(f"  {evidence:<8}{_format_verdicts(alike)}", flush=True)


def _format_verdicts(links: list[dict[str, Any]]) -> str:
    """Return the number and share of wrong links, with the two special cases."""
    counts = Counter(link["verdict"] for link in links)
    wrong = counts["wrong"] + counts["absent"]
    judged = wrong + counts["right"]
    return (
        f"wrong {wrong} of {judged} ({wrong / max(judged, 1):.1%}), "
        f"{counts['absent']} with no true session stored, {counts['unjudged']} not judged"
    )


def _git(repo: Path, *arguments: str) -> str:
    """Return the output of the real git, which has the trailers."""
    command = [_GIT, "-C", str(repo), *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")


def _run(folder: Path, *arguments: str) -> str:
    """Run a recalletta command in a folder, and return what it prints."""
    from recalletta.cli import build_app  # only now, so that it finds the git without trailers

    with chdir(folder), redirect_stdout(io.StringIO()) as output:
        build_app(arguments[0])(list(arguments), standalone_mode=False)
    return output.getvalue()


def _load_project(path: Path) -> Project:
    """Read a project's truth. Exit if its clone has the checkpoint branch."""
    given = json.loads(path.read_text())
    repo = Path(given["repo"])
    if "entire/checkpoints" in _git(repo, "for-each-ref"):
        sys.exit(f"{repo} has the checkpoint branch, which recalletta must not see.")
    truth = {}
    for entry in _git(repo, "log", "--all", "--format=%x00%H%n%B").split("\0")[1:]:
        named = (given["checkpoints"].get(name, ()) for name in _TRAILER.findall(entry))
        if sessions := set().union(*named):
            truth[entry.partition("\n")[0]] = sessions
    listed = json.loads(_run(repo, "history", "list", "--json", "-n", "100000"))
    stored = {session["session_id"] for session in listed} & given["sessions"].keys()
    return Project(path.stem.removeprefix("real-"), repo, stored, truth)


def _list_true_commits(project: Project) -> list[str]:
    """Return the commits on local branches that have a known trailer."""
    local = _git(project.repo, "rev-list", "--branches", "HEAD").split()
    return [commit for commit in local if commit in project.truth]


def score_show(project: Project, options: argparse.Namespace) -> Score:
    """Judge the commits that `show` lists for a sample of the sessions."""
    score = Score(project)
    sessions = sorted(project.stored)
    random.Random(options.seed).shuffle(sessions)
    commits = _list_true_commits(project)
    for session in sessions[: options.sessions]:
        links = json.loads(_run(project.repo, "show", session, "--json"))["commits"]
        for link in links:
            score.add(session, link["hash"], link["evidence"], link["subject"])
        true = [commit for commit in commits if session in project.truth[commit]]
        score.findable += len(true)
        score.found += sum(any(c.startswith(link["hash"]) for link in links) for c in true)
    return score


def score_why(project: Project, options: argparse.Namespace) -> Score:
    """Judge the sessions that `why` gives for random lines: one for each commit with a trailer."""
    score = Score(project)
    chance = random.Random(options.seed)
    commits = _list_true_commits(project)
    chance.shuffle(commits)
    present = set(_git(project.repo, "ls-files", "-z").split("\0")) - {""}
    places = ((commit, _pick_line(project, commit, present, chance)) for commit in commits)
    asked = 0
    for commit, place in places:
        if not place:
            continue
        answer = json.loads(_run(project.repo, "why", place, "--json"))
        # A session that is listed twice counts once, with its first link.
        links = {link["session_id"]: link["evidence"] for link in answer["sessions"][::-1]}
        right = [score.add(session, commit, evidence, place) for session, evidence in links.items()]
        score.found += any(right)
        score.findable += bool(project.truth[commit] & project.stored)
        if (asked := asked + 1) == options.lines:
            break
    return score


def _pick_line(project: Project, commit: str, present: set[str], chance: random.Random) -> str:
    """Return FILE:LINE for a random line that a commit left in one of its files, or ""."""
    changed = _git(project.repo, "show", "--format=", "--name-only", "-z", commit).split("\0")
    if not (paths := sorted(present.intersection(changed))):
        return ""
    path = chance.choice(paths)
    blamed = _git(project.repo, "blame", "--porcelain", "-w", "-M", "--", path)
    lines = re.findall(rf"^{commit} \d+ (\d+)", blamed, re.MULTILINE)
    return f"{path}:{chance.choice(lines)}" if lines else ""


def _isolate(home: Path, scratch: Path, data: Path) -> None:
    """Clear this process's environment, and put a git that hides trailers first on its PATH."""
    (scratch / "git").write_text(_GIT_WITHOUT_TRAILERS.format(git=shlex.quote(_GIT)))
    (scratch / "git").chmod(0o700)
    os.environ.clear()
    os.environ.update(
        HOME=str(home),
        PATH=os.pathsep.join([str(scratch), os.defpath]),
        GIT_CONFIG_NOSYSTEM="1",
        PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
        RECALLETTA_DATA_DIR=str(data),
        RECALLETTA_NO_DAEMON="1",
    )


def main() -> None:
    """Import the history, and print the score of each command in each project."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("--project", default="*", metavar="NAME")
    parser.add_argument("--sessions", type=int, default=1000, help="to show, in each project")
    parser.add_argument("--lines", type=int, default=100, help="to explain, in each project")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, help="keep the store here, for the next run")
    parser.add_argument("--links", type=Path, help="write every link and its verdict here")
    options = parser.parse_args()
    home = options.home.resolve()
    links = []
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as scratch:
        data = (options.data or Path(scratch, "data")).resolve()
        _isolate(home, Path(scratch), data)
        _run(home, "import")
        for path in sorted(home.glob(f"real-{options.project}.json")):
            project = _load_project(path)
            for command, measure in (("show", score_show), ("why", score_why)):
                began = sum(os.times()[:4])
                score = measure(project, options)
                score.report(command, sum(os.times()[:4]) - began)
                links += (
                    link | {"project": project.name, "command": command} for link in score.links
                )
    if options.links:
        options.links.write_text(json.dumps(links, indent=1))


if __name__ == "__main__":
    main()
