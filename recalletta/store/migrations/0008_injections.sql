-- The latest contexts that hooks gave. It stays on this machine.
CREATE TABLE injections (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL, -- which may not have been stored yet
    agent TEXT NOT NULL,
    event TEXT NOT NULL,
    at INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    items TEXT NOT NULL, -- ids and reasons, and nobody's words
    text TEXT -- NULL once anything has been erased
);

-- A context quotes, and cuts short, all kinds of text. So whatever is erased, all of them go.
CREATE TRIGGER injections_erased AFTER INSERT ON meta
WHEN new.key IN ('erasures', 'other_erasures')
BEGIN UPDATE injections SET text = NULL WHERE text IS NOT NULL; END;

CREATE TRIGGER injections_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM injections WHERE session = old.id; END;
