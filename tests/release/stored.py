"""What a release's data showed when it was made, and comparing that with what it shows now."""

import json
import re
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import zstandard

PROJECT = Path(__file__).parents[2]
FOLDER = Path(__file__).with_name("stored")
# These are worked out from what is stored, and a later release may work them out better.
_DERIVED = ("digest", "learnings", "commits", "risky", "static", "dynamic")


def migrations():
    """A hash of each migration's statements, by its path. Comments and layout may change."""
    files = sorted(PROJECT.glob("recalletta/**/*.sql")) + sorted(PROJECT.glob("service/**/*.sql"))
    return {
        file.relative_to(PROJECT).as_posix(): sha256(
            _bare_sql(file.read_text("utf-8")).encode()
        ).hexdigest()
        for file in files
    }


def schema(path):
    """An SQLite file's format, and the statement of each table, index and trigger by its name."""
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT name, ifnull(sql, '') FROM sqlite_master").fetchall()
        (version,) = db.execute("PRAGMA user_version").fetchone()
    return version, {name: _bare_sql(sql) for name, sql in rows}


def _bare_sql(text):
    """SQL without its comments, and with one space between any two tokens."""
    tokens = re.findall(r"'[^']*'|--.*|\w+|\S", text)
    return " ".join(token for token in tokens if not token.startswith("--"))


def printed(user):
    """What the commands that only read the store print, by their arguments."""
    calls = [
        ("history", "list", "-n", "100"),
        *(("project", "list"), ("list",), ("pin", "--list"), ("queue", "list"), ("inbox",)),
        *(("maintenance", name) for name in ("list", "changes")),
        *(
            ("config", "get", name)
            for name in ("start.budget", "redact.patterns", "capture.exclude")
        ),
    ]
    for session in user(*calls[0]):
        children = user("show", session["id"])["subagents"]
        calls += (("show", each["id"]) for each in (session, *children))
    for project in user("project", "list"):
        entries, chosen = user("kb", "list", "-r", project["name"]), ("-r", project["name"])
        if entries:
            calls.append(("kb", "list", *chosen))
        calls += (("kb", "history", entry["id"], *chosen) for entry in entries)
    return {" ".join(call): _lasting(user(*call)) for call in calls}


def answered(http, assistant, documents):
    """What the routes that only read answer, by their paths."""
    paths = ["/v1/sessions", "/v1/shares", "/v1/links", "/v1/containers"]
    paths.append(f"/v1/profile?container={assistant.container}")
    paths += (f"/v1/sessions/{each['id']}" for each in http.get(paths[0]).json()["sessions"])
    paths += (f"/v1/memories/{each['id']}" for each in assistant.memories(history=True))
    paths += (f"/v1/documents/{each}" for each in documents)
    return {path: _lasting(http.get(path).raise_for_status().json()) for path in paths}


def _lasting(value):
    if isinstance(value, dict):
        return {key: _lasting(item) for key, item in value.items() if key not in _DERIVED}
    return [*map(_lasting, value)] if isinstance(value, list) else value


def as_far_as(then, now):
    """`now` without the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], item) for key, item in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list):
        return [*map(as_far_as, then, now), *now[len(then) :]]
    return now


def facts(release):
    return json.loads((release / "facts.json").read_text("utf-8"))


def traces(folder, words):
    """Which of these words a folder holds, in any byte or in a database's compressed text."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    texts = [path.read_bytes() for path in files]
    texts += (text for path in files if path.suffix == ".db" for text in _decompressed(path))
    return [word for word in words if any(word.encode() in text for text in texts)]


def _decompressed(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        cells = [
            c for (name,) in tables for row in db.execute(f'SELECT * FROM "{name}"') for c in row
        ]
    for cell in cells:
        if isinstance(cell, bytes) and cell.startswith(zstandard.FRAME_HEADER):
            yield zstandard.decompress(cell)
