"""Shares that wait for their reader, and the owners whose offers a reader refuses.

An offer is written only under its owner's lock. Nothing here asks whether a name has an account.
"""

from typing import NamedTuple

from recalletta.model import new_id
from recalletta.protocol import Scope, Share
from recalletta_service.model import User
from recalletta_service.storage.records import Records

_RECEIVED = """reader = ? AND declined = 0
    AND name NOT IN (SELECT owner FROM refused_owners WHERE reader_id = ?)"""


class Offer(NamedTuple):
    id: str
    owner: User
    reader: str
    project: str
    scope: Scope
    declined: bool

    def shown(self) -> Share:
        return Share(self.id, self.owner.name, self.reader, self.project, self.scope)


def given(records: Records) -> list[Offer]:
    return _select(records, "owner_id = ?", records.user.id)


def received(records: Records) -> list[Offer]:
    """The offers that the user has not declined, from owners whom they do not refuse."""
    return _select(records, _RECEIVED, records.user.name, records.user.id)


def of_project(records: Records, project: str) -> dict[str, Offer]:
    """The user's offers of one project, by their readers' names."""
    return {offer.reader: offer for offer in given(records) if offer.project == project}


def add(records: Records, reader: str, project: str, scope: Scope) -> Offer:
    offer = Offer(new_id(), records.user, reader, project, scope, declined=False)
    records.db.execute(
        "INSERT INTO offers (id, owner_id, reader, project, scope, declined)"
        " VALUES (?, ?, ?, ?, ?, 0)",
        (offer.id, offer.owner.id, reader, project, scope),
    )
    return offer


def remove(records: Records, offer: str) -> None:
    records.db.execute("DELETE FROM offers WHERE id = ?", (offer,))


def set_declined(records: Records, offer: str, is_declined: bool) -> None:
    records.db.execute("UPDATE offers SET declined = ? WHERE id = ?", (is_declined, offer))


def refused_owners(records: Records) -> list[str]:
    query = "SELECT owner FROM refused_owners WHERE reader_id = ?"
    return sorted(name for (name,) in records.db.execute(query, (records.user.id,)))


def set_refused(records: Records, owner: str, is_refused: bool) -> None:
    pair = records.user.id, owner
    records.db.execute("DELETE FROM refused_owners WHERE reader_id = ? AND owner = ?", pair)
    if is_refused:
        records.db.execute("INSERT INTO refused_owners (reader_id, owner) VALUES (?, ?)", pair)


def _select(records: Records, condition: str, *values: object) -> list[Offer]:
    rows = records.db.execute(
        "SELECT offers.id, owner_id, name, reader, project, scope, declined"
        f" FROM offers JOIN users ON users.id = owner_id WHERE {condition} ORDER BY offers.id",
        values,
    )
    return [
        Offer(id, User(owner, name), reader, project, scope, bool(declined))
        for id, owner, name, reader, project, scope, declined in rows
    ]
