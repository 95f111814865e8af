"""A session's digest and learnings, picked from its own words without a model.

They are derived, so the store only caches them, and drops them whenever a message changes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from recalletta.history import key_sentences
from recalletta.model import Json, Message
from recalletta.search.stopwords import STOP_WORDS
from recalletta.store import messages, sessions
from recalletta.store.database import Store, as_json
from recalletta.text import one_line

VERSION = 1
_WINDOW = 600  # the latest messages; so a long session costs no more than a short one
_KEPT = 5
_TOPICS = 6
_WORD = re.compile(r"[^\W\d_][\w-]{2,29}(?:\.\w{1,5}\b)?")
_NO_TOPIC = STOP_WORDS | frozenset(
    """add added already change changes check code don doesn each file files first fix fixed get
    here how http https implement like look make may more need needs new next not now off okay one
    only other out over run same see still sure thanks think try two update use used using want way
    well work works yes""".split()  # noqa: SIM905
)
_ERROR_LINE = re.compile(r"error|fail|fatal|exception|panic|denied|not found|no such", re.I)
_REPORT_LINE = re.compile(r"exit code:? \d+|traceback \(most recent call last\):", re.I)


class Digest(Struct):
    """Sentences are in the order in which they were said."""

    topics: list[str]
    decisions: list[str]
    tools: dict[str, int]
    files: list[str]  # those that were edited
    failed: list[str]
    fixed: list[str]
    left: list[str]

    def json(self) -> Json:
        fields = msgspec.structs.asdict(self)
        learnings = {name: fields.pop(name) for name in ("failed", "fixed", "left")}
        return {"digest": fields, "learnings": learnings}


def of(store: Store, session: str, wait_ms: int = 0) -> Digest:
    """It is cached if the store is free within `wait_ms`."""
    key = sessions.key(store, session)
    cached = "SELECT body FROM digests WHERE session = ? AND version = ?"
    if body := store.value(cached, key, VERSION):
        return msgspec.json.decode(body, type=Digest)
    latest = "SELECT max(sequence) FROM blocks WHERE session = ?1"
    as_read = store.value(latest, key)
    made = _make(store, session)
    # Not if the session has changed meanwhile: text may just have been erased from it.
    keep = f"REPLACE INTO digests SELECT ?1, ?2, ?3 WHERE ({latest}) = ?4"
    with store.if_writable(wait_ms):
        store.run(keep, key, VERSION, as_json(made), as_read)
    return made


def _make(store: Store, session: str) -> Digest:
    window = list(messages.select(store, session, "ORDER BY number DESC LIMIT ?", _WINDOW))[::-1]
    said = [(m, list(key_sentences.split(m.text))) for m in window if m.type in ("prompt", "reply")]
    replies = [(m, parts) for m, parts in said if m.type == "reply"]

    def cued(cue: re.Pattern[str], among: Iterable[tuple[Message, list[tuple[str, str]]]]) -> _Said:
        return [(m.ordinal, text) for m, parts in among for text, _ in parts if cue.search(text)]

    closing = replies[-1][1] if replies else []
    left = [
        text
        for text, heading in closing
        if key_sentences.UNFINISHED.search(text)
        or key_sentences.UNFINISHED_HEADING.fullmatch(heading)
    ]
    broke, mended = _commands(window)
    request = messages.first_request(store, session)
    return Digest(
        topics=_topics([*filter(None, [request]), *(m for m, _ in said)]),
        decisions=_latest(cued(key_sentences.DECISION, said)),
        tools=dict(Counter(m.tool for m in window if m.type == "call" and m.tool).most_common()),
        files=sessions.touched_files(store, session, edited_only=True),
        failed=_latest(broke + cued(key_sentences.FAILURE, replies)),
        fixed=_latest(mended + cued(key_sentences.FIX, replies)),
        left=left[:_KEPT],
    )


_Said = list[tuple[int, str]]  # sentences, each with its message's ordinal


def _latest(said: _Said) -> list[str]:
    newest_first = reversed(sorted(said, key=lambda entry: entry[0]))  # noqa: C413
    return list(dict.fromkeys(text for _, text in newest_first))[:_KEPT][::-1]


def _topics(said: list[Message]) -> list[str]:
    """The words that the user chose, ranked by how many messages take them up."""
    typed: dict[str, None] = {}
    spread: Counter[str] = Counter()
    for message in said:
        words = dict.fromkeys(_WORD.findall(message.text[:2000].lower()))
        spread.update(words.keys())
        if message.type != "reply":
            typed |= words
    return sorted((w for w in typed if w not in _NO_TOPIC), key=lambda w: -spread[w])[:_TOPICS]


def _commands(window: list[Message]) -> tuple[_Said, _Said]:
    """Commands that failed with their errors, and the edits after which one of them passed."""
    broke: _Said = []
    mended: _Said = []
    edited_since: dict[str, list[str]] = {}  # by failing command
    for call, output in pairs(window):
        command = one_line(call.text.partition("\n")[0].removeprefix(f"{call.tool} "), 80)
        if call.files:
            for edited in edited_since.values() if call.edits and not output.failed else ():
                edited += call.files
        elif output.failed and (error := _error(output.text)):
            broke.append((output.ordinal, one_line(f"`{command}`: {error}", key_sentences.LONGEST)))
            edited_since.setdefault(command, [])
        elif not output.failed and (edited := edited_since.pop(command, [])):
            line = f"`{command}` passed after edits to {', '.join(dict.fromkeys(edited))}"
            mended.append((output.ordinal, one_line(line, key_sentences.LONGEST)))
    return broke, mended


def pairs(window: list[Message]) -> Iterator[tuple[Message, Message]]:
    """Calls with their outputs. Calls made together are answered in their order."""
    waiting: list[Message] = []
    was_answered = False
    for message in window:
        if message.type == "call":
            waiting = [message] if was_answered else [*waiting, message]
        elif message.type == "output" and (
            call := next((c for c in waiting if c.tool == message.tool), None)
        ):
            waiting.remove(call)
            yield call, message
        was_answered = message.type != "call"


def _error(output: str) -> str:
    lines = (line.strip() for line in output[-4000:].split("\n"))
    telling = [line for line in lines if line and not _REPORT_LINE.fullmatch(line)]
    return next(filter(_ERROR_LINE.search, telling), telling[-1] if telling else "")
