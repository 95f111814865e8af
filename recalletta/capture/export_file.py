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
from recalletta.model import ROLES, SHORT_ID, Change, Json, Message, Project, Session
from recalletta.store import messages, own_output_cleanup, projects, redaction
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.replication import serialize
from recalletta.text import printable

FORMAT = 1
_HEADER = "recalletta-export"
_BATCH_BYTES = 4 * 2**20


def write_jsonl(dumped: Iterable[Change], out: BinaryIO) -> None:
    encode = msgspec.json.Encoder().encode
    out.write(encode({"kind": _HEADER, "format": FORMAT}) + b"\n")
    for change in dumped:
        out.write(encode(change) + b"\n")


def write_markdown(store: Store, chosen: list[Session], out: BinaryIO) -> None:
    names = projects.names(store)
    for session in chosen:
        facts = [
            session.id[:SHORT_ID],
            session.agent,
            names[session.project],
            times.iso(session.started_at),
        ]
        out.write(f"# {session.title or 'Untitled'}\n\n{' · '.join(facts)}\n\n".encode())
        for message in messages.in_order(store, session.id):
            out.write(_markdown(message).encode())


def _markdown(message: Message) -> str:
    text, role = printable(message.text), ROLES[message.type]
    if role != "tool":
        return f"## {role.title()}\n\n{text}\n\n"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"Tool {message.type}:\n\n{fence}\n{text}\n{fence}\n\n"


def is_export(path: Path) -> bool:
    try:
        first = next(records.json_lines(path), None)
    except Exception:  # the caller reports a file that nobody can read
        return False
    return bool(first and first.data and first.data.get("kind") == _HEADER)


def changes_rules(path: Path) -> bool:
    """Whether an export holds a rule, or the erasure of one."""
    lines = (record.data or {} for record in records.json_lines(path))
    return any("rule" in (line.get("kind"), line.get("of")) for line in lines)


def load(
    store: Store, path: Path, progress: Callable[[int], object]
) -> tuple[serialize.Receiver, int]:
    """Apply an export. Returns what it added, and how many lines were not understood."""
    receiver, skipped, end = serialize.Receiver(store, config.load()), 0, 0
    batch: list[Change] = []
    committed, folders = 0, dict[str, str]()
    for record in records.json_lines(path):
        end = record.end
        if _is_header(record.data or {}, path):
            continue
        if (change := _change(record.data)) is None:
            skipped += 1
        else:
            batch.append(
                projects.restored(store, change) if isinstance(change, Project) else change
            )
        if end - committed > _BATCH_BYTES:
            _apply(store, receiver, batch, folders)
            batch, committed = [], end
            progress(end)
    _apply(store, receiver, batch, folders)
    own_output_cleanup.schedule(store)  # the export may be 0.1.0's
    return receiver, skipped + records.is_cut_short(path, end)


def _apply(
    store: Store, receiver: serialize.Receiver, batch: list[Change], folders: dict[str, str]
) -> None:
    """Under the settings of this moment. `folders` gathers those of the sessions, by their ids."""
    folders |= {change.id: change.cwd for change in batch if isinstance(change, Session)}
    with store.transaction():
        receiver.config = settings = config.load()
        rules = redaction.current(store, settings).policy(policy.current(store, settings))
        if rules.paused:
            raise ImportPaused
        allows = cache(rules.allows_folder)

        def is_wanted(change: Change) -> bool:
            if isinstance(change, Message) and change.session in folders:
                return allows(folders[change.session])
            return not isinstance(change, Session) or allows(change.cwd)

        receiver.apply([change for change in batch if is_wanted(change)])


def _is_header(data: Json, path: Path) -> bool:
    if data.get("kind") == _HEADER and data.get("format") != FORMAT:
        raise RecallettaError(
            f"{path} was exported by a newer recalletta, and was not imported.",
            fix="upgrade recalletta",
        )
    return data.get("kind") == _HEADER


def _change(data: Json | None) -> Change | None:
    try:
        change: Change = msgspec.convert(data, Change)
        msgspec.json.encode(change)  # refuses lone surrogates, which no export holds
    except (msgspec.ValidationError, UnicodeError):
        return None
    return change
