"""The life cycle of a memory: stored once, superseded by a newer fact, redacted again, deleted."""

import secrets
from collections import defaultdict
from collections.abc import Iterable

from recalletta import times
from recalletta.rules.nlp.risk import is_risky
from recalletta_service.memory import dedupe_and_supersede, terms
from recalletta_service.memory.model import Fact
from recalletta_service.storage.documents import DocumentRow
from recalletta_service.storage.memories import Container, MemoryRow


def store_facts(container: Container, document: DocumentRow, facts: list[Fact]) -> list[MemoryRow]:
    """Store and index a document's new facts as memories, and supersede those that they replace.

    A repeat of a current memory only updates when that was last stated. A fact that is older than
    the memory it conflicts with is stored as already superseded. Return the memories that became
    current or stopped being current.
    """
    last = container.last_number("memories")
    candidates = [_build_memory(document, fact) for fact in facts]
    replaced = container.find_memories("id", (id for fact in facts for id in fact.replaces))
    stored = {
        memory.id: memory
        for memory in container.find_memories("claim", (new.claim for new in candidates))
        + container.find_memories("topic", (new.topic for new in candidates if new.topic))
        + replaced
    }
    were_current = {id for id, memory in stored.items() if memory.state == "current"}
    known: dict[str | None, list[MemoryRow]] = defaultdict(list)
    for memory in stored.values():
        _add_to_lookup(known, memory)
    touched: dict[str, MemoryRow] = {}
    for fact, new in zip(facts, candidates, strict=True):
        related = [old for key in (new.claim, new.topic, *fact.replaces) for old in known[key]]
        if same := _find_duplicate(new, related, document):
            if same.state == "current":
                same.stated_at = max(same.stated_at, new.stated_at)
                touched[same.id] = same
            continue
        rivals = [old for old in related if old.state == "current"]
        # A fact that was stated before its rival is stored as already superseded.
        outdated = [new] if any(old.stated_at > new.stated_at for old in rivals) else rivals
        for memory in outdated:
            memory.state = "superseded"
        last += 1
        new.number = last
        _add_to_lookup(known, new)
        touched |= {memory.id: memory for memory in (new, *outdated)}
    added = [m for m in touched.values() if m.state == "current" and m.id not in were_current]
    superseded = [m for m in touched.values() if m.state != "current" and m.id in were_current]
    container.put_memories(touched.values())
    container.fact_terms.remove(_list_index_terms(superseded))
    container.fact_terms.add(_list_index_terms(added))
    return added + superseded


def delete(container: Container, memories: list[MemoryRow]) -> None:
    """Mark memories as deleted, erase their text and index terms, and record the container's
    activity.

    The given rows are changed too. Each row stays with a digest of its fact, so that a document
    that was saved earlier cannot bring the fact back.
    """
    container.fact_terms.remove(_list_index_terms(m for m in memories if m.state == "current"))
    now = times.now()
    for memory in memories:
        memory.fact = ""
        memory.state = "deleted"
        memory.topic = None
        memory.stated_at = now
    container.put_memories(memories)
    container.touch(now)


def replace_texts(container: Container, changes: list[tuple[MemoryRow, str]]) -> None:
    """Store each memory with its new text, and recompute its claim, topic and index terms."""
    current = [memory for memory, _ in changes if memory.state == "current"]
    container.fact_terms.remove(_list_index_terms(current))
    for memory, fact in changes:
        memory.fact = fact
        memory.claim, memory.denies, memory.topic, _ = dedupe_and_supersede.compute_keys(fact)
    container.put_memories(memory for memory, _ in changes)
    container.fact_terms.add(_list_index_terms(current))


def _build_memory(document: DocumentRow, fact: Fact) -> MemoryRow:
    """Return a current memory for a fact from this document. It is not numbered or stored yet."""
    keys = dedupe_and_supersede.compute_keys(fact.text)
    return MemoryRow(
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


def _add_to_lookup(known: dict[str | None, list[MemoryRow]], memory: MemoryRow) -> None:
    """Add a memory to `known` under its id, its claim and its topic."""
    for key in filter(None, (memory.id, memory.claim, memory.topic)):
        known[key].append(memory)


def _find_duplicate(
    new: MemoryRow, related: list[MemoryRow], document: DocumentRow
) -> MemoryRow | None:
    """Return the related memory that makes storing `new` needless, or None if `new` should be stored.

    A superseded or deleted fact can become current again, but only if it was stated again since.
    """
    latest = max((old.stated_at for old in related if old.state == "current"), default=0)
    for old in sorted(related, key=lambda old: old.state != "current"):
        if (old.claim, old.denies) == (new.claim, new.denies) and (
            old.state == "current"
            or (old.state == "superseded" and latest > new.stated_at)
            or (old.state == "deleted" and old.stated_at > document.saved_at)
        ):
            return old
    return None


def _list_index_terms(memories: Iterable[MemoryRow]) -> list[tuple[int, list[str]]]:
    """Return each memory's number with the terms under which it is indexed."""
    return [
        (
            m.number,
            terms.extract(f"{m.fact} {dedupe_and_supersede.compute_keys(m.fact).topic_word}"),
        )
        for m in memories
    ]
