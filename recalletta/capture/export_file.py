"""Export files: JSON lines that `import` reads back whole, and Markdown for people."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import BinaryIO

import msgspec

from recalletta import config, times
from recalletta.agents import records
from recalletta.errors import ImportPaused, RecallettaError
from recalletta.message_marks import list_marks
from recalletta.model import ROLES, SHORT_ID_LENGTH, Change, Json, Message, Project, Session
from recalletta.store import messages, own_output_cleanup, projects, redaction
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.text import to_printable

FORMAT = 1
_HEADER = "recalletta-export"
_BATCH_BYTES = 4 * 2**20
_HEADINGS = {
    "plan": "Plan",
    "summary": "Summary",
    "title": "Name",
    "todos": "To do",
    "link": "Link",
}


def write_jsonl(changes: Iterable[Change], out: BinaryIO) -> None:
    """Write an export file: a header line, then one change on each line."""
    encode = msgspec.json.Encoder().encode
    out.write(encode({"kind": _HEADER, "format": FORMAT}) + b"\n")
    for change in changes:
        out.write(encode(change) + b"\n")


def write_markdown(store: Store, chosen: list[Session], out: BinaryIO) -> None:
    """Write sessions and their messages as Markdown."""
    names = projects.names_by_id(store)
    for session in chosen:
        facts = [
            session.id[:SHORT_ID_LENGTH],
            session.agent,
            names[session.project],
            times.to_iso(session.started_at),
        ]
        out.write(f"# {session.title or 'Untitled'}\n\n{' · '.join(facts)}\n\n".encode())
        for message in messages.iter_in_order(store, session.id):
            out.write(_render_message(message).encode())


def _render_message(message: Message) -> str:
    """Return a message as Markdown: under a heading, or in a code fence if it is a tool's."""
    text = to_printable(message.text)
    role = ROLES[message.type]
    marks = [mark for mark in list_marks(message) if mark not in _HEADINGS]
    note = f" ({', '.join(marks)})" if marks else ""
    if role != "tool":
        return f"## {_HEADINGS.get(message.type, role.title())}{note}\n\n{text}\n\n"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"Tool {message.type}{note}:\n\n{fence}\n{text}\n{fence}\n\n"


def is_export(path: Path) -> bool:
    """Return whether a file begins with the header of an export. False if it cannot be read."""
    try:
        first = next(records.read_json_lines(path), None)
    except Exception:  # the caller reports a file that nobody can read
        return False
    return bool(first and first.data and first.data.get("kind") == _HEADER)


def changes_rules(path: Path) -> bool:
    """Return whether an export holds a rule, or the erasure of one."""
    lines = (record.data or {} for record in records.read_json_lines(path))
    return any("rule" in (line.get("kind"), line.get("of")) for line in lines)


def import_export(
    store: Store, path: Path, progress: Callable[[int], object]
) -> tuple[ChangeReceiver, int]:
    """Apply the changes in an export file that the privacy policy allows, in batches.

    Return the receiver, which counts what was added, and the number of lines not understood.
    `progress` gets the bytes done. A cleanup of recalletta's own output in the store is scheduled.
    Raise `ImportPaused` during a pause, and `RecallettaError` for an unknown format.
    """
    receiver = ChangeReceiver(store, config.load())
    skipped = end = committed = 0
    batch: list[Change] = []
    folders: dict[str, str] = {}
    for record in records.read_json_lines(path):
        end = record.end
        if _is_header(record.data or {}, path):
            continue
        if (change := _parse_change(record.data)) is None:
            skipped += 1
        else:
            batch.append(
                projects.with_local_aliases(store, change)
                if isinstance(change, Project)
                else change
            )
        if end - committed > _BATCH_BYTES:
            _apply_batch(store, receiver, batch, folders)
            batch = []
            committed = end
            progress(end)
    _apply_batch(store, receiver, batch, folders)
    own_output_cleanup.schedule(store)  # the export may be 0.1.0's
    return receiver, skipped + records.has_partial_last_line(path, end)


def _apply_batch(
    store: Store, receiver: ChangeReceiver, batch: list[Change], folders: dict[str, str]
) -> None:
    """Apply, in one transaction, the changes that the present policy allows.

    The receiver gets the reloaded settings. `folders` collects each session's folder across
    batches. Raise `ImportPaused` during a pause.
    """
    folders |= {change.id: change.cwd for change in batch if isinstance(change, Session)}
    with store.transaction():
        receiver.config = settings = config.load()
        rules = redaction.load(store, settings).extend_policy(policy.load(store, settings))
        if rules.paused:
            raise ImportPaused
        allows = cache(rules.allows_folder)

        def is_wanted(change: Change) -> bool:
            """Return False for a session in a folder that the policy refuses, or its message."""
            if isinstance(change, Message) and change.session in folders:
                return allows(folders[change.session])
            return not isinstance(change, Session) or allows(change.cwd)

        receiver.apply([change for change in batch if is_wanted(change)])


def _is_header(data: Json, path: Path) -> bool:
    """Return whether a line is an export's header. Raise if the export's format is unknown."""
    if data.get("kind") == _HEADER and data.get("format") != FORMAT:
        raise RecallettaError(
            f"{path} was exported by a newer recalletta, and was not imported.",
            fix="upgrade recalletta",
        )
    return data.get("kind") == _HEADER


def _parse_change(data: Json | None) -> Change | None:
    """Convert a line of an export to a change, or return None if it is not a valid one."""
    try:
        change: Change = msgspec.convert(data, Change)
        msgspec.json.encode(change)  # refuses lone surrogates, which no export holds
    except (msgspec.ValidationError, UnicodeError):
        return None
    return change
