"""How a rule comes to be, and what it does to the rules that were there."""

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
from recalletta.store.rules import Evidence, Rule
from recalletta.text import one_line, printable, storable

TEXT_LIMIT = 500
QUOTE_LIMIT = 1000

_RAW_LIMIT = 20_000  # a secret may be far longer than what replaces it
# Joiners and variation selectors are part of some scripts and emoji, but never of ASCII or in runs.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2060-\u206f\u3164\ufeff\uffa0"
    "\U000e0000-\U000e0fff]"
)
_STRAY = re.compile("(?<![^\0-\x7f])[\u200c\u200d\ufe00-\ufe0f]+|[\u200c\u200d\ufe00-\ufe0f]{3,}")
_PROGRAM = re.compile(r"(?<!\S)`(\w+) [^`]+`")
_DENIAL = re.compile(r"\b(never|not|don.t|avoid|instead)\b", re.IGNORECASE)
_BACKED = f"(status = 'active' OR status = 'candidate' AND {rules.EVIDENCED})"
_LIKELIEST = {"active": 0, "candidate": 1, "rejected": 2, "superseded": 3}


def flat(text: str) -> str:
    """The text on one line, with nothing in it that a model would read and a person not see."""
    visible = _INVISIBLE.sub("", printable(storable(text).replace("\r", "\n")))
    return " ".join(_STRAY.sub("", visible).split())


def worded(store: Store, config: Config, text: str) -> str:
    """The text as a rule holds it. One that is too long is refused: cutting could reverse it."""
    if len(text) <= _RAW_LIMIT:
        redact = redaction.current(store, config).text
        text = redact(flat(redact(storable(text))))
    if len(text) > TEXT_LIMIT:
        raise UsageError(
            f"A rule has at most {TEXT_LIMIT} characters. Nothing was saved.",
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
) -> Rule | None:
    """Make a candidate, or add to the rule that says the same, which may be a rejected one.

    `quote` is only for words that the user typed in `session`, at `said_at` if that is known.
    Without it, the text changes no other rule. Without `may_reverse`, a quote that contradicts a
    rule is dropped. None if the text cannot be a rule.
    """
    try:
        text = worded(store, config, text)
    except UsageError:
        return None
    at, said, redact = said_at or times.now(), None, redaction.current(store, config).text
    file = file and redact(storable(file))
    if session and quote and quote.strip():
        said = Evidence(session, one_line(redact(storable(quote)), QUOTE_LIMIT), at)
    with store.transaction():
        if session and erasure.is_erased(store, session):
            return None
        here = project or _project_of(store, session)
        if here and projects.is_private(store, here):
            project = here
        new = Rule(new_id(), project, text, "candidate", source, session, file, at, at)
        if said and not may_reverse and opposed(store, new):
            said, new.source = None, rules.TASK
        # The user's words must not take on a scope that an agent or a script has chosen.
        alike = [
            rule
            for rule in _alike(store, text, project)
            if rule.project == project or not _is_hearsay(store, rule)
        ]
        if here != project:  # a rule for all projects would bring back one that was rejected here
            alike += [rule for rule in _alike(store, text, here) if rule.status == "rejected"]
            alike.sort(key=lambda rule: _LIKELIEST[rule.status])
        if said and (known := _heard_before(store, alike, said, is_timed=bool(said_at))):
            return known
        rule = next(iter(alike), None)
        if rule and source in rules.ASKED_FOR and _is_hearsay(store, rule):
            return rules.save(
                store, replace(rule, text=text, source=source, session=None, file=file)
            )
        if rule and said and source != "model" and _reopens(store, rule, said):
            rule = None
        if rule and (rule.status == "rejected" or not said):
            return rule
        if not rule or rule.status == "superseded":
            rule = rules.save(store, new)
        elif rule.status == "candidate" and (
            rule.source == "model" or not rules.evidence(store, rule.id)
        ):
            # The user's words are no evidence for whatever else another's wording holds.
            rule = replace(rule, text=text, source=source, file=None)
        return _restate(store, rule, said, here) if said else rule


def correct(store: Store, config: Config, text: str, project: str | None) -> Rule:
    """Make an active rule. A paraphrase of it takes the new wording."""
    text, now = worded(store, config, text), times.now()
    with store.transaction():
        alike = (rule for rule in _alike(store, text, project) if rule.project == project)
        rule = next(alike, Rule(new_id(), project, text, "candidate", "correct"))
        repeats, created_at = rule.repeats + (rule.status == "active"), rule.created_at or now
        rule = replace(rule, text=text, source="correct", file=None, author=None)
        return confirm(store, replace(rule, repeats=repeats, created_at=created_at))


def confirm(store: Store, rule: Rule) -> Rule:
    """Make a rule active, whatever it was, and supersede those that it contradicts."""
    with store.transaction():
        now = _after_all(store)
        confirmed_at = rule.confirmed_at if rule.status == "active" else now
        rule = replace(rule, status="active", superseded_by=None, confirmed_at=confirmed_at)
        here = rule.project or _project_of(store, rule.session)
        rule = rules.save(store, replace(rule, stated_at=now))
        return settle(store, rule, here, is_confirmed=True)


def reject(store: Store, rule: Rule) -> Rule:
    rule = replace(rule, status="rejected", superseded_by=None, stated_at=_after_all(store))
    return rules.save(store, rule)


def _after_all(store: Store) -> int:
    """The time, but later than the user's last word on any rule."""
    return max(times.now(), int(store.value("SELECT max(stated_at) FROM rules") or 0) + 1)


def _reopens(store: Store, rule: Rule, said: Evidence) -> bool:
    """Whether saying a rejected rule reverses one made since, which the rejection was not about."""
    return rule.status == "rejected" and any(
        other.status == "active"
        and other.project in (None, rule.project)
        and rule.stated_at < other.stated_at
        and rules.precedes(store, other, said.at)
        for other in opposed(store, rule)
    )


def opposed(store: Store, rule: Rule) -> list[Rule]:
    """The rules that contradict this one and have the user's word behind them."""
    meets = f"(? IS NULL OR {rules.APPLIES})"
    others = rules.select(store, f"{_BACKED} AND {meets} AND id != ?", *[rule.project] * 2, rule.id)
    return [other for other in others if _contradict(rule, other)]


def _contradict(one: Rule, other: Rule) -> bool:
    """A scanned "Lint with `pnpm lint`" must also give way to the user's "Use npm"."""
    if retraction.takes_back(one.text, other.text) != retraction.takes_back(other.text, one.text):
        return True
    pairs = [(one.text, other.text)]
    for scanned, own in ((one, other), (other, one)):
        if scanned.source == "scan" != own.source and not _DENIAL.search(scanned.text):
            pairs += [(own.text, f"Use {tool}") for tool in _PROGRAM.findall(scanned.text)]
    return any(compare.relation(*pair) == "opposite" for pair in pairs)


def loosens(rule: Rule, opposite: Rule) -> bool:
    """Whether putting `rule` in the place of an active opposite would make agents less safe."""
    is_weaker = risk.is_safeguard(opposite.text) or risk.is_risky(rule.text)
    return opposite.status == "active" and is_weaker


def settle(store: Store, rule: Rule, here: str | None, *, is_confirmed: bool = False) -> Rule:
    """Decide between a rule that the user has just stated, in project `here`, and its opposites.

    The later wins. But a rule for all projects leaves other projects their exceptions, and an
    exception leaves it active for the rest. Only a rule that `is_confirmed` loosens a safety rule.
    """
    for other in opposed(store, rule):
        is_later = rule.stated_at >= other.stated_at and other.project in (None, here)
        is_exception = rule.project and not other.project
        winner, loser = (rule, other) if is_later or is_exception else (other, rule)
        if winner is rule and not is_confirmed and loosens(rule, other):
            continue
        if _overrule(store, winner, loser) and loser is rule:
            break
    return rules.get(store, rule.id) or rule


def reconcile(store: Store) -> None:
    """Decide between rules that have come from elsewhere and the opposites that they never met.

    Every machine decides alike, from what the rules themselves say.
    """
    for name in store.column("SELECT rule FROM unsettled"):
        with store.transaction():
            store.run("DELETE FROM unsettled WHERE rule = ?", name)
            backed = rules.select(store, f"id = ? AND {_BACKED}", name)
            for other in opposed(store, backed[0]) if backed else ():
                if backed := rules.select(store, f"id = ? AND {_BACKED}", name):
                    _decide(store, backed[0], other)


def _decide(store: Store, one: Rule, other: Rule) -> None:
    def rank(rule: Rule, rival: Rule) -> tuple[object, ...]:
        # Only the machine on which a rule for all projects was said knew if it ends an exception.
        has_won = rule.project != rival.project and rules.overrides(store, rule.id, rival.id)
        return has_won, bool(rule.project), rule.stated_at, rule.id

    winner, loser = (one, other) if rank(one, other) > rank(other, one) else (other, one)
    if winner.status == "active" or not loosens(winner, loser):
        _overrule(store, winner, loser)


def _overrule(store: Store, winner: Rule, loser: Rule) -> bool:
    """True if the loser is superseded, and not only withheld."""
    rules.set_override(store, winner.id, loser.id)
    if is_final := winner.status == "active" and winner.project in (None, loser.project):
        rules.save(store, replace(loser, status="superseded", superseded_by=winner.id))
    return is_final


def _alike(store: Store, text: str, project: str | None) -> list[Rule]:
    """The rules there that say the same, the one to add to first."""
    found = [
        rule
        for rule in rules.select(store, rules.APPLIES, project)
        if rule.text == text or compare.relation(text, rule.text) == "same"
    ]
    return sorted(found, key=lambda rule: (_LIKELIEST[rule.status], not rule.project))


def _is_hearsay(store: Store, rule: Rule) -> bool:
    is_claimed = rule.status == "candidate" and rule.source not in rules.ASKED_FOR
    return is_claimed and not rules.evidence(store, rule.id)


def _heard_before(
    store: Store, alike: list[Rule], said: Evidence, *, is_timed: bool
) -> Rule | None:
    """One sentence may be reported by the hook, by the agent and by a task that is run again."""
    for rule in alike:
        for earlier in rules.evidence(store, rule.id):
            is_same = earlier.quote == said.quote and earlier.session == said.session
            if is_same and not (is_timed and said.at > earlier.at):
                return rule
        later = rules.get(store, rule.superseded_by) if rule.superseded_by else None
        if later and later.status == "active" and not rules.precedes(store, later, said.at):
            return rule
    return None


def _restate(store: Store, rule: Rule, said: Evidence, here: str | None) -> Rule:
    quoted = {each.session for each in rules.evidence(store, rule.id)}
    earlier = {_family(store, each) for each in quoted if not unattended.is_unattended(store, each)}
    is_new = _family(store, said.session) not in earlier
    rules.add_evidence(store, rule.id, said)
    opposites = opposed(store, rule)
    # A prompt outranks the rules that were here when it was typed, even if a fast clock dated them.
    outranked = (other for other in opposites if rules.precedes(store, other, said.at))
    stated_at = max(rule.stated_at, said.at, *(other.stated_at + 1 for other in outranked))
    rule = replace(rule, stated_at=stated_at)
    if rule.status == "active":
        rule.repeats += is_new and said.at >= (rule.confirmed_at or 0)
    elif earlier and is_new and not _needs_confirm(rule, opposites):
        rule.status, rule.confirmed_at = "active", times.now()
    return settle(store, rules.save(store, rule), here)


def _needs_confirm(rule: Rule, opposites: list[Rule]) -> bool:
    """Whether a repeat is not enough. A retraction may take back all that forbids some harm."""
    if risk.is_risky(rule.text) or retraction.topics(rule.text):
        return True
    return any(loosens(rule, other) for other in opposites)


def _family(store: Store, session: str) -> str:
    """One name for a session, its forks and its copies, which are all one conversation."""
    first = sessions.ancestry(store, session)[-1]
    return store.value("SELECT origin FROM sessions WHERE id = ?", first) or first


def _project_of(store: Store, session: str | None) -> str | None:
    found = sessions.own(store, session) if session else None
    return found.project if found else None
