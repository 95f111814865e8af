"""Checks of whole sessions: that each is stored once, in its project, with its tokens."""

import os
import subprocess
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from tests.benchmarks.audit.report import Report
from tests.benchmarks.audit.stored import Family, Stored
from tests.benchmarks.audit.truth import Conversation, Json

_ONCE = "Conversations: stored once"
_PROJECTS = "Conversations: in their repository's project"
_TOKENS = "Tokens: equal by model"
_COUNTS = "input", "output", "cache_read", "cache_write"


def check_stored_once(family: Family, report: Report) -> None:
    """Report the conversations that have no session, and the sessions that are one too many."""
    spare = list(family.sessions)
    seen, missing = set(), []
    for conversation in sorted(family.conversations, key=lambda one: not one.has_turns):
        key = conversation.file if conversation.is_subagent else conversation.session_id
        if key in seen or conversation.is_copy:  # a thread may go on in a second file
            continue
        seen.add(key)
        report.checked[_ONCE] += conversation.has_turns
        if session := next((one for one in spare if _is_session_of(one, conversation)), None):
            spare.remove(session)
        elif conversation.has_turns:
            missing.append(conversation)
    for conversation in missing:
        if spare:
            other = spare.pop()["session_id"]
            report.add_fault(_ONCE, "stored under another session's id", conversation.file, other)
        else:
            report.add_fault(_ONCE, "missing", conversation.file)
    for session in spare:
        cause = "stored twice" if family.conversations else "has no transcript"
        report.add_fault(_ONCE, cause, session["session_id"], session.get("title", ""))


def _is_session_of(session: Json, conversation: Conversation) -> bool:
    """Return whether a stored session can be this conversation's."""
    if conversation.is_subagent:
        return session.get("relation") == "subagent"
    return session["session_id"] == conversation.session_id


def check_projects(conversations: list[Conversation], stored: Stored, report: Report) -> None:
    """Report the sessions outside the project that most of their repository's sessions are in."""
    folders = {one.session_id: one.cwd for one in conversations if not one.is_subagent}
    by_repository = defaultdict(list)
    for session in stored.sessions.values():
        if repository := _find_repository(folders.get(session["session_id"], "")):
            by_repository[repository].append(session)
    claimed = set()
    for sessions in by_repository.values():
        [(usual, _)] = Counter(session["project"] for session in sessions).most_common(1)
        for session in sessions:
            report.checked[_PROJECTS] += 1
            if session["project"] != usual or usual in claimed:
                name = stored.projects.get(session["project"], {}).get("name", "")
                report.add_fault(_PROJECTS, "in another project", session["session_id"], name)
        claimed.add(usual)
    names = sorted(project["name"] for project in stored.projects.values())
    report.notes.append(
        f"Projects: {len(names)} stored ({', '.join(names)}), "
        f"for {len(by_repository)} repositories on disk."
    )


@cache
def _find_repository(cwd: str) -> str:
    """Return the remote, or else the git folder, of the repository around a folder, or ""."""
    if not os.path.isabs(cwd):
        return ""
    folder = next(path for path in (Path(cwd), *Path(cwd).parents) if path.is_dir())
    for question in ("remote get-url origin", "rev-parse --path-format=absolute --git-common-dir"):
        command = ["git", "-C", folder, *question.split()]
        done = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True)
        if not done.returncode:
            return done.stdout.strip()
    return ""


def check_tokens(conversations: list[Conversation], stored: Stored, report: Report) -> None:
    """Report each model whose stored tokens differ from the transcripts', and note the totals."""
    responses = {}
    for conversation in conversations:
        for key, tokens in conversation.tokens.items():
            # A copy may have been made before the response was complete.
            if key not in responses or tokens.output > responses[key].output:
                responses[key] = tokens
    true, have = defaultdict(Counter), defaultdict(Counter)
    for tokens in responses.values():
        true[tokens.model].update({name: getattr(tokens, name) for name in _COUNTS})
    for session in stored.sessions.values():
        for usage in session.get("usage", []):
            have[usage["model"]].update({name: usage.get(name, 0) for name in _COUNTS})
    for model in sorted({*true, *have}):
        report.checked[_TOKENS] += 1
        totals = ", ".join(f"{true[model][name]:,} {name}" for name in _COUNTS)
        report.notes.append(f"Tokens of {model} in the transcripts: {totals}.")
        gaps = {name: have[model][name] - true[model][name] for name in _COUNTS}
        if any(gaps.values()):
            text = ", ".join(f"{gap:+,} {name}" for name, gap in gaps.items())
            report.add_fault(_TOKENS, "not equal", model, text)
