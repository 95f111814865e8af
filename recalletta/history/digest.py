"""Builds a session's digest from its own words, without a model.

A digest is derived data, so the store only caches it, and drops it whenever a message changes.
"""

import re
from collections import Counter

import msgspec
from msgspec import Struct

from recalletta.history import failed_commands, key_sentences, reports
from recalletta.history.decisions import DecisionLog
from recalletta.history.key_sentences import NARRATION
from recalletta.model import Json, Message
from recalletta.search.stopwords import STOP_WORDS
from recalletta.store import (
    digest_sources,
    digests,
    message_ranges,
    messages,
    sessions,
    structure,
    titles,
)
from recalletta.store.database import Store, as_json

VERSION = 5
_MAX_REPLIES = 100  # the latest, besides those that close a turn
_MAX_CORRECTIONS = 100
_MAX_TODO_AGE = 2  # prompts
_MAX_OUTCOME_LENGTH = 320
_TOPIC_SPAN = 60  # messages, at each end of a session
_MAX_SENTENCES = 5
_MAX_TOPICS = 6
_WORD = re.compile(r"[^\W\d_][\w-]{2,29}(?:\.\w{1,5}\b)?")
_NO_TOPIC = STOP_WORDS | frozenset(
    """add added already change changes check code don doesn each file files first fix fixed get
    here how http https implement like look make may more need needs new next not now off okay one
    only other out over run same see still sure thanks think try two update use used using want way
    well work works yes""".split()  # noqa: SIM905
)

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
    outcome: str = ""  # how the reply that closed the last turn begins
    built: str = ""  # how the reply begins that reported the main work, if an earlier one did
    ends_with_errand: bool = False  # the last turn only ran something, such as a commit
    corrections: list[frozenset[str]] = []  # the terms of each subject that it decided or changed
    change: str = ""  # the user's last words that ask for another way

    def to_json(self) -> Json:
        """Return the digest as JSON, with the failed, fixed and left sentences under "learnings"."""
        fields = msgspec.structs.asdict(self)
        for name in ("outcome", "built", "ends_with_errand", "corrections", "change"):
            del fields[name]  # it only serves the start context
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
    """Build a session's digest from all its turns and its structure. Undone turns are left out.

    Of a long session's earlier turns only the prompt and the closing reply are read, since the rest
    is mostly narration.
    """
    conversation = digest_sources.list_conversation(store, session, _MAX_REPLIES)
    refusals = digest_sources.list_prompts_after_refusal(store, session)
    log = DecisionLog()
    failures, fixes = failed_commands.describe(store, session)
    for message in conversation:
        if message.type == "prompt":
            log.add_prompt(message.text, message.ordinal in refusals)
        elif message.type != "reply":
            log.add_document(message)
        elif statements := key_sentences.list_cued_statements(message.text):
            log.add_reply(statements)
            failures += _find_cued(key_sentences.FAILURE, message, statements)
            fixes += _find_cued(key_sentences.FIX, message, statements)
    request = messages.first_request(store, session)
    subject = titles.get_plan_heading(store, session) or (request.text if request else "")
    turns = [(m.type, m.text) for m in conversation if m.type in ("prompt", "reply")]
    closing = digest_sources.get_closing_reply(store, session)
    worked = reports.split_turns(conversation, digest_sources.list_calls(store, session))
    return Digest(
        topics=_find_topics(
            [("prompt", subject), *turns[:_TOPIC_SPAN], *turns[_TOPIC_SPAN:][-_TOPIC_SPAN:]]
        ),
        decisions=log.decisions[-_MAX_SENTENCES:],
        tools=digest_sources.count_calls(store, session),
        files=message_ranges.list_edited_files(store, session),
        failed=_select_latest(failures),
        fixed=_select_latest(fixes),
        left=_list_unfinished(store, session, conversation, closing),
        outcome=key_sentences.read_opening(closing.text, _MAX_OUTCOME_LENGTH) if closing else "",
        built=reports.find_main_report(worked, _MAX_OUTCOME_LENGTH),
        ends_with_errand=worked[-1].is_errand,
        corrections=list(dict.fromkeys(filter(None, log.corrections)))[-_MAX_CORRECTIONS:],
        change=log.change,
    )


def _find_cued(
    cue: re.Pattern[str], reply: Message, statements: list[tuple[str, str]]
) -> _Sentences:
    """Return a reply's first firm statement that matches a cue, if any, with the reply's ordinal."""
    return [
        (reply.ordinal, key_sentences.shorten(text))
        for text, _ in statements
        if cue.search(text) and key_sentences.is_firm(text, 4) and not NARRATION.search(text)
    ][:1]


def _list_unfinished(
    store: Store, session: str, conversation: list[Message], closing: Message | None
) -> list[str]:
    """Return the open to-dos, and what the session's last words leave open.

    Agents forget their lists, so one counts for nothing after several more turns, or after a
    finished turn with more edits. The last words are the closing reply, or else a summary that no
    turn followed.
    """
    left = structure.list_open_todos(store, session)
    if left:
        written = structure.list_of_type(store, session, "todos")[-1].revision[2]
        age = sum(m.type == "prompt" and m.ordinal > written for m in conversation)
        if age > _MAX_TODO_AGE or (
            (closing or age) and digest_sources.has_edits_after(store, session, written)
        ):
            left = []
    if not closing and conversation and conversation[-1].type == "summary":
        closing = conversation[-1]
    for text, heading in key_sentences.split_statements(closing.text if closing else ""):
        is_cued = closing and closing.type == "reply" and key_sentences.UNFINISHED.search(text)
        is_open = is_cued or key_sentences.UNFINISHED_HEADING.fullmatch(heading)
        if is_open and key_sentences.is_firm(text) and not key_sentences.NO_TASK.search(text):
            left.append(text)
    return list(dict.fromkeys(map(key_sentences.shorten, left)))[:_MAX_SENTENCES]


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
