"""The rules that teammates offer. `lifecycle.confirm` or `reject` makes one the user's own."""

from msgspec.structs import replace

from recalletta.rules import lifecycle
from recalletta.rules.nlp.match_keys import MatchIndex
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sharing import rules as sharing_rules


def list_offers(store: Store) -> list[RuleRow]:
    """Return the teammates' rules that wait for the user's decision, without duplicates.

    An offer is left out if the user has or has rejected a rule that says the same.
    """
    if not (offered := _clean_offers(sharing_rules.select_offers(store))):
        return []
    # What an agent merely claims must not hide a teammate's rule.
    known = rules.list_decided_or_vouched(store)
    index = MatchIndex("same", (rule.text for rule in known))
    new = []
    for offer in reversed(offered):
        if not any(known[n].project in (None, offer.project) for n in index.find(offer.text)):
            index.add(offer.text)
            known.append(offer)
            new.append(offer)
    return new[::-1]


def find(store: Store, id_prefix: str) -> RuleRow:
    """Return the rule or teammate's offer that an ID argument names, or raise RecallettaError."""
    return rules.find(store, id_prefix, _clean_offers(sharing_rules.select_offers(store)))


def _clean_offers(found: list[RuleRow]) -> list[RuleRow]:
    """Return the offers without invisible characters, and drop those that are empty or too long.

    The text that the user confirms must be all that an agent will read.
    """
    flat = (replace(rule, text=lifecycle.flatten(rule.text)) for rule in found)
    return [
        r
        for r in flat
        if len(r.text) <= lifecycle.MAX_TEXT_LENGTH and any(map(str.isalnum, r.text))
    ]
