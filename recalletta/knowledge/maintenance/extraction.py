"""Making candidates of what was found in a prompt. A model's word alone never makes a rule."""

import unicodedata

from recalletta.config import Config
from recalletta.knowledge.maintenance import journal, reach
from recalletta.knowledge.rules import learning
from recalletta.knowledge.wording import compare, extract, risk, screen, typed
from recalletta.knowledge.wording.extract import Statement
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule
from recalletta.store.tasks import Task

_ACTION = "extracted"
_SHORTEST_QUOTE = 4  # characters, which is a sentence in Chinese


def learn(store: Store, config: Config, task: Task, actor: str, said: Statement) -> Rule | None:
    """For a statement that is the user's own, as the extractor reads it."""
    with journal.recording(store, _ACTION, actor, task.session):
        return _propose(store, config, task, said, "prompt")


def learn_from_model(
    store: Store, config: Config, task: Task, actor: str, said: Statement
) -> Rule | None:
    """None if the prompt does not bear the statement out."""
    quote = _plain(said.quote)
    if len(quote) < _SHORTEST_QUOTE or typed.GAP in quote or quote not in _plain(task.subject):
        return None
    if screen.is_english(task.subject):
        for own in extract.rules_in(task.subject):
            match compare.relation(said.text, own.text):
                case "same":
                    return learn(store, config, task, actor, own)
                case "opposite" if quote in _plain(own.quote) or _plain(own.quote) in quote:
                    return None
        if risk.is_risky(said.text) and not risk.is_risky(said.quote):
            return None
    with journal.recording(store, _ACTION, actor, task.session):
        active = _active(store)
        store.run("SAVEPOINT proposal")
        rule = _propose(store, config, task, said, "model")
        if rule and _active(store) != active:  # it took this for a repeat, on the model's word
            store.run("ROLLBACK TO proposal")
            rule = rules.get(store, rule.id)
        store.run("RELEASE proposal")
    return rule


def _propose(store: Store, config: Config, task: Task, said: Statement, source: str) -> Rule | None:
    project = reach.project_of(store, task)
    is_closed = "SELECT isolated OR local_only FROM projects WHERE id = ?"
    return learning.propose(
        *(store, config, said.text),
        project=None if said.everywhere and not store.value(is_closed, project) else project,
        source=source,
        session=task.session,
        quote=said.quote,
        said_at=task.created_at,
    )


def _active(store: Store) -> set[tuple[str, str]]:
    return {(rule.id, rule.text) for rule in rules.select(store, "status = 'active'")}


def _plain(text: str) -> str:
    """Models tidy case, spacing and apostrophes even as they quote."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
