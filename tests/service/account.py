"""One user of a running service, and ready-made changes."""

import sqlite3
from contextlib import closing

import msgspec

from recalletta.model import Message, Project, Session, stable_id
from recalletta.store.sqlite import unpack
from recalletta_service import keys
from recalletta_service.storage import open_database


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


def rows(service, statement, *values):
    with closing(sqlite3.connect(service.database)) as db:
        return db.execute(statement, values).fetchall()


def places_holding(service, word):
    """Which of the files, the decompressed text and the index's terms hold a lower-case word."""
    files = service.database.parent.iterdir()
    found = {path.name for path in files if word.encode() in path.read_bytes()}
    with closing(sqlite3.connect(service.database)) as db:
        if any(word in unpack(text) for (text,) in db.execute("SELECT text FROM messages")):
            found.add("text")
        db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, message_index, row)")
        if any(word in term for (term,) in db.execute("SELECT term FROM terms")):
            found.add("terms")
    return found


class Account:
    def __init__(self, service, name):
        with closing(open_database(str(service.database))) as database:
            self.key = keys.create(database, name)[1]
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
