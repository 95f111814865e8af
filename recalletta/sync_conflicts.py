"""Resolves sync conflicts between two copies of a change.

Clients and the service share these pure functions, so they cannot disagree. Apart from messages of
one revision, merging gives the same result in any order and however often a copy arrives.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from recalletta.model import (
    Change,
    Entry,
    LocalOnly,
    Mail,
    Message,
    Pin,
    Project,
    Quote,
    RedactPattern,
    Rule,
    Session,
    Usage,
    Version,
)

C = TypeVar("C", bound=Change)

_MARK = re.compile(rb"\[REDACTED[:-][\w-]+\]")  # with a dash in an entry's path
# Of two decisions with one revision, the status that is later here wins: it is the more cautious.
_CAUTION = ("candidate", "active", "superseded", "rejected")


def merge_changes(stored: C | None, arriving: C) -> C:
    """Return the merge of two redacted copies of one change, or `arriving` if none is stored.

    Mostly the higher revision wins, but the result may combine fields of both.
    """
    if stored is None or stored == arriving:
        return arriving
    return cast(C, _merge_by_kind(stored, arriving))


def _merge_by_kind(old: Any, new: Change) -> Any:
    """Merge two different copies of a change as their kind requires, mostly by revision."""
    both: list[Any] = [old, new]
    match new:
        case Project():
            return _merge_projects(old, new)
        case Session():
            return _merge_sessions(old, new)
        case Message():
            return _merge_messages(old, new)
        case Rule():
            return _merge_rules(old, new)
        case Entry():
            best = max(
                both, key=lambda e: (e.revision, *_tie_break_key(e, "project"), e.project or "")
            )
        case Version():
            best = max(both, key=_tie_break_key)
        case Pin():
            best = max(both, key=lambda pin: (pin.revision, pin.pinned))
        case Mail():
            times = [mail.delivered_at for mail in both if mail.delivered_at is not None]
            best = max(both, key=lambda mail: _tie_break_key(mail, "delivered_at"))
            return replace(best, delivered_at=min(times, default=None))
        case LocalOnly() | RedactPattern() if old.withdrawn or new.withdrawn:
            best = type(new)(id=new.id, withdrawn=True)
        case LocalOnly():
            projects, commits = {*old.projects, *new.projects}, {*old.commits, *new.commits}
            best = replace(new, projects=sorted(projects), commits=sorted(commits))
        case RedactPattern():
            best = max(both, key=lambda pattern: pattern.utf8)
        case _:  # a deletion has one form
            best = old
    return best


def _tie_break_key(value: Any, *ignored: str) -> tuple[int, bytes]:
    """Return a sort key for copies of equal revision, leaving out the `ignored` fields.

    The copy with the least text outside redaction marks wins, and then the greater JSON, so the
    order of arrival never matters.
    """
    data = msgspec.json.encode(replace(value, **dict.fromkeys(ignored)) if ignored else value)
    return -len(_MARK.sub(b"", data)), data


def _merge_sessions(old: Session, new: Session) -> Session:
    """Merge two copies of a session by revision, but keep the latest activity, the link to a plan
    and the larger count of tokens.

    0.1.0 drops the last two from a session that it relays, and only the machine that has the
    transcript can count tokens.
    """
    apart = "updated_at", "project", "planned_in", "usage"
    best = max(old, new, key=lambda s: (s.revision, *_tie_break_key(s, *apart)))

    def rank(usage: list[Usage]) -> tuple[object, ...]:
        """Return the sort key by which one count of tokens wins."""
        total = sum(u.responses + u.input + u.output + u.cache_read + u.cache_write for u in usage)
        return total, bool(usage), *_tie_break_key(usage)

    return replace(
        best,
        updated_at=max(old.updated_at, new.updated_at),
        planned_in=max(old.planned_in, new.planned_in, key=lambda session: session or ""),
        usage=max(old.usage, new.usage, key=rank),
    )


def _merge_messages(old: Message, new: Message) -> Message:
    """Return the copy of a message with the higher revision, or of equal ones the later.

    If that one has none of the fields that 0.1.0 drops when it relays a message, they are kept.
    """
    if new.revision != old.revision:
        return max(old, new, key=lambda message: message.revision)
    if (new.call, new.exit_status, new.stopped, new.undone) != (None, None, None, False):
        return new
    return replace(
        new, call=old.call, exit_status=old.exit_status, stopped=old.stopped, undone=old.undone
    )


def _merge_projects(old: Project, new: Project) -> Project:
    """Merge two copies of a project: name and isolation by revision, and aliases by union.

    `local_only` goes with the winning name, and a `merged_into` of either copy is kept.
    """
    named = max(old, new, key=lambda p: (p.revision, *_tie_break_key(p.name), p.local_only))
    flagged = max(old, new, key=lambda p: (p.isolation_revision, p.isolated))
    return replace(
        named,
        aliases=sorted({*old.aliases, *new.aliases}),
        isolated=flagged.isolated,
        isolation_revision=flagged.isolation_revision,
        merged_into=min(filter(None, (old.merged_into, new.merged_into)), default=None),
    )


def surviving_project(project: str, merged_into: Callable[[str], str | None]) -> str:
    """Follow `merged_into` from a project, and return the id of the project that it is now part of.

    Two machines may merge the same projects in opposite directions. The lowest id in such a cycle
    stands for all of it, though it has a `merged_into` itself.
    """
    chain = [project]
    while target := merged_into(chain[-1]):
        if target in chain:
            return min(chain[chain.index(target) :])
        chain.append(target)
    return chain[-1]


def _merge_rules(old: Rule, new: Rule) -> Rule:
    """Merge two copies of a rule. The higher revision wins, then the more cautious status.

    The quotes of both are joined, unless one copy has a higher `evidence_revision`. A missing
    session is filled in from the other copy, and in a complete tie the overrides are joined.
    """

    def rank(rule: Rule) -> tuple[object, ...]:
        """Return the sort key by which one copy of a rule wins."""
        tie = _tie_break_key(
            rule, "project", "session", "evidence", "evidence_revision", "overrides"
        )
        return rule.revision, _CAUTION.index(rule.status), rule.stated_at, *tie

    best = max(old, new, key=rank)
    latest = max(old.evidence_revision, new.evidence_revision)
    if rank(old) == rank(new):
        best = replace(
            best,
            project=max(old.project, new.project, key=lambda project: project or ""),
            overrides=sorted({*old.overrides, *new.overrides}),
        )
    quotes = (q for rule in (old, new) if rule.evidence_revision == latest for q in rule.evidence)
    session = best.session or old.session or new.session  # a sender may have left it out
    return replace(
        best, session=session, evidence=distinct_quotes(quotes), evidence_revision=latest
    )


def distinct_quotes(quotes: Iterable[Quote]) -> list[Quote]:
    """Return the quotes in time order, without repeats within a session.

    One quote stays for each time, and of those with the same text the latest.
    """
    moments = {(q.session, q.at): q for q in sorted(quotes, key=lambda q: _tie_break_key(q.text))}
    words = {(q.session, q.text): q for _, q in sorted(moments.items())}
    return sorted(words.values(), key=lambda q: (q.at, q.session))


def drop_forgotten_evidence(rule: Rule, is_forgotten: Callable[[str], bool]) -> Rule | None:
    """Return a rule without its quotes from forgotten sessions, or None if it must be removed.

    An unconfirmed rule is removed when all its evidence is forgotten. That is not permanent: a copy
    that was confirmed, or stated in another session, may still arrive.
    """
    quotes = [quote for quote in rule.evidence if not is_forgotten(quote.session)]
    has_lost = rule.evidence or (rule.session and is_forgotten(rule.session))
    if rule.confirmed_at is None and has_lost and not quotes:
        return None
    return replace(rule, evidence=quotes)


def removes_text(stored: Change, result: Change) -> bool:
    """Return whether replacing `stored` by `result` removes text, whose bytes must be erased."""
    if isinstance(stored, RedactPattern):
        return stored != result
    if isinstance(stored, Message) and isinstance(result, Message):
        if (stored.text, stored.tool, stored.files) == (result.text, result.tool, result.files):
            return False
        if result.retracted or stored.revision[1] != result.revision[1]:
            return True
    before, after = (_MARK.findall(msgspec.json.encode(c)) for c in (stored, result))
    is_cut = isinstance(stored, Version | Mail) and stored.text != getattr(result, "text", "")
    return is_cut or len(after) > len(before)
