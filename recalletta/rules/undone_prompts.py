"""Takes back what was learned from prompts that the user has undone or retracted."""

from collections.abc import Callable

from msgspec.structs import replace

from recalletta.model import Message
from recalletta.rules import conflicts
from recalletta.rules.lifecycle import flatten
from recalletta.rules.nlp import strip_pasted
from recalletta.store import message_ranges, rule_overrides, rules, sessions, tasks
from recalletta.store.database import Store
from recalletta.store.rules import Evidence, RuleRow

_MAX_HOOK_DELAY = 10_000  # milliseconds between a prompt's time in a hook and in the transcript
_UNQUOTED_SOURCES = (rules.TASK, rules.UNATTENDED)  # made of a prompt, but given no quote


def withdraw(store: Store, session: str) -> None:
    """Remove the quotes, candidates and tasks that rest only on a session's withdrawn prompts.

    The rules that they overrode apply again, and a rule that the user confirmed stays. Finished
    tasks go too, so that the same words are learned from if they are typed again. Call this in a
    transaction.
    """
    is_withdrawn = _build_test(message_ranges.list_all_prompts(store, session))
    for rule_id in {rule_id for _, rule_id, _ in rules.list_session_quotes(store, session)}:
        for quote in rules.list_evidence(store, rule_id):
            rule = rules.get(store, rule_id)
            if rule and quote.session == session and is_withdrawn(quote.quote, quote.at):
                _remove_quote(store, rule, quote)
                tasks.delete_extractions(store, session, quote.at)
    for rule in rules.list_unquoted_candidates(store, session):
        if rule.source in _UNQUOTED_SOURCES and is_withdrawn(rule.text, rule.created_at):
            rules.delete(store, rule.id)
    for task in tasks.list_extractions(store, session):
        if is_withdrawn(task.subject, task.created_at):
            tasks.delete_extractions(store, session, task.created_at)


def _build_test(prompts: list[Message]) -> Callable[[str, int], bool]:
    """Return a test of whether words that were typed at some time are only in withdrawn prompts."""
    texts = [(prompt, _normalize(prompt.text)) for prompt in prompts]

    def is_withdrawn(words: str, at: int) -> bool:
        """Judge by the prompts that hold the words, else by time: a retracted prompt has no text."""
        wanted = _normalize(max(words.split(strip_pasted.GAP), key=len))
        sources = [prompt for prompt, text in texts if wanted and wanted in text]
        if not sources:
            near = [prompt for prompt in prompts if abs(prompt.at - at) <= _MAX_HOOK_DELAY]
            sources = sorted(near, key=lambda prompt: abs(prompt.at - at))[:1]
        return bool(sources) and all(prompt.undone or prompt.retracted for prompt in sources)

    return is_withdrawn


def _normalize(text: str) -> str:
    """Return a text on one line in lower case, without the mark with which a cut quote ends."""
    return flatten(text).casefold().removesuffix("…")


def _remove_quote(store: Store, rule: RuleRow, quote: Evidence) -> None:
    """Remove a quote from a rule, and reverse what it did: a repeat, an activation or an override.

    A candidate that has no other quote is deleted.
    """
    rules.remove_evidence(store, rule.id, quote.session, quote.at)
    remaining = rules.list_evidence(store, rule.id)
    conversations = {rules.get_conversation_id(store, each.session) for each in remaining}
    confirmed_at = rule.confirmed_at or 0
    if rule.status == "active":
        # The user's decision dates a rule anew. An activation by repeats leaves it its prompt's time.
        if rule.stated_at < confirmed_at and len(conversations) < 2:
            rule = replace(rule, status="candidate", confirmed_at=None)
        elif quote.at < confirmed_at:
            rules.save(store, rule)
            return
        elif rules.get_conversation_id(store, quote.session) not in conversations:
            rule = replace(rule, repeats=max(0, rule.repeats - 1))
    if rule.status in rules.LIVE_STATUSES and rule.stated_at <= quote.at:
        stated_at = max([rule.confirmed_at or 0, *(each.at for each in remaining)])
        rule = replace(rule, stated_at=stated_at)
    rule = rules.save(store, rule)
    if rule.status not in rules.LIVE_STATUSES:
        return
    _restore_losers(store, rule)
    if rule.status == "candidate" and not remaining:
        rules.delete(store, rule.id)
    else:
        session = sessions.get(store, quote.session)
        conflicts.resolve_conflicts(store, rule, session.project if session else rule.project)


def _restore_losers(store: Store, winner: RuleRow) -> None:
    """Bring back the rules that a rule can no longer supersede or override.

    A candidate supersedes none, and no rule overrides one that was stated after it.
    """
    for loser in rule_overrides.list_overridden_by(store, winner.id):
        is_later = loser.stated_at > winner.stated_at
        if loser.superseded_by == winner.id and (is_later or winner.status == "candidate"):
            status: rules.Status = "active" if loser.confirmed_at else "candidate"
            rules.save(store, replace(loser, status=status, superseded_by=None))
        if is_later:
            rule_overrides.remove_override(store, winner.id, loser.id)
