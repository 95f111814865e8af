"""Storing the text that any tool hands over.

It comes with no ids, so a turn is known by its redacted words. Nothing shows that the user typed
any of it, so what it gives as the user's is stored as a `task`, which never becomes a rule.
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
from recalletta.capture.external_format import Capture
from recalletta.capture.recorder import MAX_SAID_CHARACTERS
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Message, MessageType, Project, Session, stable_id
from recalletta.store import messages, meta, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import without_noise

_TAG = "automatic-capture"
_VERSION = 1
_ROLE = re.compile(r"^(user|assistant):(?=\s|\Z)", re.MULTILINE | re.IGNORECASE)
_SPACE = re.compile(r"\s*")
_MAX_MESSAGES = 20_000  # of one capture; what comes after them is kept as one text

Mark = tuple[int, str]  # a text's length and hash

# By session: the fingerprints of the messages that the policy skipped, by message id.
_SKIPPED = meta.KeyFamily[dict[str, Mark] | None]("withheld:", None)


class _Said(NamedTuple):
    type: MessageType
    text: str


@dataclass
class Outcome:
    stored: int = 0
    is_redacted: bool = False
    is_withheld: bool = False


def put(store: Store, config: Config, capture: Capture, cwd: str) -> Outcome:
    policy = pauses.reconcile(store, config)
    rules = redaction.current(store, config)
    clean = without_noise(capture.text)
    text = rules.text(clean)
    folder = files.canonical(cwd)
    own_id = capture.session_id or stable_id(rules.text(folder), text.strip())
    session = Session(
        id=stable_id(capture.harness, own_id),
        agent=capture.harness,
        session_id=rules.text(own_id),
        project="",
        cwd=rules.text(folder),
        started_at=times.now(),
        tags=[_TAG, capture.harness],
    )
    outcome = Outcome(is_redacted=text != clean)
    name = rules.text(capture.project)
    with store.transaction():
        if redaction.level(store) != rules.level:
            return put(store, config, capture, cwd)
        if sessions.is_forgotten(store, session):
            return outcome
        sessions.vacate(store, session.id)
        withheld = _SKIPPED[session.id].get(store) or {}
        new = _new(store, session.id, text, withheld, is_whole=capture.event == "session_end")
        named = _named(store, config, name)
        others = projects.folders_here(store, named) if named else []
        if not policy.allows(folder, *others):
            if capture.session_id:  # so that the session's end, which repeats it, leaves it out
                withheld |= {key: _mark(said.text) for key, said in new.items()}
                _SKIPPED[session.id].set(store, withheld)
            outcome.is_withheld = True
        elif new:
            if stored := sessions.get(store, session.id):
                own = projects.get(store, stored.project) or Project(id=stored.project, name="")
                found = own, _at(store, config, folder), named
                strictest = max(filter(None, found), key=lambda p: p.privacy)
                session = replace(stored, project=strictest.id)
            else:
                session.project = _project(store, config, folder, name).id
            outcome.stored = _write(store, session, new, rules.level)
    return outcome


def _named(store: Store, config: Config, name: str) -> Project | None:
    with suppress(RecallettaError):
        return projects.find(store, config, name) if name else None
    return None


def _at(store: Store, config: Config, folder: str) -> Project | None:
    where = projects.place(config, folder)
    return projects.at(store, where) or projects.enclosing(store, where)


def _project(store: Store, config: Config, folder: str, name: str) -> Project:
    """The project that is named, unless the folder's own is a private one."""
    where = projects.place(config, folder)
    here = _at(store, config, folder)
    is_own = name.lower() in ("", where.name.lower(), where.name.lower().rpartition("/")[2])
    if is_own or (here and here.is_private):
        return projects.register(store, where)
    new = Project(id=stable_id("project", f"name:{name}"), name=name)
    known = _named(store, config, name) or projects.get(store, new.id)
    return known or projects.expect(store, name) or projects.save(store, new)


def _write(store: Store, session: Session, new: dict[str, _Said], level: int) -> int:
    first = messages.get_last_ordinal(store, session.id) + 1
    now = times.now()
    found = (
        Message(
            id=key,
            session=session.id,
            type=said.type,
            text=said.text,
            at=now,
            ordinal=ordinal,
            revision=(_VERSION, level, 1),
        )
        for ordinal, (key, said) in enumerate(new.items(), first)
    )
    return messages.put(store, replace(session, updated_at=now), found, None)


def _new(
    store: Store, session: str, text: str, withheld: dict[str, Mark], *, is_whole: bool
) -> dict[str, _Said]:
    """By id, the messages of a text that have not been handed over before."""
    known = Counter[Mark]()
    if is_whole:  # it repeats what came before, perhaps cut differently
        known.update(_mark(message.text) for message in messages.in_order(store, session))
        known.update((length, digest) for length, digest in withheld.values())
        text = _without_known_start(text, known)
    new = {}
    repeats = Counter[str]()
    for turn in _turns(text):
        digest = stable_id(*(part for said in turn for part in said))
        repeats[digest] += 1
        for number, said in enumerate(turn):
            key = stable_id(session, digest, str(repeats[digest]), str(number))
            mark = _mark(said.text)
            if known[mark]:
                known[mark] -= 1
            elif key not in withheld and not messages.get(store, session, key):
                new[key] = said
    return new


def _mark(text: str) -> Mark:
    return len(text), stable_id(text)[:16]


def _without_known_start(text: str, known: Counter[Mark]) -> str:
    """Text with no roles in it shows its earlier turns only by beginning with them."""
    text = text.lstrip()
    start = 0
    while not _ROLE.match(text, start):
        fitting = (m for m in known if not text[start + m[0] : start + m[0] + 1].strip())
        mark = next((m for m in fitting if m == _mark(text[start : start + m[0]])), None)
        if mark is None:
            break
        known[mark] -= 1
        if not known[mark]:
            del known[mark]  # they are in order, so the next one is usually the first
        end = start + mark[0]
        start = space.end() if (space := _SPACE.match(text, end)) else end
    return text[start:]


def _turns(text: str) -> Iterator[list[_Said]]:
    """A line that starts with `user:` starts a turn, and one with `assistant:` a reply in it."""
    lead, *rest = _ROLE.split(text, maxsplit=_MAX_MESSAGES)
    turn: list[_Said] = []
    for role, words in [("assistant", lead), *zip(rest[::2], rest[1::2], strict=True)]:
        kind: MessageType = "task" if role.lower() == "user" else "reply"
        if kind == "task" and turn:
            yield turn
            turn = []
        turn += (_Said(kind, piece) for piece in _pieces(words.strip()))
    if turn:
        yield turn


def _pieces(text: str) -> Iterator[str]:
    """A text too long for one message, cut between words where it has any."""
    start = 0
    while start < len(text):
        end = start + MAX_SAID_CHARACTERS
        if end < len(text):
            last_space = max(text.rfind(space, start + 1, end) for space in " \n")
            if last_space >= 0:
                end = last_space + 1
        if piece := text[start:end].strip():
            yield piece
        start = end
