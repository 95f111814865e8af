"""The order of an entry's versions, worked out from their parents and never from a clock."""

import heapq
from collections.abc import Mapping, Sequence

from recalletta.store.database import Store

Parents = Mapping[str, Sequence[str]]  # each version's parents; some may not have arrived yet


def find_heads(parents: Parents) -> list[str]:
    """Return the ids of the versions that are no other version's parent, sorted."""
    return sorted(
        parents.keys() - {parent for parent_ids in parents.values() for parent in parent_ids}
    )


def sort_versions(parents: Parents) -> list[str]:
    """Return the version ids with each after its parents, and the longest line of edits last.

    Ties are broken by id, so every machine gets the same order.
    """
    unsorted_parents = {
        version: {*parent_ids} & parents.keys() for version, parent_ids in parents.items()
    }
    children: dict[str, list[str]] = {}
    for version, parent_ids in unsorted_parents.items():
        for parent in parent_ids:
            children.setdefault(parent, []).append(version)
    ready = sorted(
        (0, version) for version, parent_ids in unsorted_parents.items() if not parent_ids
    )
    done = []
    while ready:
        depth, version = heapq.heappop(ready)
        done.append(version)
        for child in children.get(version, ()):
            unsorted_parents[child].remove(version)
            if not unsorted_parents[child]:
                heapq.heappush(ready, (depth + 1, child))
    return [*sorted(parents.keys() - {*done}), *done]  # only a forged history has a cycle


def load_parents(store: Store, entry: str) -> dict[str, list[str]]:
    """Map the id of each of an entry's versions to the ids of its parents."""
    rows = store.rows("SELECT id, parents FROM versions WHERE entry = ?", entry)
    return {version: parents.split() for version, parents in rows}


def renumber(store: Store, entry: str) -> None:
    """Renumber an entry's versions, make the last one current, and record which are concurrent.

    The entry's cached search terms are cleared, and its time of last change becomes that version's.
    """
    parents = load_parents(store, entry)
    numbers = {version: number for number, version in enumerate(sort_versions(parents), 1)}
    before = store.rows("SELECT id, number FROM versions WHERE entry = ?", entry)
    moved = [(numbers[version], version) for version, old in before if numbers[version] != old]
    store.db.executemany("UPDATE versions SET number = -? WHERE id = ?", moved)
    store.db.executemany("UPDATE versions SET number = ? WHERE id = ?", moved)
    head = list(numbers)[-1]
    differs = "SELECT count(DISTINCT text) > 1 FROM versions WHERE id IN (?, ?)"
    others = sorted(numbers[v] for v in find_heads(parents) if store.value(differs, v, head))
    store.run(
        """UPDATE entries SET head = ?1, concurrent = ?2, terms = NULL,
        revision = (SELECT at FROM versions WHERE id = ?1) WHERE id = ?3""",
        head,
        " ".join(map(str, others)),
        entry,
    )
