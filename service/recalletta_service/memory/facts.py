"""A memory's life: learnt once, superseded by a newer one, cleaned by a scrub, deleted."""

import secrets
from collections import defaultdict
from collections.abc import Iterable

from recalletta import times
from recalletta.rules.nlp.risk import is_risky
from recalletta_service.memory import dedupe, terms
from recalletta_service.memory.model import Fact
from recalletta_service.storage.documents import Document
from recalletta_service.storage.memories import Container, Memory


def learn(container: Container, document: Document, facts: list[Fact]) -> list[Memory]:
    """Store what is new among a document's facts. Returns the memories that came or went."""
    last = container.last_number("memories")
    said = [_memory(document, fact) for fact in facts]
    replaced = container.having("id", (id for fact in facts for id in fact.replaces))
    stored = {
        memory.id: memory
        for memory in container.having("claim", (new.claim for new in said))
        + container.having("topic", (new.topic for new in said if new.topic))
        + replaced
    }
    were_current = {id for id, memory in stored.items() if memory.state == "current"}
    known: dict[str | None, list[Memory]] = defaultdict(list)
    for memory in stored.values():
        _file(known, memory)
    touched: dict[str, Memory] = {}
    for fact, new in zip(facts, said, strict=True):
        related = [old for key in (new.claim, new.topic, *fact.replaces) for old in known[key]]
        if same := _said_before(new, related, document):
            if same.state == "current":
                same.stated_at = max(same.stated_at, new.stated_at)
                touched[same.id] = same
            continue
        rivals = [old for old in related if old.state == "current"]
        outdated = [new] if any(old.stated_at > new.stated_at for old in rivals) else rivals
        for memory in outdated:
            memory.state = "superseded"
        new.number = last = last + 1
        _file(known, new)
        touched |= {memory.id: memory for memory in (new, *outdated)}
    came = [m for m in touched.values() if m.state == "current" and m.id not in were_current]
    went = [m for m in touched.values() if m.state != "current" and m.id in were_current]
    container.put(touched.values())
    container.fact_terms.remove(_terms(went))
    container.fact_terms.add(_terms(came))
    return came + went


def delete(container: Container, memories: list[Memory]) -> None:
    """The text goes. Its digest stays, so that a document saved earlier cannot bring it back."""
    container.fact_terms.remove(_terms(m for m in memories if m.state == "current"))
    now = times.now()
    for memory in memories:
        memory.fact, memory.state, memory.topic, memory.stated_at = "", "deleted", None, now
    container.put(memories)
    container.touch(now)


def reword(container: Container, changes: list[tuple[Memory, str]]) -> None:
    current = [memory for memory, _ in changes if memory.state == "current"]
    container.fact_terms.remove(_terms(current))
    for memory, fact in changes:
        memory.fact = fact
        memory.claim, memory.denies, memory.topic, _ = dedupe.keys(fact)
    container.put(memory for memory, _ in changes)
    container.fact_terms.add(_terms(current))


def _memory(document: Document, fact: Fact) -> Memory:
    keys = dedupe.keys(fact.text)
    return Memory(
        number=0,
        id=f"mem_{secrets.token_hex(12)}",
        document=document.id,
        fact=fact.text,
        kind=fact.kind,
        state="current",
        claim=keys.claim,
        denies=keys.denies,
        topic=keys.topic,
        is_risky=is_risky(fact.text),
        created_at=times.now(),
        stated_at=document.stated_at,
    )


def _file(known: dict[str | None, list[Memory]], memory: Memory) -> None:
    for key in filter(None, (memory.id, memory.claim, memory.topic)):
        known[key].append(memory)


def _said_before(new: Memory, related: list[Memory], document: Document) -> Memory | None:
    """What was superseded or deleted can become true again, but only by being said again since."""
    latest = max((old.stated_at for old in related if old.state == "current"), default=0)
    for old in sorted(related, key=lambda old: old.state != "current"):
        if (old.claim, old.denies) == (new.claim, new.denies) and (
            old.state == "current"
            or (old.state == "superseded" and latest > new.stated_at)
            or (old.state == "deleted" and old.stated_at > document.saved_at)
        ):
            return old
    return None


def _terms(memories: Iterable[Memory]) -> list[tuple[int, list[str]]]:
    return [(m.number, terms.of(f"{m.fact} {dedupe.keys(m.fact).asked_as}")) for m in memories]
