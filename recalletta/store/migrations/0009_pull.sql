-- Whence each change but a message first came: an account's local id, or NULL for this machine.
CREATE TABLE provenance (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    account TEXT,
    PRIMARY KEY (id, kind)
) WITHOUT ROWID;

-- Pulled changes that could not be applied. Their text stays on the service.
CREATE TABLE set_aside (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    error TEXT NOT NULL,
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
