"""Proposes, confirms and rejects rules, and activates the candidates that the user repeats."""

import re

from msgspec.structs import replace

from recalletta import times
from recalletta.config import Config
from recalletta.errors import UsageError
from recalletta.model import new_id
from recalletta.rules import build_commands, conflicts, lookup, unattended
from recalletta.rules.nlp import compare, retraction, risk
from recalletta.store import erasure, projects, redaction, rules, sessions
from recalletta.store.database import Store
from recalletta.store.rules import Evidence, RuleRow
from recalletta.text import one_line, to_printable, to_storable

MAX_TEXT_LENGTH = 500
MAX_QUOTE_LENGTH = 1000

_MAX_UNREDACTED_LENGTH = 20_000  # a secret may be far longer than what replaces it
# Joiners and variation selectors are part of some scripts and emoji, but never of ASCII or in runs.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2060-\u206f\u3164\ufeff\uffa0"
    "\U000e0000-\U000e0fff]"
)
_STRAY_JOINER = re.compile(
    "(?<![^\0-\x7f])[\u200c\u200d\ufe00-\ufe0f]+|[\u200c\u200d\ufe00-\ufe0f]{3,}"
)
_STATUS_RANK = {"active": 0, "candidate": 1, "rejected": 2, "superseded": 3}


def flatten(text: str) -> str:
    """Return the text on one line, without characters that a model reads but a person cannot see."""
    visible = _INVISIBLE.sub("", to_printable(to_storable(text).replace("\r", "\n")))
    return " ".join(_STRAY_JOINER.sub("", visible).split())


def clean_text(store: Store, config: Config, text: str) -> str:
    """Return a rule's text redacted and flattened, or raise UsageError if it is empty or too long.

    A long text is refused and not cut, because cutting could reverse its meaning.
    """
    if len(text) <= _MAX_UNREDACTED_LENGTH:
        redact = redaction.load(store, config).text
        text = redact(flatten(redact(to_storable(text))))
    if len(text) > MAX_TEXT_LENGTH:
        raise UsageError(
            f"A rule has at most {MAX_TEXT_LENGTH} characters. Nothing was saved.",
            fix="split it, or keep it in the knowledge base: recalletta kb add",
        )
    if not any(map(str.isalnum, text)):
        raise UsageError("The rule has no words. Nothing was saved.")
    return text


def propose(
    store: Store,
    config: Config,
    text: str,
    *,
    project: str | None,
    source: str,
    session: str | None,
    quote: str | None,
    said_at: int | None = None,
    file: str | None = None,
    may_reverse: bool = True,
) -> RuleRow | None:
    """Store a candidate rule, or add evidence to an existing rule that says the same.

    Return that rule, which may be a rejected one, or None if the text cannot be a rule or the
    session was forgotten. The text is redacted. A `project` of None means all projects, but a
    private project's rule stays in that project. `file` is where a scan found the text.

    `quote` is only for words that the user typed in `session`, at `said_at` if that is known. A
    quote may override opposite rules, and its repeat in another conversation may make the rule
    active. Without a quote, no other rule changes. Unless `may_reverse`, a quote that contradicts a
    rule is dropped.
    """
    try:
        text = clean_text(store, config, text)
    except UsageError:
        return None
    at = said_at or times.now()
    redact = redaction.load(store, config).text
    evidence = None
    file = file and redact(to_storable(file))
    if session and quote and quote.strip():
        evidence = Evidence(session, one_line(redact(to_storable(quote)), MAX_QUOTE_LENGTH), at)
    with store.transaction():
        if session and erasure.is_erased(store, session):
            return None
        current_project = project or _get_session_project(store, session)
        if current_project and projects.is_private(store, current_project):
            project = current_project
        new = RuleRow(new_id(), project, text, "candidate", source, session, file, at, at)
        if evidence and not may_reverse and conflicts.find_opposites(store, new):
            evidence = None
            new.source = rules.TASK
        # The user's words must not inherit a scope that an agent, a script or an import has chosen.
        duplicates = [
            rule
            for rule in _find_duplicates(store, text, project)
            if rule.project == project or not (_is_unvouched(store, rule) or _is_from_past(rule))
        ]
        # A rule for all projects would bring back one that was rejected here.
        if current_project != project:
            duplicates += [
                rule
                for rule in _find_duplicates(store, text, current_project)
                if rule.status == "rejected"
            ]
            duplicates.sort(key=lambda rule: _STATUS_RANK[rule.status])
        if evidence and (
            known := _find_already_counted(store, duplicates, evidence, is_timed=bool(said_at))
        ):
            return known
        rule = next(iter(duplicates), None)
        if rule and source in rules.COMMAND_SOURCES and _is_unvouched(store, rule):
            return rules.save(
                store, replace(rule, text=text, source=source, session=None, file=file)
            )
        if rule and evidence and source != "model" and _reopens_rejected(store, rule, evidence):
            rule = None
        if rule and (rule.status == "rejected" or not evidence):
            return rule
        if evidence and rule and _is_from_past(rule):
            # Past sessions make no rule active, so this counts as the first time that it is said.
            rule = replace(rule, text=text, source=source, session=session)
            return _record_statement(store, rule, evidence, current_project, may_activate=False)
        if not rule or rule.status == "superseded":
            rule = rules.save(store, new)
        elif rule.status == "candidate" and (
            rule.source == "model" or not rules.list_evidence(store, rule.id)
        ):
            # Use the user's text: the quote is no evidence for what else an agent's text says.
            rule = replace(rule, text=text, source=source, file=None)
        return _record_statement(store, rule, evidence, current_project) if evidence else rule


def correct(store: Store, config: Config, text: str, project: str | None) -> RuleRow:
    """Store the text as an active rule, supersede its opposites, and return it.

    A `project` of None means all projects. An existing paraphrase gets the new text, and a repeat
    if it was active. Raise UsageError if the text is empty or too long.
    """
    text = clean_text(store, config, text)
    now = times.now()
    with store.transaction():
        duplicates = (
            rule for rule in _find_duplicates(store, text, project) if rule.project == project
        )
        rule = next(duplicates, RuleRow(new_id(), project, text, "candidate", "correct"))
        repeats = rule.repeats + 1 if rule.status == "active" else rule.repeats
        created_at = rule.created_at or now
        rule = replace(rule, text=text, source="correct", file=None, author=None)
        return confirm(store, replace(rule, repeats=repeats, created_at=created_at))


def confirm(store: Store, rule: RuleRow) -> RuleRow:
    """Save a rule as active, whatever its status was, resolve its conflicts, and return it.

    The rules that it contradicts, safety rules included, are superseded, or only overridden where
    they have a wider scope.
    """
    with store.transaction():
        confirmed_at = rule.confirmed_at if rule.status == "active" else times.now()
        rule = replace(rule, status="active", superseded_by=None, confirmed_at=confirmed_at)
        current_project = rule.project or _get_session_project(store, rule.session)
        rule = rules.save(store, replace(rule, stated_at=_get_decision_time(store)))
        return conflicts.resolve_conflicts(store, rule, current_project, is_confirmed=True)


def reject(store: Store, rule: RuleRow) -> RuleRow:
    """Mark a rule as rejected, so that it is neither injected nor learned again, and return it."""
    rule = replace(rule, status="rejected", superseded_by=None, stated_at=_get_decision_time(store))
    return rules.save(store, rule)


def _get_decision_time(store: Store) -> int:
    """Return the time for a user's decision: now, or just after the latest rule if that is later.

    A wrong clock may have dated some rule in the future.
    """
    return max(times.now(), rules.get_latest_stated_at(store) + 1)


def _reopens_rejected(store: Store, rule: RuleRow, evidence: Evidence) -> bool:
    """Return whether restating a rejected rule should make a new candidate after all.

    It should if it contradicts an active rule that was made since, which the rejection was not
    about.
    """
    return rule.status == "rejected" and any(
        other.status == "active"
        and other.project in (None, rule.project)
        and rule.stated_at < other.stated_at
        and rules.was_known_before(store, other, evidence.at)
        for other in conflicts.find_opposites(store, rule)
    )


def _find_duplicates(store: Store, text: str, project: str | None) -> list[RuleRow]:
    """Return the rules of any status that apply in a project and say the same as the text, active
    ones first.
    """
    found = [
        rule
        for rule in lookup.list_possible_duplicates(store, text, project)
        if rule.text == text or compare.classify_relation(text, rule.text) == "same"
        if not build_commands.name_rival_commands(text, rule.text)  # `make test` is not `go test`
    ]
    return sorted(found, key=lambda rule: (_STATUS_RANK[rule.status], not rule.project))


def _is_unvouched(store: Store, rule: RuleRow) -> bool:
    """Return whether a rule is a candidate that the user has neither typed nor made by a command."""
    is_claimed = rule.status == "candidate" and rule.source not in rules.COMMAND_SOURCES
    return is_claimed and not rules.list_evidence(store, rule.id)


def _is_from_past(rule: RuleRow) -> bool:
    """Return whether a rule is a candidate that an import has proposed."""
    return rule.status == "candidate" and rule.source == rules.HISTORY


def _find_already_counted(
    store: Store, duplicates: list[RuleRow], evidence: Evidence, *, is_timed: bool
) -> RuleRow | None:
    """Return the duplicate for which this evidence is not new, or None if the evidence is new.

    It is not new if the rule has the same quote from the same session, or if it predates the rule
    that superseded that rule. With `is_timed`, the evidence's time is exact, so the same quote said
    later is new. One sentence may be reported by the hook, by the agent and by a task that is run
    again.
    """
    for rule in duplicates:
        for earlier in rules.list_evidence(store, rule.id):
            is_same = earlier.quote == evidence.quote and earlier.session == evidence.session
            if is_same and not (is_timed and evidence.at > earlier.at):
                return rule
        later = rules.get(store, rule.superseded_by) if rule.superseded_by else None
        if (
            later
            and later.status == "active"
            and not rules.was_known_before(store, later, evidence.at)
        ):
            return rule
    return None


def _record_statement(
    store: Store,
    rule: RuleRow,
    evidence: Evidence,
    current_project: str | None,
    *,
    may_activate: bool = True,
) -> RuleRow:
    """Add the user's quote to a rule, resolve the rule's conflicts, and return the saved rule.

    A statement in a new conversation counts as a repeat of an active rule. With `may_activate`, it
    makes a candidate with earlier evidence active, unless that needs the user's `confirm`.
    """
    quoted = {each.session for each in rules.list_evidence(store, rule.id)}
    attended = (each for each in quoted if not unattended.is_unattended(store, each))
    earlier = {rules.get_conversation_id(store, each) for each in attended}
    is_new = rules.get_conversation_id(store, evidence.session) not in earlier
    rules.add_evidence(store, rule.id, evidence)
    opposites = conflicts.find_opposites(store, rule)
    # A prompt outranks the rules that were here when it was typed, even if a fast clock dated them.
    outranked = (other for other in opposites if rules.was_known_before(store, other, evidence.at))
    stated_at = max(rule.stated_at, evidence.at, *(other.stated_at + 1 for other in outranked))
    rule = replace(rule, stated_at=stated_at)
    if rule.status == "active":
        if is_new and evidence.at >= (rule.confirmed_at or 0):
            rule.repeats += 1
    elif may_activate and earlier and is_new and not _needs_confirm(rule, opposites):
        rule.status = "active"
        rule.confirmed_at = times.now()
    return conflicts.resolve_conflicts(store, rules.save(store, rule), current_project)


def _needs_confirm(rule: RuleRow, opposites: list[RuleRow]) -> bool:
    """Return whether a candidate needs the user's `confirm`, so that a repeat cannot activate it.

    It does if it is risky, weakens a safety rule, or is a retraction, which may withdraw a safety
    rule.
    """
    if risk.is_risky(rule.text) or retraction.find_topics(rule.text):
        return True
    return any(conflicts.weakens_safety(rule, other) for other in opposites)


def _get_session_project(store: Store, session: str | None) -> str | None:
    """Return the project of one of the user's own sessions, or None if it is not stored."""
    found = sessions.get_own(store, session) if session else None
    return found.project if found else None
