"""The shares that readers have accepted. Each is written only under its owner's lock."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from recalletta.model import new_id, stable_id
from recalletta.protocol import Scope, Share
from recalletta_service.model import User
from recalletta_service.storage.feed import Head
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection

# Differs whenever a user's feed may have something new: their own sequence, then the number and
# the sum of the shares that they read.
Stamp = tuple[int, ...]


class Grant(NamedTuple):
    """A share, with what its users are not shown."""

    id: str
    owner: User
    reader: User
    project: str
    scope: Scope
    head: Head  # the last write that concerned it
    remotes: str  # the `remote_hashes` of the project when the reader accepted it

    def has_accepted(self, remote: str) -> bool:
        return remote_hashes([remote]) in self.remotes.split()

    def shown(self) -> Share:
        names = self.owner.name, self.reader.name
        return Share(self.id, *names, self.project, self.scope, accepted=True)


def remote_hashes(remotes: Iterable[str]) -> str:
    """Remotes as a share stores them. They are hashed, so that a scrub has nothing to erase here."""
    return " ".join(sorted(stable_id("remote", remote) for remote in remotes))


def given(records: Records) -> list[Grant]:
    return _select(records, "owner_id")


def received(records: Records) -> list[Grant]:
    return _select(records, "reader_id")


def of_project(records: Records, project: str) -> dict[str, Grant]:
    """The user's shares of one project, by their readers' names."""
    return {grant.reader.name: grant for grant in given(records) if grant.project == project}


def add(
    records: Records, reader: User, project: str, scope: Scope, remotes: str, id: str = ""
) -> Grant:
    grant = Grant(
        id or new_id(), records.user, reader, project, scope, records.feed.head(), remotes
    )
    salt = secrets.randbits(40)
    records.db.execute(
        "INSERT INTO shares (id, owner_id, reader_id, project, scope, sequence, mark, salt,"
        " remotes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (grant.id, grant.owner.id, reader.id, project, scope, *grant.head, salt, remotes),
    )
    return grant


def remove(records: Records, share: str) -> None:
    records.db.execute("DELETE FROM withdrawals WHERE share = ?", (share,))
    records.db.execute("DELETE FROM shares WHERE id = ?", (share,))


def stamps(db: Connection, users: list[int]) -> dict[int, Stamp]:
    rows = db.execute(
        "SELECT users.id, users.sequence, count(salt), coalesce(sum(shares.sequence + salt), 0)"
        " FROM users LEFT JOIN shares ON reader_id = users.id"
        " WHERE users.id IN ? GROUP BY users.id, users.sequence",
        (users,),
    )
    return {user: tuple(map(int, stamp)) for user, *stamp in rows}


def _select(records: Records, side: str) -> list[Grant]:
    rows = records.db.execute(
        "SELECT shares.id, owner_id, owners.name, reader_id, readers.name, project, scope,"
        " remotes, shares.sequence, mark FROM shares JOIN users AS owners ON owners.id = owner_id"
        f" JOIN users AS readers ON readers.id = reader_id WHERE {side} = ? ORDER BY shares.id",
        (records.user.id,),
    )
    return [
        Grant(
            id, User(owner, name), User(reader, reader_name), project, scope, Head(*head), remotes
        )
        for id, owner, name, reader, reader_name, project, scope, remotes, *head in rows
    ]
