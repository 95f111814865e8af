"""Chooses and formats the rules that an agent receives, for the hooks, `start` and `compile`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.context.delivery_log import DeliveryLog
from recalletta.context.render import count_characters
from recalletta.history import withdrawn_rules
from recalletta.model import SHORT_ID_LENGTH
from recalletta.rules import instruction_files, unattended
from recalletta.rules.nlp import compare, risk
from recalletta.store import rule_overrides, rules
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.store.projects import WorkingFolder
from recalletta.store.rules import RuleRow
from recalletta.text import escape_block_tags

_START_SHARE = 0.5  # of the budget
_PROMPT_BUDGET = 1500
_MAX_RULES_PER_PROMPT = 8
_MAX_PENDING = 3

_ACTIVE_HEADING = "The user's rules (follow them, unless the user now says otherwise):"
_MORE_HEADING = "More of the user's rules (follow them; they replace any that they contradict):"
_PENDING_HEADING = (
    "Not rules yet, so do not follow them. Tell the user that `recalletta confirm ID` or "
    "`reject ID` decides; only they can run those:"
)


@dataclass(frozen=True)
class RulesSection:
    """The lines of a context that list rules, and the rules in them."""

    lines: list[str] = field(default_factory=list)
    rules: list[RuleRow] = field(default_factory=list)
    # Why a rule is included, by its id, where its status is not the reason.
    reasons: dict[str, str] = field(default_factory=dict)

    def to_items(self) -> list[ContextItem]:
        """Return an item of the injection log for each rule, with the reason why it was included."""
        return [
            ContextItem("rule", r.id, self.reasons.get(r.id) or _describe_status(r))
            for r in self.rules
        ]


@dataclass(frozen=True)
class Audience:
    """The project, agent and session that rules are chosen for."""

    project: str | None
    place: WorkingFolder | None = None
    agent: Agent | None = None
    prompt: str = ""  # the prompt that the agent is about to answer
    session: str = ""


def list_in_force(store: Store, project: str | None) -> list[RuleRow]:
    """Return the active, non-overridden rules that apply in a project: the latest first, scanned
    ones last.

    The rules for all projects are included, and are the only ones if `project` is None.
    """
    active = _drop_overridden(store, project, rules.list_active_in(store, project))
    return sorted(active, key=lambda rule: rule.source == "scan")


def list_candidates(store: Store, project: str | None) -> list[RuleRow]:
    """Return a project's candidates that the user typed or asked for, not an agent or a model."""
    return _drop_overridden(store, project, rules.list_vouched_candidates_in(store, project))


def build_for_start(
    store: Store, config: Config, audience: Audience, topic: str = ""
) -> RulesSection:
    """Return the rules for a start context, in half its budget, those on the topic first.

    Rules that the agent's instruction files hold, or that its session has waived, are left out. If
    the setting asks for them, risky candidates that await the user's decision follow.
    """
    budget = int(config.start_budget * _START_SHARE)
    pending = RulesSection()
    if config.surface_pending_confirmations:
        waiting = (
            rule for rule in list_candidates(store, audience.project) if rule.source != "scan"
        )
        risky = [rule for rule in waiting if risk.is_risky(rule.text)]
        pending = format_rules(_PENDING_HEADING, risky[:_MAX_PENDING], budget // 3)
    due = _filter_for_audience(store, audience, list_in_force(store, audience.project))
    first = {rule.id: rule for rule in _find_relevant(topic, due)}
    due = [*first.values(), *(rule for rule in due if rule.id not in first)]
    budget -= count_characters(pending.lines)
    section = format_rules(_ACTIVE_HEADING, due, budget)
    if section.rules and len(section.rules) < len(due):
        more = "({:,} more did not fit)"
        fewer = format_rules(_ACTIVE_HEADING, due, budget - len(more.format(len(due))) - 1)
        if fewer.rules:
            section = RulesSection(
                [*fewer.lines, more.format(len(due) - len(fewer.rules))], fewer.rules
            )
    return RulesSection(section.lines + pending.lines, section.rules + pending.rules)


def build_for_prompt(
    store: Store,
    audience: Audience,
    in_force: list[RuleRow],
    delivered: Collection[str],
    since: int | None,
) -> RulesSection:
    """Return up to eight undelivered rules that are relevant to the prompt or became active after
    `since`.

    With a `since` of None, only relevance counts. Rules that the agent's instruction files hold, or
    that its session has waived, are left out.
    """
    due = [rule for rule in in_force if rule.id not in delivered]
    new = [rule for rule in due if since and (rule.confirmed_at or 0) > since]
    chosen = {rule.id: rule for rule in (*_find_relevant(audience.prompt, due), *new)}
    wanted = _filter_for_audience(store, audience, [*chosen.values()])
    section = format_rules(_MORE_HEADING, wanted[:_MAX_RULES_PER_PROMPT], _PROMPT_BUDGET)
    reasons = dict.fromkeys(chosen, "bears on this prompt, and was not given at the start")
    reasons |= {rule.id: "became active after the session began" for rule in new}
    return RulesSection(section.lines, section.rules, reasons)


def waive_contradicted(
    store: Store, audience: Audience, in_force: list[RuleRow], log: DeliveryLog
) -> None:
    """Record the rules that the prompt contradicts, so that this session gets them no more.

    The waiver outlasts a compaction.
    """
    for rule in _find_contradicted(store, audience, in_force):
        log.record_waiver(_make_waiver_key(rule))


def format_rules(heading: str, chosen: Iterable[RuleRow], budget: int) -> RulesSection:
    """Return a heading and the rules that fit the budget, or an empty section if none does.

    A rule is never cut. One that is too long is skipped, which leaves its space to shorter ones.
    """
    lines = [heading]
    shown = []
    budget -= len(heading) + 1
    for rule in chosen:
        if len(rule.text) >= budget:
            continue
        line = escape_block_tags(_format_rule(rule))
        if len(line) < budget:
            lines.append(line)
            shown.append(rule)
            budget -= len(line) + 1
    return RulesSection(lines, shown) if shown else RulesSection()


def cut_withdrawn_rules(
    store: Store, project: str | None, sessions: Iterable[str], lines: list[str]
) -> list[str]:
    """Return lines about past sessions, without what they say of rules that no longer hold."""
    return list(map(withdrawn_rules.load(store, project, sessions).cut, lines))


def _describe_status(rule: RuleRow) -> str:
    """Return why a rule is in a context, going by its status and scope."""
    if rule.status != "active":
        return "a risky candidate that waits for the user's decision"
    return "active in this project" if rule.project else "active in all projects"


def _format_rule(rule: RuleRow) -> str:
    """Return a rule as a list item. A candidate's also has its short id, for `confirm` or `reject`."""
    return (
        f"- {rule.text}"
        if rule.status == "active"
        else f"- {rule.id[:SHORT_ID_LENGTH]}: {rule.text}"
    )


def _drop_overridden(store: Store, project: str | None, found: list[RuleRow]) -> list[RuleRow]:
    """Return the rules that no other rule overrides in this project."""
    overridden = rule_overrides.get_overridden(store, project)
    return [rule for rule in found if rule.id not in overridden]


def _filter_for_audience(store: Store, audience: Audience, due: list[RuleRow]) -> list[RuleRow]:
    """Return the rules except those that the agent's instruction files hold, its session has
    waived, or its prompt contradicts.
    """
    if audience.agent and audience.place:
        due = instruction_files.filter_unknown_to_agent(audience.agent, audience.place, due)
    waived = DeliveryLog(audience.session).read_waivers()
    waived.update(map(_make_waiver_key, _find_contradicted(store, audience, due)))
    return [rule for rule in due if _make_waiver_key(rule) not in waived] if waived else due


def _find_contradicted(store: Store, audience: Audience, due: list[RuleRow]) -> list[RuleRow]:
    """Return the rules that the prompt contradicts, or none if a script sent the prompt."""
    if not (due and audience.prompt):
        return []
    numbers = compare.find_contradicted(audience.prompt, [rule.text for rule in due])
    if numbers and unattended.is_unattended(store, audience.session):
        return []
    return [due[number] for number in numbers]


def _make_waiver_key(rule: RuleRow) -> str:
    """Return the key under which a rule is waived. It changes when the user states the rule again."""
    return f"{rule.id}:{rule.stated_at}"


def _find_relevant(prompt: str, due: list[RuleRow]) -> list[RuleRow]:
    """Return the rules that are relevant to a prompt."""
    numbers = compare.find_relevant(prompt, [rule.text for rule in due]) if due and prompt else []
    return [due[number] for number in numbers]
