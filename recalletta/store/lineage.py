"""The order of an entry's versions, from their parents alone. No clock has a say in it."""

import heapq
from collections.abc import Mapping, Sequence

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
