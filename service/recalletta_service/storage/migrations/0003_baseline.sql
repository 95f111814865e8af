-- Format 3, which recalletta 0.1.0 released: the oldest format that the service reads. Formats 1
-- and 2 were never released. Later files in this folder change some of these tables.
--
-- The statements must not change, though the comments may. They run on both engines: schema.py
-- describes the dialect. Times are milliseconds since 1970, and a flag is 0 or 1.


-- The service and its accounts ----------------------------------------------------------------

-- One row. The three counters let a restart finish an erasure that a crash interrupted.
CREATE TABLE service (
    epoch TEXT NOT NULL, -- random. A restore changes it, which tells clients to upload again
    erasures BIGINT NOT NULL DEFAULT 0, -- how many transactions have erased text
    vacuumed BIGINT NOT NULL DEFAULT 0, -- how many of those left nothing in the database's pages
    purged BIGINT NOT NULL DEFAULT 0 -- how many left nothing in SQLite's write-ahead log either
);

CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    sequence BIGINT NOT NULL DEFAULT 0 -- the last sequence number that the user's feed gave out
);

-- API keys. The secret itself is never stored.
CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    user_id BIGINT NOT NULL,
    digest TEXT NOT NULL UNIQUE, -- the secret's SHA-256
    last_four TEXT NOT NULL, -- the secret's last characters, by which a person knows it
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);


-- Uploaded changes ----------------------------------------------------------------------------
--
-- Changes arrive in any order, so no table has a foreign key. A `body` is the change as JSON, and
-- the columns beside it repeat what queries need.

-- Every kind of change but sessions and messages: projects, rules, entries, versions, pins, mail,
-- privacy choices, tombstones, erasures, scrubs, and the kinds that only a newer client knows.
CREATE TABLE entities (
    user_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    parent TEXT, -- a rule's or an entry's project, or a version's entry
    PRIMARY KEY (user_id, kind, id)
);
CREATE INDEX entities_by_parent ON entities (user_id, parent, kind) WHERE parent IS NOT NULL;

CREATE TABLE sessions (
    user_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    session_id TEXT NOT NULL, -- the agent's own id for it
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    subagent_of TEXT, -- NULL for a top-level session, and '' if a subagent's parent is not named
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    fork_of TEXT, -- the parent of a session that is not a subagent
    PRIMARY KEY (user_id, id)
);
CREATE INDEX sessions_by_parent ON sessions (user_id, subagent_of, started_at);
CREATE INDEX sessions_by_fork ON sessions (user_id, fork_of) WHERE fork_of IS NOT NULL;
CREATE INDEX sessions_by_project ON sessions (user_id, project, started_at);

CREATE TABLE messages (
    number INTEGER PRIMARY KEY, -- its number in the search index
    user_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    session TEXT NOT NULL,
    ordinal BIGINT NOT NULL, -- its place in the session
    at BIGINT NOT NULL,
    conversation BIGINT NOT NULL, -- 0 for a tool call or result, which counts less in a search
    retracted BIGINT NOT NULL,
    body TEXT NOT NULL, -- without the text
    text BYTEA NOT NULL, -- compressed
    UNIQUE (user_id, id)
);
CREATE INDEX messages_by_session ON messages (user_id, session, ordinal);
CREATE SEARCH INDEX message_index ON messages (user_id, text);


-- The feed ------------------------------------------------------------------------------------

-- One row for each stored change, moved to the end whenever that changes. It holds no text.
CREATE TABLE feed (
    user_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    lane BIGINT NOT NULL, -- 1 for sessions and messages, which are sent after all else (0)
    sequence BIGINT NOT NULL, -- its place in the user's feed
    audience TEXT NOT NULL, -- the project whose teammates may see it, or ''
    origin TEXT NOT NULL, -- the client process that already has it exactly as stored, or ''
    PRIMARY KEY (user_id, kind, id)
) WITHOUT ROWID;
CREATE INDEX feed_by_sequence ON feed (user_id, lane, sequence, origin);
CREATE INDEX feed_by_audience ON feed (user_id, audience, lane, sequence);

-- One row for each write that moved a user's feed. A client keeps its latest mark, `number.token`.
-- A restored database gives out the same numbers again, but never with the same random tokens, so
-- an unknown mark reveals the restore.
CREATE TABLE marks (
    user_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    token TEXT NOT NULL,
    sequence BIGINT NOT NULL, -- the last that the write gave out
    PRIMARY KEY (user_id, number)
) WITHOUT ROWID;


-- Sharing -------------------------------------------------------------------------------------

-- A reader's access to one project of an owner.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    owner_id BIGINT NOT NULL,
    reader_id BIGINT NOT NULL,
    project TEXT NOT NULL,
    scope TEXT NOT NULL, -- 'knowledge' for rules and entries, or 'sessions' for sessions too
    sequence BIGINT NOT NULL, -- the owner's, at the last write that concerned this share
    mark TEXT NOT NULL, -- likewise
    salt BIGINT NOT NULL, -- random, so a sum over a reader's shares changes if one is replaced
    UNIQUE (owner_id, project, reader_id)
);
CREATE INDEX shares_by_reader ON shares (reader_id);

-- The sessions, rules and entries that a share once covered, and that its reader must now drop.
-- No row names anything that the share never covered.
CREATE TABLE withdrawals (
    share TEXT NOT NULL,
    id TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (share, id)
) WITHOUT ROWID;
CREATE INDEX withdrawals_by_sequence ON withdrawals (share, sequence);

-- Owners from whom a reader accepts no new share. Format 4 replaces it with `refused_owners`.
CREATE TABLE refusals (
    reader_id BIGINT NOT NULL,
    owner_id BIGINT NOT NULL,
    PRIMARY KEY (reader_id, owner_id)
) WITHOUT ROWID;


-- The memory API ------------------------------------------------------------------------------
--
-- What assistants save. The tables after `containers` belong to a user through their container.

CREATE TABLE containers (
    id INTEGER PRIMARY KEY,
    user_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    project TEXT, -- the project that it is linked to
    active_at BIGINT, -- the last save or deletion
    UNIQUE (user_id, name)
);

-- The texts that were saved. The rows with the status 'queued' are the extraction queue.
CREATE TABLE documents (
    id TEXT PRIMARY KEY,
    container BIGINT NOT NULL,
    source TEXT, -- a digest of the sender's id for it, by which a repeat is recognized
    source_id TEXT, -- that id, redacted
    title TEXT,
    status TEXT NOT NULL, -- 'queued', 'done' or 'failed'
    is_explicit INTEGER NOT NULL, -- saved with `add_memory`, so a short text always gives a fact
    saved_at BIGINT NOT NULL,
    stated_at BIGINT NOT NULL, -- when it was written, which decides which of two facts is newer
    facts BIGINT NOT NULL DEFAULT 0, -- how many were found in it, new or not
    attempts BIGINT NOT NULL DEFAULT 0, -- how many times a worker has leased it
    lease TEXT, -- the token of the worker that has it to itself until `leased_until`
    leased_until BIGINT NOT NULL DEFAULT 0,
    content BYTEA NOT NULL, -- compressed
    UNIQUE (container, source)
);
CREATE INDEX documents_queued ON documents (saved_at) WHERE status = 'queued';

-- A document's text in pieces that a search can return.
CREATE TABLE chunks (
    container BIGINT NOT NULL,
    number BIGINT NOT NULL, -- its bit in `postings`
    document TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (container, number)
);
CREATE INDEX chunks_by_document ON chunks (document);

-- The facts that were extracted from documents. memory/dedupe_and_supersede.py computes `claim` and `topic`.
CREATE TABLE memories (
    container BIGINT NOT NULL,
    number BIGINT NOT NULL, -- its bit in `postings`
    id TEXT NOT NULL UNIQUE,
    document TEXT NOT NULL,
    fact TEXT NOT NULL, -- '' once it is deleted
    kind TEXT NOT NULL, -- 'static' if it lasts, or 'dynamic' if it is about these days
    state TEXT NOT NULL, -- 'current', 'superseded' or 'deleted'
    claim TEXT NOT NULL, -- a digest, the same for a fact, its rewordings and its denial
    denies INTEGER NOT NULL, -- whether the fact is the denial of its claim
    topic TEXT, -- a digest, the same for facts of which only the latest can be true
    is_risky INTEGER NOT NULL, -- it could do harm if an agent obeyed it, so it is not published
    created_at BIGINT NOT NULL,
    stated_at BIGINT NOT NULL, -- when it was last stated, or else deleted
    entry TEXT, -- the entry through which coding agents have it, or had it
    PRIMARY KEY (container, number)
);
CREATE INDEX memories_by_recency ON memories (container, state, kind, stated_at, number);
CREATE INDEX memories_by_claim ON memories (claim, container);
CREATE INDEX memories_by_topic ON memories (topic, container) WHERE topic IS NOT NULL;
CREATE INDEX memories_by_entry ON memories (entry, container) WHERE entry IS NOT NULL;

-- Bitmaps of the memories or chunks that contain a term: see postings.py.
CREATE TABLE postings (
    term TEXT NOT NULL,
    shelf BIGINT NOT NULL, -- 2n for the current memories of container n, and 2n + 1 for its chunks
    block BIGINT NOT NULL, -- which 8,192 numbers the bitmap covers
    bits BYTEA NOT NULL,
    PRIMARY KEY (term, shelf, block)
);
