-- What teammates let the user read.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    project TEXT NOT NULL, -- the one here that holds its data
    remotes TEXT NOT NULL -- JSON
) WITHOUT ROWID;

-- All three are NULL for the user's own. `spare` is an id that nothing else can have: a teammate's
-- session goes by it whenever the id that it came with is needed for anything else.
ALTER TABLE sessions ADD COLUMN share TEXT;
ALTER TABLE sessions ADD COLUMN owner TEXT;
ALTER TABLE sessions ADD COLUMN spare TEXT;
CREATE UNIQUE INDEX sessions_by_spare ON sessions (spare) WHERE spare IS NOT NULL;

ALTER TABLE entries ADD COLUMN share TEXT;
ALTER TABLE entries ADD COLUMN owner TEXT;

-- Teammates' rules. They are kept apart, so that nothing that works on rules can give them effect.
CREATE TABLE offers (
    pk INTEGER PRIMARY KEY,
    origin TEXT NOT NULL UNIQUE, -- stands for the owner's rule, however it is worded
    id TEXT NOT NULL, -- that this wording has as the user's own rule, once confirmed or rejected
    share TEXT NOT NULL,
    text TEXT NOT NULL,
    at INTEGER NOT NULL
);
