-- One row. `erasures` counts the transactions that erased text; `vacuumed` and `purged` count those
-- whose remains are gone from the database's pages, and from the write-ahead log too.
CREATE TABLE service (
    epoch TEXT NOT NULL,
    erasures BIGINT NOT NULL DEFAULT 0,
    vacuumed BIGINT NOT NULL DEFAULT 0,
    purged BIGINT NOT NULL DEFAULT 0
);

-- `sequence` is the last number that the user's feed gave out.
CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    sequence BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    user_id BIGINT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    last_four TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Changes arrive in any order, so nothing below has a foreign key. A `body` is the change as
-- JSON; the columns beside it repeat what queries need.

-- Projects, tombstones, scrubs and the kinds that this version does not know.
CREATE TABLE entities (
    user_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (user_id, kind, id)
);

CREATE TABLE sessions (
    user_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    subagent_of TEXT, -- NULL for a top-level session; '' when the parent is not named
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (user_id, id)
);
CREATE INDEX sessions_by_parent ON sessions (user_id, subagent_of, started_at);

-- The text is kept out of `body`, and compressed.
CREATE TABLE messages (
    number INTEGER PRIMARY KEY,
    user_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    session TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    at BIGINT NOT NULL,
    conversation BIGINT NOT NULL, -- 0 for tool traffic
    retracted BIGINT NOT NULL,
    body TEXT NOT NULL,
    text BYTEA NOT NULL,
    UNIQUE (user_id, id)
);
CREATE INDEX messages_by_session ON messages (user_id, session, ordinal);
CREATE SEARCH INDEX message_index ON messages (user_id, text);
