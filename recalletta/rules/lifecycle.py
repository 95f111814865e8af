"""Proposes, confirms and rejects rules, and resolves the conflicts between them."""

import re

from msgspec.structs import replace

from recalletta import times
from recalletta.config import Config
from recalletta.errors import UsageError
from recalletta.model import new_id
from recalletta.rules import unattended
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
# The program of a quoted command: pnpm in "Lint with `pnpm lint`".
_PROGRAM = re.compile(r"(?<!\S)`(\w+) [^`]+`")
_DENIAL = re.compile(r"\b(never|not|don.t|avoid|instead)\b", re.IGNORECASE)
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
    session was forgotten. A repeat in another conversation may make the rule active.

    `quote` is only for words that the user typed in `session`, at `said_at` if that is known.
    Without a quote, no other rule changes. Unless `may_reverse`, a quote that contradicts a rule is
    dropped.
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
        if evidence and not may_reverse and find_opposites(store, new):
            evidence = None
            new.source = rules.TASK
        # The user's words must not inherit a scope that an agent or a script has chosen.
        duplicates = [
            rule
            for rule in _find_duplicates(store, text, project)
            if rule.project == project or not _is_unvouched(store, rule)
        ]
        if (
            current_project != project
        ):  # a rule for all projects would bring back one that was rejected here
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
        if not rule or rule.status == "superseded":
            rule = rules.save(store, new)
        elif rule.status == "candidate" and (
            rule.source == "model" or not rules.list_evidence(store, rule.id)
        ):
            # Use the user's text: the quote is no evidence for what else an agent's text says.
            rule = replace(rule, text=text, source=source, file=None)
        return _record_statement(store, rule, evidence, current_project) if evidence else rule


def correct(store: Store, config: Config, text: str, project: str | None) -> RuleRow:
    """Store the text as an active rule and return it. An existing paraphrase gets the new text."""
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
    """Make a rule active, whatever its status was, and supersede the rules that it contradicts."""
    with store.transaction():
        now = _get_decision_time(store)
        confirmed_at = rule.confirmed_at if rule.status == "active" else now
        rule = replace(rule, status="active", superseded_by=None, confirmed_at=confirmed_at)
        current_project = rule.project or _get_session_project(store, rule.session)
        rule = rules.save(store, replace(rule, stated_at=now))
        return resolve_conflicts(store, rule, current_project, is_confirmed=True)


def reject(store: Store, rule: RuleRow) -> RuleRow:
    """Mark a rule as rejected, so that it is neither injected nor learned again, and return it."""
    rule = replace(rule, status="rejected", superseded_by=None, stated_at=_get_decision_time(store))
    return rules.save(store, rule)


def _get_decision_time(store: Store) -> int:
    """Return the present time, or a later one if a wrong clock has dated some rule in the future."""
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
        for other in find_opposites(store, rule)
    )


def find_opposites(store: Store, rule: RuleRow) -> list[RuleRow]:
    """Return the rules that contradict a rule, and are active or have evidence from the user."""
    others = rules.list_backed_in_scope_of(store, rule)
    return [other for other in others if _are_contradictory(rule, other)]


def _are_contradictory(one: RuleRow, other: RuleRow) -> bool:
    """Return whether two rules contradict each other, or one retracts the other.

    A scanned command counts as a choice of tool, so "Lint with `pnpm lint`" contradicts "Use npm".
    """
    if retraction.retracts(one.text, other.text) != retraction.retracts(other.text, one.text):
        return True
    pairs = [(one.text, other.text)]
    for scanned, own in ((one, other), (other, one)):
        if scanned.source == "scan" != own.source and not _DENIAL.search(scanned.text):
            pairs += [(own.text, f"Use {tool}") for tool in _PROGRAM.findall(scanned.text)]
    return any(compare.classify_relation(*pair) == "opposite" for pair in pairs)


def weakens_safety(rule: RuleRow, opposite: RuleRow) -> bool:
    """Return whether replacing the active rule `opposite` with `rule` would make agents less safe."""
    is_weaker = risk.is_safeguard(opposite.text) or risk.is_risky(rule.text)
    return opposite.status == "active" and is_weaker


def resolve_conflicts(
    store: Store, rule: RuleRow, current_project: str | None, *, is_confirmed: bool = False
) -> RuleRow:
    """Override or supersede the loser of each conflict with a rule that the user has just stated.

    The later rule wins. But a rule for all projects ends only the exceptions of `current_project`,
    and an exception leaves such a rule active for the other projects. A safety rule is weakened
    only if `is_confirmed`. Return the rule as it is stored afterwards.
    """
    for other in find_opposites(store, rule):
        is_later = rule.stated_at >= other.stated_at and other.project in (None, current_project)
        is_exception = rule.project and not other.project
        winner, loser = (rule, other) if is_later or is_exception else (other, rule)
        if winner is rule and not is_confirmed and weakens_safety(rule, other):
            continue
        if _override(store, winner, loser) and loser is rule:
            break
    return rules.get(store, rule.id) or rule


def reconcile_pulled(store: Store) -> None:
    """Resolve the conflicts of the rules that were pulled or moved since the last call.

    The outcome depends only on the rules themselves, so every machine decides alike.
    """
    for rule_id in rules.list_unreconciled_ids(store):
        with store.transaction():
            rules.mark_reconciled(store, rule_id)
            if not (rule := rules.get_if_backed(store, rule_id)):
                continue
            for other in find_opposites(store, rule):
                if current := rules.get_if_backed(store, rule_id):  # it may just have lost
                    _resolve_pair(store, current, other)


def _resolve_pair(store: Store, one: RuleRow, other: RuleRow) -> None:
    """Let the higher ranked of two opposite rules override the other, the same on every machine.

    An earlier override counts first, then being a project's own rule, then the later time. A
    candidate never weakens a safety rule.
    """

    def rank(rule: RuleRow, rival: RuleRow) -> tuple[object, ...]:
        """Return the key by which a rule is ranked against its rival. The greater key wins."""
        # Only the machine on which a rule for all projects was said knew if it ends an exception.
        has_won = rule.project != rival.project and rules.has_override(store, rule.id, rival.id)
        return has_won, bool(rule.project), rule.stated_at, rule.id

    winner, loser = (one, other) if rank(one, other) > rank(other, one) else (other, one)
    if winner.status == "active" or not weakens_safety(winner, loser):
        _override(store, winner, loser)


def _override(store: Store, winner: RuleRow, loser: RuleRow) -> bool:
    """Record that `winner` overrides `loser`, and return whether the loser was also superseded.

    It is superseded if the winner is active and applies everywhere that the loser does.
    """
    rules.set_override(store, winner.id, loser.id)
    is_final = winner.status == "active" and winner.project in (None, loser.project)
    if is_final:
        rules.save(store, replace(loser, status="superseded", superseded_by=winner.id))
    return is_final


def _find_duplicates(store: Store, text: str, project: str | None) -> list[RuleRow]:
    """Return the rules that apply in a project and say the same as the text, the active ones first."""
    found = [
        rule
        for rule in rules.list_applicable(store, project)
        if rule.text == text or compare.classify_relation(text, rule.text) == "same"
    ]
    return sorted(found, key=lambda rule: (_STATUS_RANK[rule.status], not rule.project))


def _is_unvouched(store: Store, rule: RuleRow) -> bool:
    """Return whether a rule is a candidate that the user has neither typed nor made by a command."""
    is_claimed = rule.status == "candidate" and rule.source not in rules.COMMAND_SOURCES
    return is_claimed and not rules.list_evidence(store, rule.id)


def _find_already_counted(
    store: Store, duplicates: list[RuleRow], evidence: Evidence, *, is_timed: bool
) -> RuleRow | None:
    """Return the rule for which this evidence is old news, or None if the evidence is new.

    It is old if the rule has it already, or if it predates the rule that superseded that rule. One
    sentence may be reported by the hook, by the agent and by a task that is run again.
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
    store: Store, rule: RuleRow, evidence: Evidence, current_project: str | None
) -> RuleRow:
    """Add the user's quote to a rule, resolve the rule's conflicts, and return the saved rule.

    A statement in a new conversation counts as a repeat of an active rule. It makes a candidate
    with earlier evidence active, unless that needs the user's `confirm`.
    """
    quoted = {each.session for each in rules.list_evidence(store, rule.id)}
    attended = (each for each in quoted if not unattended.is_unattended(store, each))
    earlier = {rules.get_conversation_id(store, each) for each in attended}
    is_new = rules.get_conversation_id(store, evidence.session) not in earlier
    rules.add_evidence(store, rule.id, evidence)
    opposites = find_opposites(store, rule)
    # A prompt outranks the rules that were here when it was typed, even if a fast clock dated them.
    outranked = (other for other in opposites if rules.was_known_before(store, other, evidence.at))
    stated_at = max(rule.stated_at, evidence.at, *(other.stated_at + 1 for other in outranked))
    rule = replace(rule, stated_at=stated_at)
    if rule.status == "active":
        if is_new and evidence.at >= (rule.confirmed_at or 0):
            rule.repeats += 1
    elif earlier and is_new and not _needs_confirm(rule, opposites):
        rule.status = "active"
        rule.confirmed_at = times.now()
    return resolve_conflicts(store, rules.save(store, rule), current_project)


def _needs_confirm(rule: RuleRow, opposites: list[RuleRow]) -> bool:
    """Return whether a candidate needs the user's `confirm`, so that a repeat cannot activate it.

    It does if it is risky, weakens a safety rule, or is a retraction, which may withdraw a safety
    rule.
    """
    if risk.is_risky(rule.text) or retraction.find_topics(rule.text):
        return True
    return any(weakens_safety(rule, other) for other in opposites)


def _get_session_project(store: Store, session: str | None) -> str | None:
    """Return the project of one of the user's own sessions, or None if it is not stored."""
    found = sessions.get_own(store, session) if session else None
    return found.project if found else None
