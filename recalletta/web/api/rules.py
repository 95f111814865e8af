"""Rules to confirm or reject."""

from typing import Literal

from msgspec import Struct

from recalletta.actions import daemon_control
from recalletta.actions.rules import described
from recalletta.errors import Conflict
from recalletta.model import Id, Json
from recalletta.rules import lifecycle, teammates
from recalletta.store import rules, sessions
from recalletta.store.rules import Rule
from recalletta.web.request_context import Desk


class Listing(Struct):
    project: str | None = None


class Addition(Struct):
    text: str
    project: str | None = None


class Decision(Struct):
    rule: Id
    text: str  # as the user saw it
    verdict: Literal["confirm", "reject"]


def listed(desk: Desk, ask: Listing) -> Json:
    store, scope = desk.store, desk.scope(ask.project)
    chosen = [
        rule
        for rule in (*teammates.waiting(store), *rules.select(store))
        if scope.covers(rule.project)
    ]
    withheld = {
        key: rules.withheld(store, key or scope.project) for key in {r.project for r in chosen}
    }
    shown = described(store, chosen)
    for rule, each in zip(chosen, shown, strict=True):
        winner = withheld[rule.project].get(rule.id) if rule.status in rules.LIVING else None
        other = rules.get(store, winner or rule.superseded_by or "")
        each["yields_to"] = other and other.text
        for said in each["evidence"]:
            said["is_stored"] = bool(sessions.key(store, said["session"]))
    return {"rules": shown}


def add(desk: Desk, ask: Addition) -> Json:
    project = desk.project(ask.project)
    return _changed(
        desk, lifecycle.correct(desk.store, desk.config, ask.text, project.id if project else None)
    )


def decide(desk: Desk, ask: Decision) -> Json:
    with desk.store.transaction():
        if (rule := teammates.find(desk.store, ask.rule)).text != ask.text:
            raise Conflict(
                "That rule was reworded meanwhile, and was left as it is.", fix="read it again"
            )
        rule = (lifecycle.confirm if ask.verdict == "confirm" else lifecycle.reject)(
            desk.store, rule
        )
    return _changed(desk, rule)


def _changed(desk: Desk, rule: Rule) -> Json:
    daemon_control.wake()
    ended = rules.select(desk.store, "superseded_by = ?", rule.id)
    return {"status": rule.status, "supersedes": [other.text for other in ended]}
