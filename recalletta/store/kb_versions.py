"""The order of an entry's versions, from their parents alone. No clock has a say in it."""

import heapq
from collections.abc import Mapping, Sequence

from recalletta.store.database import Store

Parents = Mapping[str, Sequence[str]]  # of each version; some may not have come yet


def heads(parents: Parents) -> list[str]:
    """The versions on which no other builds."""
    return sorted(parents.keys() - {parent for named in parents.values() for parent in named})


def order(parents: Parents) -> list[str]:
    """Each after its parents, and the longest line of edits last. Ids decide the rest."""
    lacking = {version: {*named} & parents.keys() for version, named in parents.items()}
    children: dict[str, list[str]] = {}
    for version, named in lacking.items():
        for parent in named:
            children.setdefault(parent, []).append(version)
    ready, done = sorted((0, version) for version, named in lacking.items() if not named), []
    while ready:
        depth, version = heapq.heappop(ready)
        done.append(version)
        for child in children.get(version, ()):
            lacking[child].remove(version)
            if not lacking[child]:
                heapq.heappush(ready, (depth + 1, child))
    return [*sorted(parents.keys() - {*done}), *done]  # only a forged history has a ring


def parents_in(store: Store, entry: str) -> dict[str, list[str]]:
    rows = store.rows("SELECT id, parents FROM versions WHERE entry = ?", entry)
    return {version: parents.split() for version, parents in rows}


def settle(store: Store, entry: str) -> None:
    """Number an entry's versions as every machine does. The last is the current one."""
    parents = parents_in(store, entry)
    numbers = {version: number for number, version in enumerate(order(parents), 1)}
    before = store.rows("SELECT id, number FROM versions WHERE entry = ?", entry)
    moved = [(numbers[version], version) for version, old in before if numbers[version] != old]
    store.db.executemany("UPDATE versions SET number = -? WHERE id = ?", moved)
    store.db.executemany("UPDATE versions SET number = ? WHERE id = ?", moved)
    head, differs = (
        [*numbers][-1],
        "SELECT count(DISTINCT text) > 1 FROM versions WHERE id IN (?, ?)",
    )
    others = sorted(numbers[v] for v in heads(parents) if store.value(differs, v, head))
    store.run(
        """UPDATE entries SET head = ?1, concurrent = ?2, terms = NULL,
        revision = (SELECT at FROM versions WHERE id = ?1) WHERE id = ?3""",
        *(head, " ".join(map(str, others)), entry),
    )
