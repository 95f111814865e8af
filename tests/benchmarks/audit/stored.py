"""What recalletta stored, as its `export` command gives it."""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks.audit.truth import Conversation, Json


@dataclass
class Stored:
    """The projects and sessions of an export by their ids, and each session's messages in order."""

    projects: dict[str, Json] = field(default_factory=dict)
    sessions: dict[str, Json] = field(default_factory=dict)
    messages: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Family:
    """Transcripts that share records or a session id, and everything stored of them.

    A record that a fork repeats may be stored in either session, but only once.
    """

    conversations: list[Conversation] = field(default_factory=list)
    sessions: list[Json] = field(default_factory=list)
    messages: list[Json] = field(default_factory=list)


def import_and_export(program: Path, home: Path, data: Path | None) -> list[Json]:
    """Import a HOME into the data folder, or into a temporary one, and return the export."""
    with tempfile.TemporaryDirectory(prefix="recalletta-audit-") as scratch:
        environment = {
            "HOME": str(home),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": scratch,
            "XDG_STATE_HOME": scratch,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "RECALLETTA_DATA_DIR": str(data or Path(scratch, "data")),
            "RECALLETTA_NO_DAEMON": "1",
        }
        export = Path(scratch, "export.jsonl")
        for arguments in (["import"], ["export", "--output", str(export)]):
            done = subprocess.run(
                [program, *arguments], env=environment, cwd=scratch, capture_output=True, text=True
            )
            if done.returncode:
                raise SystemExit(f"recalletta {arguments[0]} failed:\n{done.stderr}")
        with export.open("rb") as lines:
            return [json.loads(line) for line in lines]


def load(changes: Iterable[Json]) -> Stored:
    """Return the projects, sessions and messages among an export's lines."""
    stored = Stored()
    for change in changes:
        if change["kind"] == "project" and not change.get("merged_into"):
            stored.projects[change["id"]] = change
        elif change["kind"] == "session" and change["agent"] in ("claude", "codex"):
            stored.sessions[change["id"]] = change
        elif change["kind"] == "message" and not change.get("retracted"):
            stored.messages[change["session"]].append(change)
    for messages in stored.messages.values():
        messages.sort(key=lambda message: message["ordinal"])
    return stored


def group_families(conversations: list[Conversation], stored: Stored) -> list[Family]:
    """Return the transcripts and the stored sessions in families, also those of only one side."""
    heads: dict[str, str] = {}

    def find_head(session_id: str) -> str:
        """Return the session id that stands for this one's family."""
        while session_id in heads:
            session_id = heads[session_id]
        return session_id

    for conversation in conversations:
        for other in conversation.shares_with:
            if find_head(other) != find_head(conversation.session_id):
                heads[find_head(other)] = find_head(conversation.session_id)
    families: dict[str, Family] = defaultdict(Family)
    for conversation in conversations:
        families[find_head(conversation.session_id)].conversations.append(conversation)
    for session in stored.sessions.values():
        top = session
        while find_head(top["session_id"]) not in families and top.get("parent") in stored.sessions:
            top = stored.sessions[top["parent"]]
        family = families[find_head(top["session_id"])]
        family.sessions.append(session)
        family.messages += stored.messages[session["id"]]
    return list(families.values())
