"""Salvage of a damaged store's readable rows, and of the backup of choices, into a new store."""

import io
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from recalletta.model import Project
from recalletta.store import (
    erasure,
    kb_versions,
    projects,
    redaction,
    sessions,
    sqlite,
    transcript_offsets,
)
from recalletta.store.database import MACHINE_ID, Store, placeholders
from recalletta.store.recovery import choices_backup
from recalletta.store.recovery.sqlite_pages import PageReader, Row

# Tables that are not salvaged: they are derived, of no use afterwards, or sent again by the service.
_SKIPPED_TABLES = {"outbox", "blocks", "touched", "digests", "windows", "injections"}
_SKIPPED_TABLES |= {"set_aside", "declined", "offers", "setbacks", "setback_scan", "dropped_text"}
_SKIPPED_TABLES |= {"rule_keys"}
_ADDED_COLUMNS = {"messages": 4, "sessions": 2, "rules": 1}  # how many, since 0.1.0
_TYPES = {"INTEGER": int, "TEXT": str, "BLOB": bytes}
# A privacy choice that the backup missed by a moment still holds.
_KEEP_STRICTER = {
    "projects": "ON CONFLICT (id) DO UPDATE SET local_only = max(local_only, excluded.local_only)",
    "periods": "ON CONFLICT (pk) DO UPDATE SET ended_at = ifnull(ended_at, excluded.ended_at)",
}
_REPAIR_STATEMENTS = (
    f"""DELETE FROM meta
        WHERE NOT ({choices_backup.LASTING_META_KEYS} OR key GLOB 'captured:*') OR NOT json_valid(value)""",
    "DELETE FROM shares WHERE project NOT IN (SELECT id FROM projects) OR NOT json_valid(remotes)",
    "DELETE FROM choices WHERE NOT json_valid(body)",
    "DELETE FROM pins WHERE id IN (SELECT id FROM sessions WHERE owner IS NOT NULL)",
    "DELETE FROM sessions WHERE owner IS NOT NULL OR NOT json_valid(tags)",
    "UPDATE sessions SET usage = '[]' WHERE NOT json_valid(usage)",
    "DELETE FROM responses WHERE session NOT IN (SELECT pk FROM sessions)",
    """DELETE FROM messages WHERE session NOT IN (SELECT pk FROM sessions)
        OR NOT json_valid(ifnull(files, '[]'))""",
    "DELETE FROM rules WHERE id IN (SELECT id FROM rule_tombstones)",
    """DELETE FROM entries WHERE owner IS NOT NULL OR id IN (SELECT id FROM entry_tombstones)
        OR id NOT IN (SELECT entry FROM versions)""",
    "DELETE FROM versions WHERE entry NOT IN (SELECT id FROM entries)",
    """DELETE FROM proposals
        WHERE target NOT IN (SELECT id FROM entries UNION ALL SELECT id FROM sessions)""",
    "DELETE FROM rule_evidence WHERE rule NOT IN (SELECT id FROM rules)",
    "REPLACE INTO tombstones SELECT * FROM tombstones",  # for its triggers
    "UPDATE messages SET source = NULL WHERE source NOT IN (SELECT pk FROM sources)",
)


class SalvageResult(NamedTuple):
    """How complete a salvage was."""

    partial: set[str]  # the tables of which some rows may be lost
    has_choices: bool  # the choices came from their backup, or whole from the damaged store


class _Table:
    """A table of the new store, which checks salvaged rows against its columns and inserts them."""

    def __init__(self, store: Store, name: str) -> None:
        """Read the table's columns, their types, and which of them is the rowid, from the store's
        schema.
        """
        self._store = store
        self.name = name
        columns = store.rows(f"PRAGMA table_info({name})")
        self._columns = [(c[1], _TYPES.get(c[2], object), bool(c[3])) for c in columns]
        self._names = [name for name, _, _ in self._columns]
        self.has_rowid = "WITHOUT ROWID" not in store.value(
            "SELECT sql FROM sqlite_master WHERE name = ?", name
        )
        keys = [c for c in columns if c[5]]
        is_alias = self.has_rowid and len(keys) == 1 and keys[0][2] == "INTEGER"
        self._rowid_column: int | None = keys[0][0] if is_alias else None
        self.width = len(columns)
        # A row that 0.1.0 wrote stays as short as it was until it is updated.
        self.row_widths = self.width, self.width - _ADDED_COLUMNS.get(name, 0)

    def matches_columns(self, values: list[Any]) -> bool:
        """Return whether a row's values have this table's column types. A row from an older format
        may lack the last columns.
        """
        return len(values) <= self.width and all(
            (value is None if place == self._rowid_column else isinstance(value, kind))
            or (value is None and not is_required)
            for place, (value, (_, kind, is_required)) in enumerate(
                zip(values, self._columns, strict=False)
            )
        )

    def salvage_row(self, row: Row | None) -> bool:
        """Insert a salvaged row, unless its table is one that is not salvaged.

        Return False if the row is None, does not fit the columns or has unreadable text, and
        otherwise True.
        """
        if not row:
            return False
        rowid, values = row
        if not self.matches_columns(values):
            return False
        if self._rowid_column is not None:
            values[self._rowid_column] = rowid
        try:
            if self.name == "messages":
                sqlite.decompress_text(values[self._names.index("body")])
        except (sqlite3.DatabaseError, AttributeError, IndexError):
            return False
        if self.name not in _SKIPPED_TABLES:
            self.insert(self._names[: len(values)], [values])
        return True

    def insert(self, columns: list[str], rows: list[Any], conflict: str = "IGNORE") -> None:
        """Insert rows into the table. `conflict` is SQLite's action for a row that exists already.

        By default the stored row stays, except that it takes on a project's `local_only` flag or a
        pause's missing end time.
        """
        names = ", ".join(f'"{column}"' for column in columns)
        self._store.db.executemany(
            f"""INSERT OR {conflict} INTO {self.name} ({names}) VALUES ({placeholders(columns)})
            {_KEEP_STRICTER.get(self.name, "")}""",
            rows,
        )


def salvage_into(
    store: Store, damaged: Path, backup: choices_backup.Backup | None
) -> SalvageResult:
    """Fill a new store from the backup of privacy choices and the readable rows of a damaged file,
    and make them consistent.

    The damaged file is not changed. Return which tables may have lost rows, and whether the choices
    were recovered.
    """
    names = store.column("SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = {name: _Table(store, name) for name in names if not name.startswith("sqlite_")}
    wal = damaged.with_name(f"{damaged.name}-wal")
    with store.transaction(), damaged.open("rb") if damaged.exists() else io.BytesIO() as file:
        store.run("DELETE FROM meta")
        for name, (columns, rows) in (backup or {}).items():
            if name in tables and name != "sources":
                tables[name].insert(columns, rows)
        whole = _salvage_tables(PageReader(file, wal.read_bytes() if wal.exists() else b""), tables)
        if backup:  # last, since the damaged store's own rows have the checkpoints
            tables["sources"].insert(*backup["sources"])
        _repair(store)
    return SalvageResult(
        tables.keys() - whole - _SKIPPED_TABLES, bool(backup) or whole >= choices_backup.TABLES
    )


def _salvage_tables(pages: PageReader, tables: dict[str, _Table]) -> set[str]:
    """Salvage each table from its root page, then unreachable rows by their shape. Return the
    tables that lost no row.
    """
    whole = set()
    schema = [*pages.table_rows(1)]
    if None in schema:
        schema += (row for row in pages.fresh_copy().orphan_rows() if row[1][0] == "table")
    for row in schema:
        match row:
            case _, ["table", str(name), _, int(root), str()] if name in tables:
                if {*map(tables[name].salvage_row, pages.table_rows(root))} <= {True}:
                    whole.add(name)
    lacking = [table for name, table in tables.items() if name not in whole and table.has_rowid]
    for row in pages.orphan_rows() if lacking else ():
        fitting = [t for t in lacking if len(row[1]) in t.row_widths and t.matches_columns(row[1])]
        if len(fitting) == 1:
            fitting[0].salvage_row(row)
    return whole


def _repair(store: Store) -> None:
    """Make the salvaged rows consistent: delete invalid, orphaned, erased and teammates' rows, and
    renumber entries' versions.

    Also restore the machine's id, recreate lost projects as local-only, reset the erasure counters,
    and have all transcripts read and all text redacted again.
    """
    for statement in _REPAIR_STATEMENTS:
        store.run(statement)
    transcript_offsets.rewind_all(store)
    store.machine = MACHINE_ID.get(store) or store.machine
    MACHINE_ID.set(store, store.machine)
    for session in sessions.select(store, "TRUE"):
        if sessions.is_forgotten(store, session):
            erasure.delete_session_rows(store, sessions.primary_key(store, session.id) or 0)
    for entry in store.column("SELECT id FROM entries"):
        kb_versions.renumber(store, entry)
    named = " UNION ".join(
        f"SELECT project FROM {table} WHERE project IS NOT NULL"
        for table in ("sessions", "rules", "entries", "aliases")
    )
    for project in store.column(f"{named} EXCEPT SELECT id FROM projects"):
        projects.upsert(store, Project(id=project, name="unknown", local_only=True))
    projects.assign_unique_names(store)
    # A string may have been forgotten after these pages were written.
    redaction.PASS_CURSOR.set(store, 0)
    erasure.reset_counts(store)
