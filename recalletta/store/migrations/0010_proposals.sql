-- Agents' changes to pinned text, which wait for the user. They stay on this machine.
CREATE TABLE proposals (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    target TEXT NOT NULL, -- an entry's or a session's id
    action TEXT NOT NULL, -- write, move, erase, pin or unpin
    seen INTEGER NOT NULL, -- how many versions the entry had
    at INTEGER NOT NULL,
    text TEXT NOT NULL -- the new text or path, or ''
);

CREATE TRIGGER proposals_of_erased_entry AFTER DELETE ON entries
BEGIN DELETE FROM proposals WHERE target = old.id; END;
CREATE TRIGGER proposals_of_forgotten_session AFTER DELETE ON sessions
BEGIN DELETE FROM proposals WHERE target = old.id; END;
