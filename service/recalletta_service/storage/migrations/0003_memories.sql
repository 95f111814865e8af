-- What assistants save. Every table below `containers` reaches its user through the container.
CREATE TABLE containers (
    id INTEGER PRIMARY KEY,
    user_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    project TEXT, -- the one that it is linked to
    active_at BIGINT,
    UNIQUE (user_id, name)
);

-- `source` is a digest of the sender's id for it, which may have been redacted in `source_id`.
-- While it is queued, the process that wrote `lease` has it to itself until `leased_until`.
CREATE TABLE documents (
    id TEXT PRIMARY KEY,
    container BIGINT NOT NULL,
    source TEXT,
    source_id TEXT,
    title TEXT,
    status TEXT NOT NULL,
    is_explicit INTEGER NOT NULL,
    saved_at BIGINT NOT NULL,
    stated_at BIGINT NOT NULL,
    facts BIGINT NOT NULL DEFAULT 0, -- how many were found in it, new or not
    attempts BIGINT NOT NULL DEFAULT 0,
    lease TEXT,
    leased_until BIGINT NOT NULL DEFAULT 0,
    content BYTEA NOT NULL, -- compressed
    UNIQUE (container, source)
);
CREATE INDEX documents_queued ON documents (saved_at) WHERE status = 'queued';

CREATE TABLE chunks (
    container BIGINT NOT NULL,
    number BIGINT NOT NULL,
    document TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (container, number)
);
CREATE INDEX chunks_by_document ON chunks (document);

-- `state` is current, superseded or deleted; a deleted one has no `fact`. `claim` and `topic` are
-- digests. `entry` is the entry through which coding agents have it, or had it.
CREATE TABLE memories (
    container BIGINT NOT NULL,
    number BIGINT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    document TEXT NOT NULL,
    fact TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    claim TEXT NOT NULL,
    denies INTEGER NOT NULL,
    topic TEXT,
    is_risky INTEGER NOT NULL,
    created_at BIGINT NOT NULL,
    stated_at BIGINT NOT NULL, -- when it was last said, or else deleted
    entry TEXT,
    PRIMARY KEY (container, number)
);
CREATE INDEX memories_by_recency ON memories (container, state, kind, stated_at, number);
CREATE INDEX memories_by_claim ON memories (claim, container);
CREATE INDEX memories_by_topic ON memories (topic, container) WHERE topic IS NOT NULL;
CREATE INDEX memories_by_entry ON memories (entry, container) WHERE entry IS NOT NULL;

-- Which of a container's current memories (shelf 2n) or chunks (2n + 1) hold a term: see postings.py.
CREATE TABLE postings (
    term TEXT NOT NULL,
    shelf BIGINT NOT NULL,
    block BIGINT NOT NULL,
    bits BYTEA NOT NULL,
    PRIMARY KEY (term, shelf, block)
);
