"""Unique names for rows that want the same name, because different machines named them."""

from collections.abc import Callable, Container, Mapping
from itertools import count

_SUFFIX_LENGTH = 6  # characters of an id


def assign(
    wanted: Mapping[str, str],
    add_suffix: Callable[[str, str], str],
    fold: Callable[[str], str] = str,
    last: Container[str] = (),
) -> dict[str, str]:
    """Return a unique name for each id in `wanted`. Where names clash, the lowest id keeps its
    name, and the others get part of their id as a suffix.

    The result depends on nothing else, so all machines agree without talking. Names are compared
    after `fold`. Ids in `last` lose every clash with the others: put there the rows that only some
    machines have.
    """

    def rank(row: str) -> tuple[bool, str]:
        """Return the sort key that puts first the row that keeps a contested name."""
        return row in last, row

    holders = {fold(wanted[row]): row for row in sorted(wanted, key=rank, reverse=True)}
    names = {row: wanted[row] for row in holders.values()}
    for row in sorted(wanted.keys() - names.keys(), key=rank):
        tries = (
            add_suffix(wanted[row], row[:_SUFFIX_LENGTH] + (f"-{n}" if n > 1 else ""))
            for n in count(1)
        )
        names[row] = next(name for name in tries if fold(name) not in holders)
        holders[fold(names[row])] = row
    return names
