"""Queries for the shares that readers have accepted. Each is written only under its owner's lock."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from recalletta.model import new_id, stable_id
from recalletta.protocol import Share, ShareScope
from recalletta_service.storage.feed import FeedHead
from recalletta_service.storage.model import User
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection

# A value that changes whenever a user's feed may have something new: the user's own sequence
# number, the number of shares that they read, and a sum over those shares.
FeedFingerprint = tuple[int, ...]


class ShareRow(NamedTuple):
    """An accepted share, with the bookkeeping that the API does not show."""

    id: str
    owner: User
    reader: User
    project: str
    scope: ShareScope
    head: FeedHead  # the owner's last write that concerned this share
    remotes: str  # the `hash_remotes` of the project when the reader accepted it

    def has_accepted_remote(self, remote: str) -> bool:
        """Return True if the project had this remote when the reader accepted the share."""
        return hash_remotes([remote]) in self.remotes.split()

    def to_share(self) -> Share:
        """Return the share as the API shows it."""
        names = self.owner.name, self.reader.name
        return Share(self.id, *names, self.project, self.scope, accepted=True)


def hash_remotes(remotes: Iterable[str]) -> str:
    """Return remotes as a share stores them: hashed, so that a scrub has nothing to erase here."""
    return " ".join(sorted(stable_id("remote", remote) for remote in remotes))


def list_outgoing(records: Records) -> list[ShareRow]:
    """Return the accepted shares of the user's own projects."""
    return _select_shares(records, "owner_id")


def list_incoming(records: Records) -> list[ShareRow]:
    """Return the shares of other users' projects that the user has accepted."""
    return _select_shares(records, "reader_id")


def get_by_reader(records: Records, project: str) -> dict[str, ShareRow]:
    """Return the user's shares of one project, by their readers' names."""
    return {
        share.reader.name: share for share in list_outgoing(records) if share.project == project
    }


def add(
    records: Records, reader: User, project: str, scope: ShareScope, remotes: str, id: str = ""
) -> ShareRow:
    """Store an accepted share of the user's project with `reader`, under `id` or a new id. Return
    it.

    `remotes` is the project's remotes, from `hash_remotes`.
    """
    share = ShareRow(
        id or new_id(), records.user, reader, project, scope, records.feed.get_head(), remotes
    )
    salt = secrets.randbits(40)
    records.db.execute(
        "INSERT INTO shares (id, owner_id, reader_id, project, scope, sequence, mark, salt,"
        " remotes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (share.id, share.owner.id, reader.id, project, scope, *share.head, salt, remotes),
    )
    return share


def remove(records: Records, share: str) -> None:
    """Delete the share with this id, and its withdrawals (notices of what its reader must drop)."""
    records.db.execute("DELETE FROM withdrawals WHERE share = ?", (share,))
    records.db.execute("DELETE FROM shares WHERE id = ?", (share,))


def read_feed_fingerprints(db: Connection, users: list[int]) -> dict[int, FeedFingerprint]:
    """Return, by user id, a value that changes whenever that user's feed may have something new.

    It is made from the user's own sequence number and those of the shares that they read.
    """
    rows = db.execute(
        "SELECT users.id, users.sequence, count(salt), coalesce(sum(shares.sequence + salt), 0)"
        " FROM users LEFT JOIN shares ON reader_id = users.id"
        " WHERE users.id IN ? GROUP BY users.id, users.sequence",
        (users,),
    )
    return {user: tuple(map(int, fingerprint)) for user, *fingerprint in rows}


def _select_shares(records: Records, side: str) -> list[ShareRow]:
    """Return the shares in which the user is the `side`, "owner_id" or "reader_id", ordered by id."""
    rows = records.db.execute(
        "SELECT shares.id, owner_id, owners.name, reader_id, readers.name, project, scope,"
        " remotes, shares.sequence, mark FROM shares JOIN users AS owners ON owners.id = owner_id"
        f" JOIN users AS readers ON readers.id = reader_id WHERE {side} = ? ORDER BY shares.id",
        (records.user.id,),
    )
    return [
        ShareRow(
            id,
            User(owner, name),
            User(reader, reader_name),
            project,
            scope,
            FeedHead(*head),
            remotes,
        )
        for id, owner, name, reader, reader_name, project, scope, remotes, *head in rows
    ]
