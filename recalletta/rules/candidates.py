"""Turns the statements found in a prompt into candidates. A model's word alone never makes a rule."""

import unicodedata
from collections.abc import Iterable

from recalletta.config import Config
from recalletta.rules import from_statement, unattended
from recalletta.rules.nlp import compare, extract, prefilter, retraction, risk, strip_pasted
from recalletta.rules.nlp.extract import Statement
from recalletta.rules.nlp.normalize import normalize_rule
from recalletta.store import maintenance_journal, rule_overrides, rules, tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task

_ACTION = "extracted"
_MIN_QUOTE_LENGTH = 4  # characters, which is a sentence in Chinese


def propose_statements(
    store: Store, config: Config, task: Task, actor: str, statements: Iterable[Statement]
) -> None:
    """Propose each statement of a task's prompt as a rule, and journal the changes under `actor`.

    The statements are in the user's own wording, so one that repeats an earlier one may make that
    rule active.
    """
    for statement in statements:
        with maintenance_journal.record_change(store, _ACTION, actor, task.session):
            from_statement.propose(
                store, config, statement, _get_source_prompt(store, task), "prompt"
            )


def propose_retractions(store: Store, config: Config, task: Task, actor: str) -> None:
    """Propose each retraction in a task's prompt that plainly means one active rule.

    The retraction becomes a candidate, which overrides that rule.
    """
    project = tasks.get_project(store, task)
    for text in retraction.find_lasting(task.subject):
        active = rules.list_active_in(store, project)
        meant = [rule for rule in active if retraction.retracts(text, rule.text)]
        if len(meant) == 1 and meant[0].id not in rule_overrides.get_overridden(store, project):
            propose_statements(
                store, config, task, actor, [Statement(text[0].upper() + text[1:], text, False)]
            )


def propose_from_model(
    store: Store, config: Config, task: Task, actor: str, found: list[Statement]
) -> int:
    """Propose the rules that a model found in a task's prompt, and return how many were dropped as
    unsupported by the prompt.

    The user's wording is preferred where it says the same; the model's wording never changes an
    active rule. If any of the model's statements is dropped, the built-in extractor's are proposed
    too. The prompt's retractions are always proposed. Each change is journaled under `actor`.
    """
    is_english = prefilter.is_english(task.subject)
    own = extract.extract_rules(task.subject) if is_english else []
    supported = [
        statement for statement in found if _is_supported(statement, task.subject, own, is_english)
    ]
    for statement in supported:
        if duplicates := [
            o for o in own if compare.classify_relation(statement.text, o.text) == "same"
        ]:
            propose_statements(store, config, task, actor, duplicates)
            continue
        recording = maintenance_journal.record_change(store, _ACTION, actor, task.session)
        # A provider has read only the prompt. An agent may have been swayed by anything it read.
        may_reverse = actor != tasks.LIVE_AGENT and _shares_word_with_quote(statement)
        with recording, rules.protect_active(store):
            origin = _get_source_prompt(store, task)
            from_statement.propose(
                store, config, statement, origin, "model", may_reverse=may_reverse
            )
    if len(supported) < len(found):
        propose_statements(store, config, task, actor, own)
    propose_retractions(store, config, task, actor)
    return len(found) - len(supported)


def _is_supported(
    claimed: Statement, prompt: str, extracted: list[Statement], is_english: bool
) -> bool:
    """Return whether the prompt supports a model's statement.

    Its quote must be in the prompt, it must be no riskier than the quote, and it must not
    contradict the statements that the built-in extractor found.
    """
    quote = _normalize_quote(claimed.quote)
    if (
        len(quote) < _MIN_QUOTE_LENGTH
        or _normalize_quote(strip_pasted.GAP) in quote
        or quote not in _normalize_quote(prompt)
    ):
        return False
    if is_english and risk.is_risky(claimed.text) and not risk.is_risky(claimed.quote):
        return False
    relations = {compare.classify_relation(claimed.text, statement.text) for statement in extracted}
    return "same" in relations or "opposite" not in relations


def _shares_word_with_quote(statement: Statement) -> bool:
    """Return whether a statement's text has a meaningful word in common with its quote."""
    return not normalize_rule(statement.text).terms.isdisjoint(
        normalize_rule(statement.quote).terms
    )


def _get_source_prompt(store: Store, task: Task) -> from_statement.SourcePrompt:
    """Return a task's prompt with its session, project and time, and whether a person typed it."""
    project = tasks.get_project(store, task)
    is_attended = unattended.is_attended(store, task.session or "")
    return from_statement.SourcePrompt(
        task.subject, task.session, project, task.created_at, is_attended
    )


def _normalize_quote(text: str) -> str:
    """Normalize case, spacing and apostrophes, which models change even when they quote."""
    straight = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(unicodedata.normalize("NFKC", straight).casefold().split())
