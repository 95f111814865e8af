"""Rules as commands and the dashboard show them."""

from collections.abc import Iterable

from recalletta import times
from recalletta.model import Json
from recalletta.rules.nlp import risk
from recalletta.store import projects, rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule


def described(store: Store, chosen: Iterable[Rule]) -> list[Json]:
    names = projects.names(store)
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
                {"session": said.session, "quote": said.quote, "at": times.iso(said.at)}
                for said in rules.evidence(store, rule.id)
            ],
            "created_at": times.iso(rule.created_at),
            "updated_at": times.iso(rule.stated_at),
            "superseded_by": rule.superseded_by,
        }
        for rule in chosen
    ]
