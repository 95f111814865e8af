"""Builds a session's digest from its own words, without a model.

A digest is derived data, so the store only caches it, and drops it whenever a message changes.
"""

import re
from collections import Counter
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from recalletta.history import key_sentences, tool_results
from recalletta.model import Json, Message
from recalletta.search.stopwords import STOP_WORDS
from recalletta.store import digests, message_ranges, messages, sessions, structure, titles
from recalletta.store.database import Store, as_json
from recalletta.text import one_line

VERSION = 2
_MAX_MESSAGES = 600  # the latest messages; so a long session costs no more than a short one
_MAX_SENTENCES = 5
_MAX_TOPICS = 6
_WORD = re.compile(r"[^\W\d_][\w-]{2,29}(?:\.\w{1,5}\b)?")
_NO_TOPIC = STOP_WORDS | frozenset(
    """add added already change changes check code don doesn each file files first fix fixed get
    here how http https implement like look make may more need needs new next not now off okay one
    only other out over run same see still sure thanks think try two update use used using want way
    well work works yes""".split()  # noqa: SIM905
)
_ERROR_LINE = re.compile(r"error|fail|fatal|exception|panic|denied|not found|no such", re.I)
_REPORT_LINE = re.compile(r"exit code:? \d+|traceback \(most recent call last\):", re.I)

_Sentences = list[tuple[int, str]]  # sentences, each with its message's ordinal


class Digest(Struct):
    """A session's topics, decisions, tools, files and lessons, with sentences oldest first."""

    topics: list[str]
    decisions: list[str]
    tools: dict[str, int]
    files: list[str]  # the edited files
    failed: list[str]
    fixed: list[str]
    left: list[str]  # unfinished work

    def to_json(self) -> Json:
        """Return the digest as JSON, with the failed, fixed and left sentences under "learnings"."""
        fields = msgspec.structs.asdict(self)
        learnings = {name: fields.pop(name) for name in ("failed", "fixed", "left")}
        return {"digest": fields, "learnings": learnings}


def get_or_build(store: Store, session: str, wait_ms: int = 0) -> Digest:
    """Return a session's digest, building it if it is not cached.

    A new digest is cached if the store is free for writing within `wait_ms`.
    """
    key = sessions.primary_key(store, session)
    if body := digests.get_cached(store, key, VERSION):
        return msgspec.json.decode(body, type=Digest)
    sequence = digests.get_sequence(store, key)
    digest = _build(store, session)
    with store.optional_write(wait_ms):
        digests.cache_if_unchanged(store, key, VERSION, as_json(digest), sequence)
    return digest


def _build(store: Store, session: str) -> Digest:
    """Build a session's digest from its start, its to-do list and its latest 600 messages.

    Undone turns are left out.
    """
    window = message_ranges.list_latest(store, session, _MAX_MESSAGES)[::-1]
    conversation = [
        (m, list(key_sentences.split_statements(m.text)))
        for m in window
        if m.type in ("prompt", "reply")
    ]
    replies = [(m, parts) for m, parts in conversation if m.type == "reply"]

    def find_cued(
        cue: re.Pattern[str], among: Iterable[tuple[Message, list[tuple[str, str]]]]
    ) -> _Sentences:
        """Return the sentences of these messages that match a cue, each with its message's ordinal."""
        return [(m.ordinal, text) for m, parts in among for text, _ in parts if cue.search(text)]

    closing = replies[-1][1] if replies else []
    todos = structure.list_open_todos(store, session)
    left = [one_line(todo, key_sentences.MAX_LENGTH) for todo in todos] + [
        text
        for text, heading in closing
        if key_sentences.UNFINISHED.search(text)
        or key_sentences.UNFINISHED_HEADING.fullmatch(heading)
    ]
    failures, fixes = _describe_commands(window)
    request = messages.first_request(store, session)
    subject = titles.get_plan_heading(store, session) or (request.text if request else "")
    return Digest(
        topics=_find_topics([("prompt", subject), *((m.type, m.text) for m, _ in conversation)]),
        decisions=_select_latest(find_cued(key_sentences.DECISION, conversation)),
        tools=dict(Counter(m.tool for m in window if m.type == "call" and m.tool).most_common()),
        files=message_ranges.list_edited_files(store, session),
        failed=_select_latest(failures + find_cued(key_sentences.FAILURE, replies)),
        fixed=_select_latest(fixes + find_cued(key_sentences.FIX, replies)),
        left=left[:_MAX_SENTENCES],
    )


def _select_latest(sentences: _Sentences) -> list[str]:
    """Return the five latest distinct sentences, oldest first."""
    newest_first = reversed(sorted(sentences, key=lambda entry: entry[0]))  # noqa: C413
    return list(dict.fromkeys(text for _, text in newest_first))[:_MAX_SENTENCES][::-1]


def _find_topics(conversation: list[tuple[str, str]]) -> list[str]:
    """Return the six words of the user's prompts that occur in the most messages, without stop
    words. Each message is given as (type, text).
    """
    typed: dict[str, None] = {}
    message_counts: Counter[str] = Counter()
    for kind, text in conversation:
        words = dict.fromkeys(_WORD.findall(text[:2000].lower()))
        message_counts.update(words.keys())
        if kind != "reply":
            typed |= words
    return sorted((w for w in typed if w not in _NO_TOPIC), key=lambda w: -message_counts[w])[
        :_MAX_TOPICS
    ]


def _describe_commands(window: list[Message]) -> tuple[_Sentences, _Sentences]:
    """Return two lists of (ordinal, sentence): the commands that failed, and those that then passed
    after edits. A call that was refused or interrupted did neither.
    """
    failures: _Sentences = []
    fixes: _Sentences = []
    edited_since: dict[str, list[str]] = {}  # by failing command
    for call, output in tool_results.pair_with_calls(window):
        if output.stopped:
            continue
        command = one_line(call.text.partition("\n")[0].removeprefix(f"{call.tool} "), 80)
        if call.files:
            if call.edits and not output.failed:
                for edited in edited_since.values():
                    edited += call.files
        elif output.failed and (error := _find_error_line(output.text)):
            failures.append(
                (output.ordinal, one_line(f"`{command}`: {error}", key_sentences.MAX_LENGTH))
            )
            edited_since.setdefault(command, [])
        elif not output.failed and (edited := edited_since.pop(command, [])):
            line = f"`{command}` passed after edits to {', '.join(dict.fromkeys(edited))}"
            fixes.append((output.ordinal, one_line(line, key_sentences.MAX_LENGTH)))
    return failures, fixes


def _find_error_line(output: str) -> str:
    """Return the first line near the end of a command's output that names an error, else the last."""
    lines = (line.strip() for line in output[-4000:].split("\n"))
    informative = [line for line in lines if line and not _REPORT_LINE.fullmatch(line)]
    return next(filter(_ERROR_LINE.search, informative), informative[-1] if informative else "")
