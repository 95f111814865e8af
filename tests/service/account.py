"""One user of a running service, and ready-made changes."""

from contextlib import closing, nullcontext
from pathlib import Path

import msgspec
import pytest

from recalletta.model import Message, Project, Session, stable_id
from recalletta.store.sqlite import decompress_text
from recalletta_service.http import api_keys
from recalletta_service.storage import open_database, schema
from recalletta_service.storage.postgres import lexemes

# A test runs on both engines, unless the other would add nothing but time.
on_sqlite = pytest.mark.parametrize("engine", ["sqlite"])
on_postgres = pytest.mark.parametrize("engine", ["postgres"])

METRICS_TOKEN = "a-token-for-prometheus"


def project(name="shop", /, **fields):
    return Project(**{"id": stable_id(name), "name": name} | fields)


def session(name="one", **fields):
    usual = {"agent": "codex", "session_id": name, "project": stable_id("shop")}
    return Session(id=stable_id(name), **usual | fields)


def subagent(name, parent, **fields):
    return session(name, parent=stable_id(parent), relation="subagent", **fields)


def message(text, of="one", number=0, **fields):
    usual = {"type": "prompt", "at": 1000, "ordinal": number, "revision": (1, 1, 1)}
    return Message(
        id=stable_id(of, str(number)), session=stable_id(of), text=text, **usual | fields
    )


def database_of(service):
    """Open a service's database for a `with` block, or lend the pool that the fixture keeps."""
    if pool := getattr(service, "pool", None):
        return nullcontext(pool)
    return closing(open_database(str(service.database)))


def rows(service, statement, *values):
    with database_of(service) as database, database.transaction() as db:
        found = db.execute(statement, values)
        return found.fetchall() if found.description else []


def places_holding(service, word):
    """Where a lower-case word is: in the rows' `text`, the index's `terms`, or a SQLite file."""
    on_sqlite = isinstance(service.database, Path)
    files = [service.log, *(service.database.parent.iterdir() if on_sqlite else ())]
    found = {path.name for path in files if word.encode() in path.read_bytes()}
    with database_of(service) as database, database.snapshot() as db:
        for table in schema.list_tables():
            for row in db.execute(
                f"SELECT {'term' if table.name == 'postings' else '*'} FROM {table.name}"
            ):
                if any(
                    word in (decompress_text(v) if isinstance(v, bytes) else str(v)) for v in row
                ):
                    found.add("text")
        for index in schema.list_search_indexes():
            if (_in_fts5 if on_sqlite else _in_gin)(db, index.name, word):
                found.add("terms")
    return found


def _in_fts5(db, index, word):
    db.execute(f"CREATE VIRTUAL TABLE temp.{index}_terms USING fts5vocab (main, {index}, row)")
    return any(word in term for (term,) in db.execute(f"SELECT term FROM {index}_terms"))


def _in_gin(db, index, word):
    [terms] = lexemes.hash_terms([word])
    vectors = db.execute(f"SELECT terms FROM {index}")
    return any(all(term in vector for term in terms) for (vector,) in vectors)


class Account:
    def __init__(self, service, name):
        with database_of(service) as database:
            self.key = api_keys.create(database, name)[1]
        self.service, self.name, self.http = service, name, service.client(self.key)

    def post(self, *changes):
        body = msgspec.json.encode({"changes": changes})
        return self.http.post("/v1/changes", content=body).raise_for_status().json()["results"]

    def send(self, *changes):
        assert [result["status"] for result in self.post(*changes)] == ["ok"] * len(changes)

    def read(self, name="one", **query):
        return self.http.get(f"/v1/sessions/{name}", params=query).raise_for_status().json()

    def texts(self, name="one"):
        return [message["text"] for message in self.read(name)["messages"]]

    def listed(self, **query):
        answer = self.http.get("/v1/sessions", params=query).raise_for_status().json()
        return [session["session_id"] for session in answer["sessions"]]

    def hits(self, query, **filters):
        response = self.http.post("/v1/sessions/search", json={"query": query, **filters})
        return response.raise_for_status().json()["hits"]

    def found(self, query, **filters):
        return [hit["session_id"] for hit in self.hits(query, **filters)]

    def feed(self):
        return rows(
            self.service,
            "SELECT audience, kind, feed.id, feed.sequence FROM feed"
            " JOIN users ON users.id = user_id WHERE name = ? ORDER BY feed.sequence",
            self.name,
        )
