-- Times are epoch milliseconds. `pk` is local to this database; `id` is the same everywhere.

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('machine', '"' || lower(hex(randomblob(8))) || '"');

CREATE TABLE projects (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    local_only INTEGER NOT NULL,
    isolated INTEGER NOT NULL,
    revision INTEGER NOT NULL
);

CREATE TABLE aliases (alias TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX aliases_by_project ON aliases (project);

CREATE TABLE sessions (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    project TEXT NOT NULL,
    cwd TEXT NOT NULL,
    title TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    branch TEXT,
    "commit" TEXT,
    parent TEXT,
    relation TEXT,
    forked_at INTEGER,
    tags TEXT NOT NULL,
    revision INTEGER NOT NULL,
    origin TEXT -- shared by sessions that begin with the same record: forks made by copying
);
CREATE INDEX sessions_by_own_id ON sessions (session_id);
CREATE INDEX sessions_by_project ON sessions (project, updated_at);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_origin ON sessions (origin) WHERE origin IS NOT NULL;

CREATE TABLE messages (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL, -- counts from 0 in order of arrival
    source INTEGER,
    id BLOB NOT NULL,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    parser INTEGER NOT NULL,
    redactor INTEGER NOT NULL,
    position INTEGER NOT NULL,
    tool TEXT,
    files TEXT,
    edits INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    retracted INTEGER NOT NULL,
    body BLOB NOT NULL, -- UTF-8, or a Zstandard frame of it
    UNIQUE (session, id),
    UNIQUE (session, number)
);

-- Derived from the messages' `files`.
CREATE TABLE touched (
    session INTEGER NOT NULL,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

-- A block is a run of message numbers. It gets a new `sequence` whenever one of them changes,
-- so whatever is derived from messages catches up by remembering one number.
CREATE TABLE blocks (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    UNIQUE (session, number)
);

-- A cache. It quotes messages, so it must not outlive a change to them.
CREATE TABLE digests (session INTEGER PRIMARY KEY, version INTEGER NOT NULL, body TEXT NOT NULL);
CREATE TRIGGER digest_outdated AFTER INSERT ON blocks
BEGIN DELETE FROM digests WHERE session = new.session; END;
CREATE TRIGGER digest_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM digests WHERE session = old.pk; END;

CREATE TABLE tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);

CREATE TABLE scrubs (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    length INTEGER NOT NULL,
    ends TEXT NOT NULL,
    digest TEXT NOT NULL
);

-- References, not copies: a change is read from its table when it is sent. Changing a row again
-- gives it a new `sequence`, so the acknowledgement of an earlier form does not remove it.
CREATE TABLE outbox (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    ref INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    session INTEGER,
    state TEXT NOT NULL DEFAULT 'pending', -- or 'parked' (refused), or 'held' (excluded)
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    UNIQUE (kind, ref)
);
CREATE INDEX outbox_in_order ON outbox (state, rank, attempts, sequence);
CREATE INDEX outbox_by_session ON outbox (session);

-- How far each transcript has been read.
CREATE TABLE sources (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL, -- nanoseconds
    parser INTEGER NOT NULL,
    withheld INTEGER NOT NULL,
    problem TEXT,
    progress TEXT NOT NULL
);

CREATE TABLE roots (
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (agent, path)
) WITHOUT ROWID;

-- Transcripts that were there before their root was first watched, and how long they were.
CREATE TABLE history (name BLOB PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;

-- Times during which capture was paused or restricted, and what transcripts gained in them.
CREATE TABLE periods (
    pk INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    policy TEXT NOT NULL
);
CREATE TABLE gaps (
    name BLOB NOT NULL,
    period INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER,
    PRIMARY KEY (name, period)
) WITHOUT ROWID;

CREATE TABLE windows (
    pk INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    pid INTEGER NOT NULL,
    opened_at INTEGER NOT NULL, -- when the process started
    closed_at INTEGER
);
