"""Comparing the store, the index and the service with what was written, and looking for secrets.

Each function yields what is wrong, in words.
"""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing, suppress

import tantivy
import zstandard

from recalletta.search.index_format import SCHEMA
from recalletta.store.sqlite import decompress_text
from tests.faults.workload import SECRET, marker

_FRAME = re.compile(re.escape(zstandard.FRAME_HEADER))
_LONGEST_FRAME = 2**16


def _differences(place, sessions, found):
    """`found` has the types and texts in order, by the agent's id for the session."""
    for session in sessions:
        expected, kept = session.messages, found.pop(session.transcript.id, [])
        if kept == expected:
            continue
        lost, extra = Counter(expected) - Counter(kept), Counter(kept) - Counter(expected)
        example = next(iter(lost + extra), "in another order")
        yield (
            f"{place}: {lost.total()} lost and {extra.total()} doubled or changed, of "
            f"{len(expected)} in {session.path.name} ({session.route}): {example!s:.200}"
        )
    yield from (f"{place}: session {name} was never written" for name in found)


def store(machine, sessions):
    found = defaultdict(list)
    for name, kind, body in machine.sql(
        """SELECT session_id, type, body FROM messages JOIN sessions ON sessions.pk = session
        WHERE NOT retracted ORDER BY ordinal, number"""
    ):
        found[name].append((kind, decompress_text(body)))
    yield from _differences("store", sessions, found)
    if (verdict := machine.sql("PRAGMA integrity_check")) != [("ok",)]:
        yield f"store: {verdict[0][0]}"


def index(machine, sessions):
    """Each message's own word must be in one live document, and that one of its session."""
    searcher = tantivy.Index.open(str(machine.data / "index")).searcher()
    keys = dict(machine.sql("SELECT session_id, pk FROM sessions"))
    for session in sessions:
        own = tantivy.Query.term_query(SCHEMA, "session", keys.get(session.transcript.id, 0))
        documents = {(at.segment_ord, at.doc) for _, at in searcher.search(own, 10_000).hits}
        wrong = Counter()
        for kind, text in session.messages:
            field = "tools" if kind in ("call", "output") else "said"
            word = tantivy.Query.term_query(SCHEMA, field, marker(text), "basic")
            hits = [(at.segment_ord, at.doc) for _, at in searcher.search(word, 2).hits]
            wrong["lost"] += documents.isdisjoint(hits)
            wrong["doubled"] += len(hits) > 1
        if wrong.total():
            yield f"index: {wrong['lost']} lost and {wrong['doubled']} doubled in {session.path.name}"


def service(rig, sessions):
    found = defaultdict(list)
    with closing(sqlite3.connect(rig.service.database, timeout=30)) as db:
        listed = db.execute("SELECT id, session_id FROM sessions").fetchall()
        facts = "SELECT id, project, started_at, updated_at FROM sessions"
        unlike = {*db.execute(facts)} ^ {*rig.machine.sql(facts)}
        [(rows,)] = db.execute("SELECT count(*) FROM messages WHERE NOT retracted")
    for key, name in listed:
        offset = 0
        while offset is not None:
            answer = rig.client.get(f"/v1/sessions/{key}", params={"offset": offset})
            page = answer.raise_for_status().json()
            found[name] += [(message["type"], message["text"]) for message in page["messages"]]
            offset = page["next_offset"]
    if unlike:
        yield f"service: sessions differ from the store's: {sorted(unlike)[:4]}"
    if strays := rows - sum(map(len, found.values())):
        yield f"service: {strays} messages belong to no session"
    yield from _differences("service", sessions, found)


def secrets_in_files(rig):
    """Every byte in the rig but those of the transcripts, and any compressed text among them."""
    for path in rig.folder.rglob("*"):
        if path.suffix == ".jsonl" and not path.is_relative_to(rig.machine.data):
            continue
        with suppress(FileNotFoundError):
            if path.is_file() and not path.is_symlink() and _has_secret(path.read_bytes()):
                yield f"secret: in {path}"


def _has_secret(data):
    decompressor = zstandard.ZstdDecompressor()
    for frame in _FRAME.finditer(data):
        with suppress(zstandard.ZstdError):  # it goes on in another page, or is no frame
            piece = data[frame.start() : frame.start() + _LONGEST_FRAME]
            if SECRET.search(decompressor.decompressobj().decompress(piece)):
                return True
    return bool(SECRET.search(data))


def secrets_in_tables(database):
    """Values that span pages, which a scan of the file cannot decompress; and full-text terms."""
    with closing(sqlite3.connect(database, timeout=30)) as db:
        tables = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        for name, sql in tables:
            if "USING fts5" in sql:
                db.execute(f"CREATE VIRTUAL TABLE temp.{name} USING fts5vocab (main, {name}, row)")
            values = (value for row in db.execute(f'SELECT * FROM "{name}"') for value in row)
            texts = (v if isinstance(v, bytes) else str(v).encode() for v in values)
            if any(map(_has_secret, texts)):
                yield f"secret: in the table {name} of {database.name}"


def secrets_in_terms(machine):
    """A term is stored in pieces, so a scan of the file cannot see it."""
    searcher = tantivy.Index.open(str(machine.data / "index")).searcher()
    for field in json.loads((machine.data / "index/meta.json").read_text())["schema"]:
        terms = searcher.terms_with_prefix(field["name"], "") if field["type"] == "text" else ()
        if any(SECRET.search(term.encode()) for term, _ in terms):
            yield f"secret: among the index's terms for {field['name']}"


def tracebacks(rig):
    if b"Traceback" in (printed := rig.output.read_bytes()):
        yield f"a program printed a traceback: {printed[printed.index(b'Traceback') :][:3000]}"


def everything(rig, sessions):
    yield from store(rig.machine, sessions)
    yield from index(rig.machine, sessions)
    yield from service(rig, sessions)
    yield from secrets_in_files(rig)
    yield from secrets_in_tables(rig.machine.data / "store.db")
    yield from secrets_in_tables(rig.service.database)
    yield from secrets_in_terms(rig.machine)
    yield from tracebacks(rig)
