"""The dashboard's endpoints for listing, adding, confirming and rejecting rules."""

from msgspec import Struct

from recalletta.actions import daemon_control
from recalletta.actions.rules import (
    RuleChange,
    Verdict,
    add_rule,
    decide_rule,
    describe_rules,
    find_overrides,
    list_rules,
)
from recalletta.model import Id, Json
from recalletta.store import rules, sessions
from recalletta.store.sessions import Scope
from recalletta.web.request_context import RequestContext


class RuleListRequest(Struct):
    """The project whose rules to list, or None for all projects."""

    project: str | None = None


class NewRuleRequest(Struct):
    """A new rule, for one project or with None for all."""

    text: str
    project: str | None = None


class VerdictRequest(Struct):
    """The user's decision on a rule."""

    rule: Id
    text: str  # as the user saw it
    verdict: Verdict


def list_all(context: RequestContext, request: RuleListRequest) -> Json:
    """Return the rules, each with the text of the rule that overrides or superseded it, if any."""
    store = context.store
    scope = context.build_scope(request.project)
    listed = list_rules(store, scope, offers_first=True)
    overrides = find_overrides(store, listed, scope.project)
    described = describe_rules(store, listed, Scope())
    for rule in described:
        winner = rules.get(store, overrides.get(rule["id"]) or rule["superseded_by"] or "")
        rule["yields_to"] = winner and winner.text
        for evidence in rule["evidence"]:
            evidence["is_stored"] = bool(sessions.primary_key(store, evidence["session"]))
    return {"rules": described}


def add(context: RequestContext, request: NewRuleRequest) -> Json:
    """Add an active rule and wake the daemon. Return the rule's status and the rules that it
    superseded.
    """
    project = context.get_project_id(request.project)
    return _report_change(add_rule(context.store, context.config, request.text, project))


def decide(context: RequestContext, request: VerdictRequest) -> Json:
    """Confirm or reject a rule and wake the daemon. Return its status and the rules that it
    superseded.

    Raise if the rule was reworded after the user saw it.
    """
    return _report_change(decide_rule(context.store, request.rule, request.verdict, request.text))


def _report_change(change: RuleChange) -> Json:
    """Wake the daemon to upload a change, and return the rule's status and what it superseded."""
    daemon_control.wake()
    return {"status": change.rule.status, "supersedes": [rule.text for rule in change.superseded]}
