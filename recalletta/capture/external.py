"""Stores the text that any other tool passes to `recalletta capture`.

The text has no ids, so a turn is identified by its redacted words. Nothing proves that the user
typed any of it, so the user's part is stored as a `task`, which never becomes a rule.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from recalletta import files, times
from recalletta.capture import pauses
from recalletta.capture.external_format import ExternalCapture
from recalletta.capture.recorder import MAX_MESSAGE_CHARACTERS
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Message, MessageType, Project, Session, stable_id
from recalletta.store import messages, meta, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import strip_noise

_TAG = "automatic-capture"
_VERSION = 1
_ROLE = re.compile(r"^(user|assistant):(?=\s|\Z)", re.MULTILINE | re.IGNORECASE)
_SPACE = re.compile(r"\s*")
_MAX_MESSAGES = 20_000  # of one capture; what comes after them is kept as one text

Fingerprint = tuple[int, str]  # a text's length and hash

# By session: the fingerprints of the messages that the policy skipped, by message id.
_SKIPPED = meta.KeyFamily[dict[str, Fingerprint] | None]("withheld:", None)


class _TurnPart(NamedTuple):
    """One message of a turn: a task or a reply."""

    type: MessageType
    text: str


@dataclass
class ExternalResult:
    """What storing an external capture did: how many messages it stored, and if it redacted or skipped."""

    stored: int = 0
    is_redacted: bool = False
    is_skipped: bool = False


def store_capture(
    store: Store, config: Config, capture: ExternalCapture, cwd: str
) -> ExternalResult:
    """Redact a capture made in the folder `cwd`, store its new messages, and return what happened.

    The session and its project are created if needed, and an existing session moves to the most
    private project concerned. Nothing is stored for a forgotten session. If the policy skips the
    messages, only their fingerprints are saved, so that a later capture leaves them out too.
    """
    policy = pauses.sync_periods(store, config)
    redactor = redaction.load(store, config)
    clean = strip_noise(capture.text)
    text = redactor.text(clean)
    folder = files.canonical(cwd)
    own_id = capture.session_id or stable_id(redactor.text(folder), text.strip())
    session = Session(
        id=stable_id(capture.harness, own_id),
        agent=capture.harness,
        session_id=redactor.text(own_id),
        project="",
        cwd=redactor.text(folder),
        started_at=times.now(),
        tags=[_TAG, capture.harness],
    )
    outcome = ExternalResult(is_redacted=text != clean)
    name = redactor.text(capture.project)
    with store.transaction():
        if redaction.current_level(store) != redactor.level:
            return store_capture(store, config, capture, cwd)
        if sessions.is_forgotten(store, session):
            return outcome
        sessions.move_to_spare_id(store, session.id)
        skipped = _SKIPPED[session.id].get(store) or {}
        new = _find_new_messages(
            store, session.id, text, skipped, is_whole=capture.event == "session_end"
        )
        named = _find_named_project(store, config, name)
        others = projects.local_folders(store, named) if named else []
        if not policy.allows(folder, *others):
            if capture.session_id:  # so that the session's end, which repeats it, leaves it out
                skipped |= {key: _fingerprint(part.text) for key, part in new.items()}
                _SKIPPED[session.id].set(store, skipped)
            outcome.is_skipped = True
        elif new:
            if stored := sessions.get(store, session.id):
                own = projects.get(store, stored.project) or Project(id=stored.project, name="")
                found = own, _find_folder_project(store, config, folder), named
                strictest = max(filter(None, found), key=lambda p: p.privacy_rank)
                session = replace(stored, project=strictest.id)
            else:
                session.project = _choose_project(store, config, folder, name).id
            outcome.stored = _append_messages(store, session, new, redactor.level)
    return outcome


def _find_named_project(store: Store, config: Config, name: str) -> Project | None:
    """Return the project with this name, or None if the name is empty, unknown or ambiguous."""
    with suppress(RecallettaError):
        return projects.resolve(store, config, name) if name else None
    return None


def _find_folder_project(store: Store, config: Config, folder: str) -> Project | None:
    """Return the stored project at or above a folder, or None if there is none."""
    where = projects.inspect_folder(config, folder)
    return projects.find_for_folder(store, where) or projects.find_enclosing(store, where)


def _choose_project(store: Store, config: Config, folder: str, name: str) -> Project:
    """Return the project for a new session, creating it if needed.

    That is the project called `name`. It is the folder's project instead if that is private, or if
    `name` is empty or the folder's own.
    """
    where = projects.inspect_folder(config, folder)
    here = _find_folder_project(store, config, folder)
    is_own = name.lower() in (
        "",
        where.project_name.lower(),
        where.project_name.lower().rpartition("/")[2],
    )
    if is_own or (here and here.is_private):
        return projects.register_folder(store, where)
    new = Project(id=stable_id("project", f"name:{name}"), name=name)
    known = _find_named_project(store, config, name) or projects.get(store, new.id)
    return known or projects.create_expected(store, name) or projects.save(store, new)


def _append_messages(
    store: Store, session: Session, new: dict[str, _TurnPart], redaction_level: int
) -> int:
    """Save the session, append the `new` messages (by id) with the present time, and return the
    number stored.
    """
    first = messages.get_last_ordinal(store, session.id) + 1
    now = times.now()
    found = (
        Message(
            id=key,
            session=session.id,
            type=part.type,
            text=part.text,
            at=now,
            ordinal=ordinal,
            revision=(_VERSION, redaction_level, 1),
        )
        for ordinal, (key, part) in enumerate(new.items(), first)
    )
    return messages.save(store, replace(session, updated_at=now), found, None)


def _find_new_messages(
    store: Store, session: str, text: str, skipped: dict[str, Fingerprint], *, is_whole: bool
) -> dict[str, _TurnPart]:
    """Split a text into messages, and return by id those that were not stored or `skipped` before.

    `is_whole` says that the text is the whole session, so earlier messages are also recognised by
    their text alone.
    """
    known = Counter[Fingerprint]()
    if is_whole:  # it repeats what came before, perhaps cut differently
        known.update(
            _fingerprint(message.text) for message in messages.iter_in_order(store, session)
        )
        known.update((length, digest) for length, digest in skipped.values())
        text = _strip_known_prefix(text, known)
    new = {}
    repeats = Counter[str]()
    for turn in _split_turns(text):
        digest = stable_id(*(field for part in turn for field in part))
        repeats[digest] += 1
        for number, part in enumerate(turn):
            key = stable_id(session, digest, str(repeats[digest]), str(number))
            fingerprint = _fingerprint(part.text)
            if known[fingerprint]:
                known[fingerprint] -= 1
            elif key not in skipped and not messages.get(store, session, key):
                new[key] = part
    return new


def _fingerprint(text: str) -> Fingerprint:
    """Return a text's length and a short hash of it."""
    return len(text), stable_id(text)[:16]


def _strip_known_prefix(text: str, known: Counter[Fingerprint]) -> str:
    """Remove known messages from the start of a text, and subtract them from `known`.

    A text with no role labels shows its earlier turns only by beginning with them.
    """
    text = text.lstrip()
    start = 0
    while not _ROLE.match(text, start):
        fitting = (m for m in known if not text[start + m[0] : start + m[0] + 1].strip())
        fingerprint = next(
            (m for m in fitting if m == _fingerprint(text[start : start + m[0]])), None
        )
        if fingerprint is None:
            break
        known[fingerprint] -= 1
        if not known[fingerprint]:
            del known[fingerprint]  # they are in order, so the next one is usually the first
        end = start + fingerprint[0]
        start = space.end() if (space := _SPACE.match(text, end)) else end
    return text[start:]


def _split_turns(text: str) -> Iterator[list[_TurnPart]]:
    """Yield a text's turns. A line with `user:` starts a turn with a task, and one with
    `assistant:` a reply.

    Text before the first label is a reply. Overlong text is split into several parts.
    """
    lead, *rest = _ROLE.split(text, maxsplit=_MAX_MESSAGES)
    turn: list[_TurnPart] = []
    for role, words in [("assistant", lead), *zip(rest[::2], rest[1::2], strict=True)]:
        kind: MessageType = "task" if role.lower() == "user" else "reply"
        if kind == "task" and turn:
            yield turn
            turn = []
        turn += (_TurnPart(kind, piece) for piece in _split_long_text(words.strip()))
    if turn:
        yield turn


def _split_long_text(text: str) -> Iterator[str]:
    """Yield a text in pieces that each fit in one message, cut between words where possible."""
    start = 0
    while start < len(text):
        end = start + MAX_MESSAGE_CHARACTERS
        if end < len(text):
            last_space = max(text.rfind(space, start + 1, end) for space in " \n")
            if last_space >= 0:
                end = last_space + 1
        if piece := text[start:end].strip():
            yield piece
        start = end
