"""A linked container's memories as ordinary entries, which reach coding agents through the feed.

An entry's versions never change, so a memory is taken back by erasing its entry and putting the
others in a new one.
"""

import re
import secrets
from itertools import groupby

from recalletta import times
from recalletta.model import ASSISTANT_ID_ENDING, Entry, Erased, Version, stable_id
from recalletta.rules.nlp.risk import is_risky
from recalletta.store import kb_versions
from recalletta_service.memory import facts
from recalletta_service.storage import Records, memories
from recalletta_service.storage.memories import Container, Memory
from recalletta_service.sync import apply

_PER_ENTRY = 20


def is_published(entry: str) -> bool:
    return entry.endswith(ASSISTANT_ID_ENDING)


def link(records: Records, container: Container, project: str | None) -> None:
    everything = container.everything()
    _withdraw(records, container, everything)
    container.link(project)
    publish(records, container, everything)


def publish(records: Records, container: Container, changed: list[Memory]) -> None:
    """Bring the entries up to date with memories that have come or been superseded."""
    if not container.project:
        return
    stale = {memory.entry for memory in changed if memory.entry}
    new = [memory for memory in changed if not memory.entry and _is_shown(memory)]
    entry = container.last_entry()
    room = _PER_ENTRY - len(container.having("entry", [entry])) if entry else 0
    for memory in new:
        if not entry or room <= 0:
            entry, room = secrets.token_hex(12) + ASSISTANT_ID_ENDING, _PER_ENTRY
        memory.entry, room = entry, room - 1
        stale.add(entry)
    container.put(new)
    members = sorted(container.having("entry", stale), key=lambda memory: memory.entry or "")
    changes: list[Entry | Version] = []
    for id, group in groupby(members, lambda memory: memory.entry or ""):
        changes += _page(records, container, id, list(group))
    apply.apply(records, changes)


def delete(records: Records, container: Container, doomed: list[Memory]) -> None:
    ids = {memory.id for memory in doomed}
    members = container.having("entry", {memory.entry for memory in doomed if memory.entry})
    others = [memory for memory in members if memory.id not in ids]
    _withdraw(records, container, doomed + others)
    facts.delete(container, doomed)
    records.erased = True
    publish(records, container, others)


def follow_erasures(records: Records, entries: list[str]) -> None:
    """A user who erases such an entry deletes its memories.

    After a restore, clients also send back the erasures that were made here. Those delete nothing.
    """
    ours = [entry for entry in entries if is_published(entry)]
    for container in memories.containers(records) if ours else []:
        members = container.having("entry", ours)
        made_here = records.deleted_among(_receipt(memory.entry) for memory in members)
        kept = [memory for memory in members if _receipt(memory.entry) in made_here]
        if doomed := [memory for memory in members if _receipt(memory.entry) not in made_here]:
            for memory in doomed:
                memory.entry = None
            delete(records, container, doomed)
        if kept:
            _withdraw(records, container, kept)
            publish(records, container, kept)


def _withdraw(records: Records, container: Container, members: list[Memory]) -> None:
    """`members` must be all that their entries have."""
    shown = [memory for memory in members if memory.entry]
    entries = sorted({memory.entry or "" for memory in shown})
    erasures = [Erased(id=id, of="entry") for entry in entries for id in (_receipt(entry), entry)]
    apply.apply(records, erasures)
    for memory in shown:
        memory.entry = None
    container.put(shown)


def _receipt(entry: str | None) -> str:
    """The id of a second erasure, which shows that the service erased the entry itself."""
    return stable_id("withdrawn", entry or "")


def _is_shown(memory: Memory) -> bool:
    """An assistant reads the web and other people's messages, and agents act on what they read."""
    # The stored flag may come from an earlier release, whose check passed more.
    return memory.state == "current" and not (memory.is_risky or is_risky(memory.fact))


def _page(
    records: Records, container: Container, id: str, members: list[Memory]
) -> list[Entry | Version]:
    """It builds on its own earlier versions only, so that an edit by hand is kept beside it."""
    lines = [f"- {memory.fact}" for memory in members if _is_shown(memory)]
    heading = f"# What the user told their assistant ({' '.join(container.name.split())})"
    earlier = [v for v in records.every(Version, under=id) if is_published(v.id)]
    version = Version(
        id=secrets.token_hex(12) + ASSISTANT_ID_ENDING,
        entry=id,
        parents=kb_versions.heads({v.id: v.parents for v in earlier}),
        author="agent",
        at=times.now(),
        text="\n".join([heading, "", *lines]).rstrip(),
    )
    if earlier:
        return [version]
    path = f"assistant/{_slug(container.name)}-{members[0].number}.md"
    return [Entry(id=id, project=container.project, path=path), version]


def _slug(name: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-")
    return slug if slug == name else f"{slug}-{stable_id(name)[:6]}".lstrip("-")
