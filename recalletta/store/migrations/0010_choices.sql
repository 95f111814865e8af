-- The privacy choices that follow the account: local-only projects and redaction patterns.
CREATE TABLE choices (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    body TEXT NOT NULL, -- the change, as JSON
    listed_as TEXT -- the hash of a pattern, while this machine's config.toml lists it
);

-- Choices may have been pulled before this table was there, and kept as an unknown kind.
DELETE FROM meta WHERE key = 'kept_by';
