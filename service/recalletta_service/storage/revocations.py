"""Keeping keys and shares revoked when a backup is restored over a database."""

from typing import NamedTuple

from recalletta.model import new_id
from recalletta_service.storage.sql import Connection

_ShareKey = tuple[str, str, str]  # the owner's name, the project, the reader's name

_SHARES = """SELECT shares.id, scope, owners.name, project, readers.name FROM shares
    JOIN users AS owners ON owners.id = owner_id JOIN users AS readers ON readers.id = reader_id"""
_OFFERS = """SELECT offers.id, scope, name, project, reader FROM offers
    JOIN users ON users.id = owner_id"""
_KEYS = "SELECT digest, name, revoked_at FROM keys JOIN users ON users.id = user_id"


class AccessSnapshot(NamedTuple):
    """Who could read what in a database, just before a restore overwrote it."""

    keys: dict[object, int | None]  # when each was revoked, by its digest
    shares: dict[_ShareKey, str]  # their scopes
    offers: dict[_ShareKey, str]
    declined: list[tuple[str]]  # the ids of offers
    refusals: list[tuple[str, str]]  # the names of an owner and of the reader who refuses them


def read_access(db: Connection) -> AccessSnapshot:
    """Return the database's keys, shares, offers and refusals, for `reapply` after a restore."""

    def scopes(query: str) -> dict[_ShareKey, str]:
        rows = db.execute(query).fetchall()
        return {(owner, project, reader): scope for _, scope, owner, project, reader in rows}

    refusals = "SELECT owner, name FROM refused_owners JOIN users ON users.id = reader_id"
    return AccessSnapshot(
        {digest: revoked_at for digest, _, revoked_at in db.execute(_KEYS).fetchall()},
        scopes(_SHARES),
        scopes(_OFFERS),
        db.execute("SELECT id FROM offers WHERE declined = 1").fetchall(),
        db.execute(refusals).fetchall(),
    )


def reapply(db: Connection, live: AccessSnapshot) -> None:
    """Cut the restored keys, shares and offers down to what the overwritten database (`live`)
    allowed.

    Keys are revoked again, shares and offers are deleted or narrowed, and declined offers and
    refused owners are recorded again. An owner's shares are cut only if `live` knew a key of that
    owner: it may have been another service's database, or a new one, and then its lack of a share
    says nothing.
    """
    revoked = [(at, digest) for digest, at in live.keys.items() if at is not None]
    db.executemany("UPDATE keys SET revoked_at = ? WHERE digest = ?", revoked)
    known = {name for digest, name, _ in db.execute(_KEYS).fetchall() if digest in live.keys}
    for table, query, live_scopes in (
        ("shares", _SHARES, [live.shares]),
        ("offers", _OFFERS, [live.shares, live.offers]),
    ):
        for id, scope, owner, project, reader in db.execute(query).fetchall():
            allowed = {scopes.get((owner, project, reader)) for scopes in live_scopes}
            if owner not in known or allowed & {scope, "sessions"}:
                continue
            db.execute("DELETE FROM withdrawals WHERE share = ?", (id,))
            if "knowledge" in allowed:  # under a new id, so that readers drop their wider copy
                narrow = f"UPDATE {table} SET id = ?, scope = 'knowledge' WHERE id = ?"
                db.execute(narrow, (new_id(), id))
            else:
                db.execute(f"DELETE FROM {table} WHERE id = ?", (id,))
    db.execute(
        """DELETE FROM offers WHERE scope = 'knowledge' AND EXISTS (
            SELECT 1 FROM shares JOIN users ON users.id = reader_id WHERE name = offers.reader
            AND shares.owner_id = offers.owner_id AND shares.project = offers.project)"""
    )
    db.executemany("UPDATE offers SET declined = 1 WHERE id = ?", live.declined)
    db.executemany(
        "INSERT INTO refused_owners (reader_id, owner) SELECT id, ? FROM users WHERE name = ?"
        " ON CONFLICT DO NOTHING",
        [(owner, reader) for owner, reader in live.refusals if reader in known],
    )
