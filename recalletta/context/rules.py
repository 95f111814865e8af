"""The rules that an agent is given. The hooks, `start` and `compile` all ask here."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.context.delivery_log import DeliveryLog
from recalletta.context.render import size
from recalletta.model import SHORT_ID
from recalletta.rules import instruction_files, unattended
from recalletta.rules.nlp import compare, risk
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.injections import Item
from recalletta.store.projects import Place
from recalletta.store.rules import Rule
from recalletta.text import inert

_START_SHARE = 0.5  # of the budget
_PROMPT_ROOM = 1500
_MOST_WITH_A_PROMPT = 8
_MOST_PENDING = 3
_QUOTE_START = 40

_ACTIVE = "The user's rules (follow them, unless the user now says otherwise):"
_MORE = "More of the user's rules (follow them; they replace any that they contradict):"
_PENDING = (
    "Not rules yet, so do not follow them. Tell the user that `recalletta confirm ID` or "
    "`reject ID` decides; only they can run those:"
)
_WITHDRAWN = "[a rule that has since been withdrawn]"


@dataclass(frozen=True)
class Given:
    lines: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # for those with more than their status

    def items(self) -> list[Item]:
        return [Item("rule", r.id, self.reasons.get(r.id) or _reason(r)) for r in self.rules]


@dataclass(frozen=True)
class Reader:
    """Whom the rules are for."""

    project: str | None
    where: Place | None = None
    agent: Agent | None = None
    just_said: str = ""  # the prompt that it is about to answer
    session: str = ""


def in_force(store: Store, project: str | None) -> list[Rule]:
    """The user's own come before scanned ones, and the latest first."""
    active = _drop_overridden(store, project, rules.list_active_in(store, project))
    return sorted(active, key=lambda rule: rule.source == "scan")


def candidates(store: Store, project: str | None) -> list[Rule]:
    """Those that the user typed or asked for: not what an agent or a model merely claims."""
    return _drop_overridden(store, project, rules.list_vouched_candidates_in(store, project))


def at_start(store: Store, config: Config, reader: Reader, topic: str = "") -> Given:
    """As many rules as fit, those that bear on the topic first."""
    room = int(config.start_budget * _START_SHARE)
    pending = Given()
    if config.surface_pending_confirmations:
        waiting = (rule for rule in candidates(store, reader.project) if rule.source != "scan")
        risky = [rule for rule in waiting if risk.is_risky(rule.text)]
        pending = listed(_PENDING, risky[:_MOST_PENDING], room // 3)
    due = _for(store, reader, in_force(store, reader.project))
    first = {rule.id: rule for rule in _bearing_on(topic, due)}
    due = [*first.values(), *(rule for rule in due if rule.id not in first)]
    room -= size(pending.lines)
    given = listed(_ACTIVE, due, room)
    if given.rules and len(given.rules) < len(due):
        more = "({:,} more did not fit)"
        if (fewer := listed(_ACTIVE, due, room - len(more.format(len(due))) - 1)).rules:
            given = Given([*fewer.lines, more.format(len(due) - len(fewer.rules))], fewer.rules)
    return Given(given.lines + pending.lines, given.rules + pending.rules)


def with_prompt(store: Store, reader: Reader, known: Collection[str], since: int | None) -> Given:
    """Of the rules not yet told: those that the prompt bears on, and those made since the start."""
    due = [rule for rule in in_force(store, reader.project) if rule.id not in known]
    new = [rule for rule in due if since and (rule.confirmed_at or 0) > since]
    chosen = {rule.id: rule for rule in (*_bearing_on(reader.just_said, due), *new)}
    wanted = _for(store, reader, [*chosen.values()])
    given = listed(_MORE, wanted[:_MOST_WITH_A_PROMPT], _PROMPT_ROOM)
    reasons = dict.fromkeys(chosen, "bears on this prompt, and was not given at the start")
    reasons |= {rule.id: "became active after the session began" for rule in new}
    return Given(given.lines, given.rules, reasons)


def waive_contradicted(store: Store, reader: Reader, log: DeliveryLog) -> None:
    """Keep the rules that the prompt contradicts from this session, also after a compaction."""
    for rule in _contradicted(store, reader, in_force(store, reader.project)):
        log.record_waiver(_waiver(rule))


def listed(heading: str, chosen: Iterable[Rule], room: int) -> Given:
    """Whole rules only. One that is too long for the room leaves it to shorter ones."""
    lines, shown, room = [heading], [], room - len(heading) - 1
    for rule in chosen:
        if len(rule.text) < room and len(line := inert(_line(rule))) < room:
            lines.append(line)
            shown.append(rule)
            room -= len(line) + 1
    return Given(lines, shown) if shown else Given()


def without_withdrawn(
    store: Store, project: str | None, sessions: Iterable[str], lines: list[str]
) -> list[str]:
    """Lines that recall sessions, cut where they quote a rule that no longer holds."""
    evidence = [row for session in sessions for row in rules.list_session_quotes(store, session)]
    overridden = rules.withheld(store, project) if evidence else {}
    still_valid = {
        quote
        for quote, rule_id, status in evidence
        if status in rules.LIVING and rule_id not in overridden
    }
    for quote in {quote for quote, _, _ in evidence} - still_valid:
        start = quote[:_QUOTE_START]
        lines = [line.split(start)[0] + _WITHDRAWN if start in line else line for line in lines]
    return lines


def _reason(rule: Rule) -> str:
    if rule.status != "active":
        return "a risky candidate that waits for the user's decision"
    return "active in this project" if rule.project else "active in all projects"


def _line(rule: Rule) -> str:
    return f"- {rule.text}" if rule.status == "active" else f"- {rule.id[:SHORT_ID]}: {rule.text}"


def _drop_overridden(store: Store, project: str | None, found: list[Rule]) -> list[Rule]:
    """Return the rules that no other rule overrides in this project."""
    overridden = rules.withheld(store, project)
    return [rule for rule in found if rule.id not in overridden]


def _for(store: Store, reader: Reader, due: list[Rule]) -> list[Rule]:
    """Less those that it reads by itself, and those that the user has contradicted in its session."""
    if reader.agent and reader.where:
        due = instruction_files.unknown_to(reader.agent, reader.where, due)
    waived = DeliveryLog(reader.session).read_waivers()
    waived.update(map(_waiver, _contradicted(store, reader, due)))
    return [rule for rule in due if _waiver(rule) not in waived]


def _contradicted(store: Store, reader: Reader, due: list[Rule]) -> list[Rule]:
    """The rules that the prompt goes against. A script's prompt sets none aside."""
    if not (due and reader.just_said):
        return []
    numbers = compare.contradicted(reader.just_said, [rule.text for rule in due])
    if numbers and unattended.is_unattended(store, reader.session):
        return []
    return [due[number] for number in numbers]


def _waiver(rule: Rule) -> str:
    """It lapses when the user states the rule again."""
    return f"{rule.id}:{rule.stated_at}"


def _bearing_on(prompt: str, due: list[Rule]) -> list[Rule]:
    numbers = compare.bears_on(prompt, [rule.text for rule in due]) if due and prompt else []
    return [due[number] for number in numbers]
