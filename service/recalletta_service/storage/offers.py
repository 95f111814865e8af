"""Queries for offers (shares that wait for their reader), and for the owners that a reader refuses.

An offer is written only under its owner's lock. Nothing here checks whether a name has an account.
"""

from typing import NamedTuple

from recalletta.model import new_id
from recalletta.protocol import Share, ShareScope
from recalletta_service.storage.model import User
from recalletta_service.storage.records import Records

_RECEIVED = """reader = ? AND declined = 0
    AND name NOT IN (SELECT owner FROM refused_owners WHERE reader_id = ?)"""


class OfferRow(NamedTuple):
    """A share that its reader has not accepted.

    The reader is only a name, which may have no account.
    """

    id: str
    owner: User
    reader: str
    project: str
    scope: ShareScope
    declined: bool

    def to_share(self) -> Share:
        """Return the offer as the API shows it, which hides whether it was declined."""
        return Share(self.id, self.owner.name, self.reader, self.project, self.scope)


def list_outgoing(records: Records) -> list[OfferRow]:
    """Return the offers that the user has made, declined ones too."""
    return _select_offers(records, "owner_id = ?", records.user.id)


def list_incoming(records: Records) -> list[OfferRow]:
    """Return the offers to the user, except declined ones and those of refused owners."""
    return _select_offers(records, _RECEIVED, records.user.name, records.user.id)


def get_by_reader(records: Records, project: str) -> dict[str, OfferRow]:
    """Return the user's offers of one project, by their readers' names."""
    return {offer.reader: offer for offer in list_outgoing(records) if offer.project == project}


def add(records: Records, reader: str, project: str, scope: ShareScope) -> OfferRow:
    """Store the user's offer of a project to `reader`, under a new id, and return it."""
    offer = OfferRow(new_id(), records.user, reader, project, scope, declined=False)
    records.db.execute(
        "INSERT INTO offers (id, owner_id, reader, project, scope, declined)"
        " VALUES (?, ?, ?, ?, ?, 0)",
        (offer.id, offer.owner.id, reader, project, scope),
    )
    return offer


def remove(records: Records, offer: str) -> None:
    """Delete the offer with this id."""
    records.db.execute("DELETE FROM offers WHERE id = ?", (offer,))


def set_declined(records: Records, offer: str, is_declined: bool) -> None:
    """Hide an offer from its reader, or show it again."""
    records.db.execute("UPDATE offers SET declined = ? WHERE id = ?", (is_declined, offer))


def list_refused_owners(records: Records) -> list[str]:
    """Return the names of the owners whose offers the user refuses, sorted."""
    query = "SELECT owner FROM refused_owners WHERE reader_id = ?"
    return sorted(name for (name,) in records.db.execute(query, (records.user.id,)))


def set_refused(records: Records, owner: str, is_refused: bool) -> None:
    """Start or stop refusing all offers from `owner` to the user."""
    pair = records.user.id, owner
    records.db.execute("DELETE FROM refused_owners WHERE reader_id = ? AND owner = ?", pair)
    if is_refused:
        records.db.execute("INSERT INTO refused_owners (reader_id, owner) VALUES (?, ?)", pair)


def _select_offers(records: Records, condition: str, *values: object) -> list[OfferRow]:
    """Return the offers that meet an SQL condition, ordered by id."""
    rows = records.db.execute(
        "SELECT offers.id, owner_id, name, reader, project, scope, declined"
        f" FROM offers JOIN users ON users.id = owner_id WHERE {condition} ORDER BY offers.id",
        values,
    )
    return [
        OfferRow(id, User(owner, name), reader, project, scope, bool(declined))
        for id, owner, name, reader, project, scope, declined in rows
    ]
