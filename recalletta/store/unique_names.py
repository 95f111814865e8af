"""Names that several rows want, because machines gave them without knowing of each other."""

from collections.abc import Callable, Container, Mapping
from itertools import count

_MARK = 6  # characters of an id


def settle(
    wanted: Mapping[str, str],
    marked: Callable[[str, str], str],
    fold: Callable[[str], str] = str,
    yielding: Container[str] = (),
) -> dict[str, str]:
    """A name for each id: the lowest keeps the one it wants, the others get it `marked`.

    Nothing else counts, so all machines agree without telling each other. Rows that only some
    machines have must be `yielding`: they come after all others.
    """

    def rank(row: str) -> tuple[bool, str]:
        return row in yielding, row

    holders = {fold(wanted[row]): row for row in sorted(wanted, key=rank, reverse=True)}
    names = {row: wanted[row] for row in holders.values()}
    for row in sorted(wanted.keys() - names.keys(), key=rank):
        tries = (marked(wanted[row], row[:_MARK] + (f"-{n}" if n > 1 else "")) for n in count(1))
        names[row] = next(name for name in tries if fold(name) not in holders)
        holders[fold(names[row])] = row
    return names
