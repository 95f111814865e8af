"""Listing, describing, adding, confirming and rejecting rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from recalletta import times
from recalletta.config import Config
from recalletta.errors import EditConflict
from recalletta.model import Json
from recalletta.rules import lifecycle, lookup, teammates
from recalletta.rules.nlp import risk
from recalletta.store import projects, rule_overrides, rules, sessions
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope

Verdict = Literal["confirm", "reject"]


@dataclass(frozen=True)
class RuleChange:
    """A rule after a change, and the change's effect on the rules that were active."""

    rule: RuleRow
    superseded: list[RuleRow]
    previous_text: str | None  # set if the rule was active with other words


def list_rules(store: Store, scope: Scope, *, offers_first: bool = False) -> list[RuleRow]:
    """Return a scope's rules of any status, and the candidates that teammates offer for it.

    The offers come last, or first with `offers_first`.
    """
    own = rules.list_all(store)
    offers = teammates.list_offers(store)
    every = offers + own if offers_first else own + offers
    return [rule for rule in every if _is_in_scope(store, rule, scope)]


def list_live_rules(store: Store, scope: Scope) -> list[RuleRow]:
    """Return a scope's active rules and candidates, those that teammates offer included."""
    every = rules.list_live(store) + teammates.list_offers(store)
    return [rule for rule in every if _is_in_scope(store, rule, scope)]


def list_candidates(store: Store, scope: Scope) -> list[RuleRow]:
    """Return a scope's candidates, the best supported first, and last those that teammates offer."""
    every = rules.list_candidates_best_first(store) + teammates.list_offers(store)
    return [rule for rule in every if _is_in_scope(store, rule, scope)]


def _is_in_scope(store: Store, rule: RuleRow, scope: Scope) -> bool:
    """Return whether a rule's project is in scope, and it is no candidate from a hidden session.

    Such a candidate is a quote from that session, which the user has not chosen to give to agents.
    """
    if not scope.includes_project(rule.project):
        return False
    hides_any = scope.hidden_projects or scope.hidden_sessions
    if not (hides_any and rule.status == "candidate" and rule.session):
        return True
    session = sessions.get(store, rule.session)
    return not session or scope.is_visible(session)


def count_sessions(store: Store, described: Json) -> int:
    """Return how many sessions a described rule has quotes from. Forks and copies count as one."""
    return len(
        {rules.get_conversation_id(store, each["session"]) for each in described["evidence"]}
    )


def find_overrides(store: Store, listed: list[RuleRow], project: str | None) -> dict[str, str]:
    """Map the id of each overridden, live rule to the id of the rule that overrides it.

    A rule for all projects is judged as it applies in `project`.
    """
    by_project = {
        key: rule_overrides.get_overridden(store, key or project)
        for key in {r.project for r in listed}
    }
    return {
        rule.id: by_project[rule.project][rule.id]
        for rule in listed
        if rule.status in rules.LIVE_STATUSES and rule.id in by_project[rule.project]
    }


def describe_rules(store: Store, listed: Iterable[RuleRow], visible: Scope) -> list[Json]:
    """Return rules as JSON, with the quotes that support them from `visible` sessions."""
    names = projects.names_by_id(store)
    return [
        {
            "id": rule.id,
            "text": rule.text,
            "status": rule.status,
            "project": names.get(rule.project or ""),
            "project_id": rule.project,
            "source": rule.source,
            "author": rule.author,
            "file": rule.file,
            "risky": risk.is_risky(rule.text),
            "evidence": [
                {
                    "session": evidence.session,
                    "quote": evidence.quote,
                    "at": times.to_iso(evidence.at),
                }
                for evidence in rules.list_evidence(store, rule.id)
                if _is_session_visible(store, evidence.session, visible)
            ],
            "created_at": times.to_iso(rule.created_at),
            "updated_at": times.to_iso(rule.stated_at),
            "superseded_by": rule.superseded_by,
        }
        for rule in listed
    ]


def _is_session_visible(store: Store, session_id: str, visible: Scope) -> bool:
    """Return whether a session may be quoted. One that is not stored may, if nothing is hidden."""
    if not (visible.hidden_projects or visible.hidden_sessions):
        return True
    session = sessions.get(store, session_id)
    return bool(session and visible.is_visible(session))


def add_rule(store: Store, config: Config, text: str, project: str | None) -> RuleChange:
    """Make an active rule for a project, or with None for all projects.

    It may reword or supersede active rules, which the result reports.
    """
    cleaned = lifecycle.clean_text(store, config, text)
    return _apply_change(store, cleaned, lambda: lifecycle.correct(store, config, text, project))


def add_candidate(
    store: Store, config: Config, text: str, project: str | None, source: str
) -> RuleChange:
    """Make a candidate rule for a project, or with None for all projects, changing no other rule.

    `text` must have passed `lifecycle.clean_text`. `source` records where it came from, such as
    "agent" or "review".
    """

    def propose() -> RuleRow:
        """Store the candidate with no session or quote as evidence, and return it."""
        rule = lifecycle.propose(
            store, config, text, project=project, source=source, session=None, quote=None
        )
        assert rule  # the text is valid, and there is no session that could have been forgotten
        return rule

    return _apply_change(store, text, propose)


def decide_rule(store: Store, rule_id: str, verdict: Verdict, seen_text: str) -> RuleChange:
    """Confirm or reject a rule, and return it with the rules that it superseded.

    Raise EditConflict if its text is no longer `seen_text`.
    """

    def decide() -> RuleRow:
        """Apply the verdict and return the rule, or raise EditConflict if it was reworded
        meanwhile.
        """
        rule = teammates.find(store, rule_id)
        if rule.text != seen_text:
            raise EditConflict(
                "That rule was reworded meanwhile, and was left as it is.", fix="read it again"
            )
        if verdict == "confirm":
            return lifecycle.confirm(store, rule)
        return lifecycle.reject(store, rule)

    return _apply_change(store, seen_text, decide)


def _apply_change(store: Store, text: str, change: Callable[[], RuleRow]) -> RuleChange:
    """Run a change to the rule with this text in a transaction, and report its effect on the active
    rules.
    """
    with store.transaction():
        related = lookup.list_related(store, text)
        active_texts = {rule.id: rule.text for rule in related if rule.status == "active"}
        rule = change()
        superseded = [r for r in rules.list_superseded_by(store, rule.id) if r.id in active_texts]
    previous_text = active_texts.get(rule.id)
    return RuleChange(rule, superseded, None if previous_text == rule.text else previous_text)
