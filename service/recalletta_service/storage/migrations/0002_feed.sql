-- `entities` also holds rules, entries, versions, pins, mail and erasures. `parent` is a rule's or
-- an entry's project, or a version's entry.
ALTER TABLE entities ADD COLUMN parent TEXT;
CREATE INDEX entities_by_parent ON entities (user_id, parent, kind) WHERE parent IS NOT NULL;

ALTER TABLE sessions ADD COLUMN fork_of TEXT;
CREATE INDEX sessions_by_fork ON sessions (user_id, fork_of) WHERE fork_of IS NOT NULL;
CREATE INDEX sessions_by_project ON sessions (user_id, project, started_at);

-- One row for each entity, moved to the end whenever the entity changes. It holds no text.
CREATE TABLE feed (
    user_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    lane BIGINT NOT NULL, -- 1 for sessions and messages, which wait for the rest
    sequence BIGINT NOT NULL,
    audience TEXT NOT NULL, -- the project whose readers may see it, or ''
    origin TEXT NOT NULL, -- the client process that has it just as it is stored, or ''
    PRIMARY KEY (user_id, kind, id)
) WITHOUT ROWID;
CREATE INDEX feed_by_sequence ON feed (user_id, lane, sequence, origin);
CREATE INDEX feed_by_audience ON feed (user_id, audience, lane, sequence);

-- One row for each write that moved a user's feed. A restored database gives out the same numbers
-- again, but never with the same random tokens.
CREATE TABLE marks (
    user_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    token TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (user_id, number)
) WITHOUT ROWID;

-- `sequence` and `mark` are the owner's at the last write that concerned the share. `salt` is
-- random, so that a sum over a reader's shares changes when one takes another's place.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    owner_id BIGINT NOT NULL,
    reader_id BIGINT NOT NULL,
    project TEXT NOT NULL,
    scope TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    mark TEXT NOT NULL,
    salt BIGINT NOT NULL,
    UNIQUE (owner_id, project, reader_id)
);
CREATE INDEX shares_by_reader ON shares (reader_id);

-- The sessions, rules and entries that a share covered once. It never names what it did not cover.
CREATE TABLE withdrawals (
    share TEXT NOT NULL,
    id TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (share, id)
) WITHOUT ROWID;
CREATE INDEX withdrawals_by_sequence ON withdrawals (share, sequence);

-- Owners from whom a reader takes no new share. Like a share, it is written under the owner's lock.
CREATE TABLE refusals (
    reader_id BIGINT NOT NULL,
    owner_id BIGINT NOT NULL,
    PRIMARY KEY (reader_id, owner_id)
) WITHOUT ROWID;
