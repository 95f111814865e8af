"""Teammates' rules as the user is shown them. `learning.confirm` or `reject` makes one theirs."""

from msgspec.structs import replace

from recalletta.rules import lifecycle
from recalletta.rules.nlp import compare
from recalletta.rules.nlp.normalize import claims
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule
from recalletta.store.sharing import rules as sharing_rules


def waiting(store: Store) -> list[Rule]:
    """Less those that the user has in other words, or has put aside, and less repeats."""
    if not (offered := _readable(sharing_rules.select(store))):
        return []
    # What an agent merely claims must not hide a teammate's rule.
    own = f"status != 'candidate' OR source IN {rules.ASKED_FOR} OR {rules.EVIDENCED}"
    known: dict[object, list[Rule]] = {}  # rules that say the same ask for the same
    for rule in rules.select(store, own):
        known.setdefault(claims(rule.text).wanted, []).append(rule)
    new = []
    for offer in reversed(offered):
        kin = known.setdefault(claims(offer.text).wanted, [])
        if not any(r.project in (None, offer.project) and _agree(offer, r) for r in kin):
            kin.append(offer)
            new.append(offer)
    return new[::-1]


def find(store: Store, spelling: str) -> Rule:
    """The rule or the teammate's candidate that an ID argument names."""
    return rules.find(store, spelling, _readable(sharing_rules.select(store)))


def _readable(found: list[Rule]) -> list[Rule]:
    """What the user confirms must be all that an agent will read."""
    flat = (replace(rule, text=lifecycle.flat(rule.text)) for rule in found)
    return [
        r for r in flat if len(r.text) <= lifecycle.TEXT_LIMIT and any(map(str.isalnum, r.text))
    ]


def _agree(one: Rule, other: Rule) -> bool:
    return one.text == other.text or compare.relation(one.text, other.text) == "same"
