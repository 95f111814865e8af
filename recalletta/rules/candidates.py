"""Making candidates of what was found in a prompt. A model's word alone never makes a rule."""

import unicodedata
from collections.abc import Iterable

from recalletta.config import Config
from recalletta.rules import prompt_authority, unattended
from recalletta.rules.nlp import compare, extract, prefilter, retraction, risk, strip_pasted
from recalletta.rules.nlp.extract import Statement
from recalletta.rules.nlp.normalize import claims
from recalletta.store import maintenance_journal, rules, tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task

_ACTION = "extracted"
_SHORTEST_QUOTE = 4  # characters, which is a sentence in Chinese


def learn(store: Store, config: Config, task: Task, actor: str, own: Iterable[Statement]) -> None:
    """For the user's own statements, as the extractor reads them. A repeat makes one active."""
    for said in own:
        with maintenance_journal.recording(store, _ACTION, actor, task.session):
            prompt_authority.propose(store, config, said, _origin(store, task), "prompt")


def retract(store: Store, config: Config, task: Task, actor: str) -> None:
    """A retraction that plainly means one rule in force is a candidate, which withholds it."""
    project = tasks.project_of(store, task)
    for said in retraction.lasting(task.subject):
        active = rules.select(store, f"status = 'active' AND {rules.APPLIES}", project)
        meant = [rule for rule in active if retraction.takes_back(said, rule.text)]
        if len(meant) == 1 and meant[0].id not in rules.withheld(store, project):
            learn(store, config, task, actor, [Statement(said[0].upper() + said[1:], said, False)])


def learn_from_model(
    store: Store, config: Config, task: Task, actor: str, found: list[Statement]
) -> int:
    """Returns how many statements the prompt does not bear out.

    The user's wording is preferred where it says the same, and stands in for what is dropped.
    """
    is_english = prefilter.is_english(task.subject)
    own = extract.rules_in(task.subject) if is_english else []
    sound = [said for said in found if _is_borne_out(said, task.subject, own, is_english)]
    for said in sound:
        if alike := [o for o in own if compare.relation(said.text, o.text) == "same"]:
            learn(store, config, task, actor, alike)
            continue
        recording = maintenance_journal.recording(store, _ACTION, actor, task.session)
        # A provider has read only the prompt. An agent may have been swayed by anything it read.
        may_reverse = actor != tasks.LIVE_AGENT and _shares_a_word(said)
        with recording, rules.protect_active(store):
            origin = _origin(store, task)
            prompt_authority.propose(store, config, said, origin, "model", may_reverse=may_reverse)
    if len(sound) < len(found):
        learn(store, config, task, actor, own)
    retract(store, config, task, actor)
    return len(found) - len(sound)


def _is_borne_out(said: Statement, words: str, own: list[Statement], is_english: bool) -> bool:
    quote = _plain(said.quote)
    if (
        len(quote) < _SHORTEST_QUOTE
        or _plain(strip_pasted.GAP) in quote
        or quote not in _plain(words)
    ):
        return False
    if is_english and risk.is_risky(said.text) and not risk.is_risky(said.quote):
        return False
    relations = {compare.relation(said.text, statement.text) for statement in own}
    return "same" in relations or "opposite" not in relations


def _shares_a_word(said: Statement) -> bool:
    return not claims(said.text).terms.isdisjoint(claims(said.quote).terms)


def _origin(store: Store, task: Task) -> prompt_authority.Origin:
    project = tasks.project_of(store, task)
    is_attended = unattended.is_attended(store, task.session or "")
    return prompt_authority.Origin(
        task.subject, task.session, project, task.created_at, is_attended
    )


def _plain(text: str) -> str:
    """Models tidy case, spacing and apostrophes even as they quote."""
    straight = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(unicodedata.normalize("NFKC", straight).casefold().split())
