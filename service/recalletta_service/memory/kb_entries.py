"""A linked container's memories, published as knowledge base entries that coding agents pull.

An entry's versions never change, so a memory is withdrawn by erasing its entry, and publishing that
entry's other memories in a new one.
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
from recalletta_service.storage.memories import Container, MemoryRow
from recalletta_service.sync import apply

_MEMORIES_PER_ENTRY = 20


def is_published(entry: str) -> bool:
    """Return True if an entry's or version's id shows that the service made it from memories."""
    return entry.endswith(ASSISTANT_ID_ENDING)


def link_container(records: Records, container: Container, project: str | None) -> None:
    """Link a container to a project, or with None unlink it, and republish its memories.

    The entries that it has published so far are erased, and new ones are made in the new project.
    """
    everything = container.list_memories()
    _unpublish(records, container, everything)
    container.set_project(project)
    publish(records, container, everything)


def publish(records: Records, container: Container, changed: list[MemoryRow]) -> None:
    """Update the linked project's knowledge base for memories that are new or superseded.

    New memories that are not risky fill the latest entry, and then new entries of 20 each. Every
    entry concerned gets a new version, which syncs to clients. Without a linked project, do
    nothing.
    """
    if not container.project:
        return
    stale = {memory.entry for memory in changed if memory.entry}
    new = [memory for memory in changed if not memory.entry and _is_publishable(memory)]
    entry = container.get_last_entry()
    free_slots = (
        _MEMORIES_PER_ENTRY - len(container.find_memories("entry", [entry])) if entry else 0
    )
    for memory in new:
        if not entry or free_slots <= 0:
            entry = secrets.token_hex(12) + ASSISTANT_ID_ENDING
            free_slots = _MEMORIES_PER_ENTRY
        memory.entry = entry
        free_slots -= 1
        stale.add(entry)
    container.put_memories(new)
    members = sorted(container.find_memories("entry", stale), key=lambda memory: memory.entry or "")
    changes: list[Entry | Version] = []
    for id, group in groupby(members, lambda memory: memory.entry or ""):
        changes += _build_entry_changes(records, container, id, list(group))
    apply.apply_changes(records, changes)


def delete_memories(records: Records, container: Container, to_delete: list[MemoryRow]) -> None:
    """Delete memories, erase the entries that showed them, and republish those entries' other facts."""
    ids = {memory.id for memory in to_delete}
    members = container.find_memories(
        "entry", {memory.entry for memory in to_delete if memory.entry}
    )
    others = [memory for memory in members if memory.id not in ids]
    _unpublish(records, container, to_delete + others)
    facts.delete(container, to_delete)
    records.erased = True
    publish(records, container, others)


def delete_memories_of_entries(records: Records, entries: list[str]) -> None:
    """Delete the memories that were published in entries which the user has erased.

    After a restore, clients also send back the erasures that the service made itself. Those delete
    nothing: their memories are published again.
    """
    published = [entry for entry in entries if is_published(entry)]
    if not published:
        return
    for container in memories.list_containers(records):
        members = container.find_memories("entry", published)
        made_here = records.find_deleted(_marker_id(memory.entry) for memory in members)
        to_republish = [memory for memory in members if _marker_id(memory.entry) in made_here]
        if to_delete := [memory for memory in members if _marker_id(memory.entry) not in made_here]:
            for memory in to_delete:
                memory.entry = None
            delete_memories(records, container, to_delete)
        if to_republish:
            _unpublish(records, container, to_republish)
            publish(records, container, to_republish)


def _unpublish(records: Records, container: Container, members: list[MemoryRow]) -> None:
    """Erase the knowledge base entries that show these memories, and store the memories as
    unpublished.

    Each erasure is marked as the service's own. `members` must be all the memories of those
    entries.
    """
    published = [memory for memory in members if memory.entry]
    entries = sorted({memory.entry or "" for memory in published})
    erasures = [Erased(id=id, of="entry") for entry in entries for id in (_marker_id(entry), entry)]
    apply.apply_changes(records, erasures)
    for memory in published:
        memory.entry = None
    container.put_memories(published)


def _marker_id(entry: str | None) -> str:
    """Return the id of the extra erasure that marks an entry as erased by the service, not the user."""
    return stable_id("withdrawn", entry or "")


def _is_publishable(memory: MemoryRow) -> bool:
    """Return True if a memory is current and not risky, and so may be shown to coding agents.

    An assistant reads the web and other people's messages, and agents act on what they read.
    """
    # The stored flag may come from an earlier release, whose check passed more.
    return memory.state == "current" and not (memory.is_risky or is_risky(memory.fact))


def _build_entry_changes(
    records: Records, container: Container, id: str, members: list[MemoryRow]
) -> list[Entry | Version]:
    """Return a new version of the entry `id`, preceded by the entry itself if that is new.

    The version lists those of `members` that are current and not risky. It builds only on the
    service's own versions, so that an edit by hand stays beside it. Nothing is stored.
    """
    lines = [f"- {memory.fact}" for memory in members if _is_publishable(memory)]
    heading = f"# What the user told their assistant ({' '.join(container.name.split())})"
    earlier = [v for v in records.list_changes(Version, under=id) if is_published(v.id)]
    version = Version(
        id=secrets.token_hex(12) + ASSISTANT_ID_ENDING,
        entry=id,
        parents=kb_versions.find_heads({v.id: v.parents for v in earlier}),
        author="agent",
        at=times.now(),
        text="\n".join([heading, "", *lines]).rstrip(),
    )
    if earlier:
        return [version]
    path = f"assistant/{_slugify(container.name)}-{members[0].number}.md"
    return [Entry(id=id, project=container.project, path=path), version]


def _slugify(name: str) -> str:
    """Return a container's name in a form fit for a path, with a hash added if it had to be changed."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-")
    return slug if slug == name else f"{slug}-{stable_id(name)[:6]}".lstrip("-")
