"""Reads what Claude Code's records say about their session: its id, folder, branch and parent."""

from pathlib import Path

from recalletta.agents.claude import SCRIPTED_ENTRYPOINTS, user_text
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import SessionFacts
from recalletta.model import Json


def update_facts(facts: SessionFacts, data: Json, path: Path) -> None:
    """Update the facts from a record: the current folder, the branch, and whether a script
    prompted.

    The session's id, its first folder and whether it is unattended are set only once.
    """
    if not facts.session_id:
        _identify_session(facts, data, path)
    facts.now_in = as_string(data.get("cwd")) or facts.now_in
    is_scripted = as_string(data.get("entrypoint")).startswith(SCRIPTED_ENTRYPOINTS)
    facts.has_scripted_prompt |= is_scripted
    if not facts.cwd:
        facts.cwd = facts.now_in
        facts.unattended = is_scripted
    if (branch := as_string(data.get("gitBranch"))) not in ("", "HEAD"):
        facts.branch = branch


def _identify_session(facts: SessionFacts, data: Json, path: Path) -> None:
    """Set the session's id in the facts: the record's `sessionId`, else the file's name.

    A subagent's records name its parent, so it gets the file's name, and that parent is
    recorded. In some versions a pasted plan names the session that made it, and is treated alike.
    What an older parser stored under that id stays there, since it may have been forgotten.
    """
    session_id = as_string(data.get("sessionId"))
    if data.get("isSidechain") and session_id and path.stem.startswith("agent-"):
        facts.session_id = path.stem
        facts.parent, facts.relation = session_id, "subagent"
    elif session_id not in ("", path.stem, facts.stored_as) and _hands_over_plan(data):
        facts.session_id, facts.planned_in = path.stem, session_id
    else:
        facts.session_id = session_id or path.stem


def _hands_over_plan(data: Json) -> bool:
    """Return whether a record holds the plan with which a fresh session begins."""
    text = user_text.read_text(as_object(data.get("message")).get("content"))
    return user_text.parse_plan(text, is_marked=bool(data.get("planContent"))) is not None


def record_fork(facts: SessionFacts, data: Json, at: int | None) -> str | None:
    """If a record was copied from another session, record in the facts that this one forked
    from it.

    Return that session's id; `at` becomes the time of the fork. Return None, and change
    nothing, if the record names no other session or this session is a subagent.
    """
    origin = data.get("requestSessionId") or as_object(data.get("forkedFrom")).get("sessionId")
    is_copy = isinstance(origin, str) and origin != facts.session_id
    if not is_copy or facts.relation == "subagent":
        return None
    facts.parent, facts.relation, facts.forked_at = origin, "fork", at
    return origin
