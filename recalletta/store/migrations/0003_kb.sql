-- The knowledge base. Every version of an entry is kept, until the entry is erased.
CREATE TABLE entries (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT, -- NULL for all projects
    path TEXT NOT NULL,
    folded TEXT NOT NULL, -- the path without case
    head TEXT NOT NULL, -- the current version
    revision INTEGER NOT NULL,
    terms TEXT -- a cache of what search matches; NULL when it is out of date
);
CREATE UNIQUE INDEX entries_by_path ON entries (ifnull(project, ''), folded);
CREATE INDEX entries_by_revision ON entries (revision, project, id); -- spares a start the rows

-- Two versions with one parent were written without knowledge of each other.
CREATE TABLE versions (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    entry TEXT NOT NULL,
    parent TEXT,
    number INTEGER NOT NULL, -- counts from 1 in order of arrival here
    author TEXT NOT NULL, -- 'user' or 'agent'
    at INTEGER NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (entry, number)
);

CREATE TABLE entry_tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);

-- `id` is an entry's or a session's. Unpinning keeps the row, to outrank the pin elsewhere.
CREATE TABLE pins (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    pinned INTEGER NOT NULL,
    revision INTEGER NOT NULL
);

CREATE TRIGGER entry_erased AFTER DELETE ON entries
BEGIN DELETE FROM versions WHERE entry = old.id; DELETE FROM pins WHERE id = old.id; END;
CREATE TRIGGER pin_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM pins WHERE id = old.id; END;
