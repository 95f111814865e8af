-- Messages between sessions. Neither session need be stored yet, so both are named by id.
CREATE TABLE mail (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    machine TEXT NOT NULL, -- the sender's
    sender TEXT, -- NULL for a terminal, or an agent whose session is not known
    agent TEXT, -- the sender's; NULL for a terminal
    number INTEGER NOT NULL, -- rises with each message of a sender on its machine
    recipient TEXT NOT NULL,
    text TEXT NOT NULL,
    sent_at INTEGER NOT NULL,
    delivered_at INTEGER,
    -- The latest attempt to hand it over, which means nothing on another machine.
    lease TEXT,
    leased_until INTEGER NOT NULL DEFAULT 0,
    woke INTEGER NOT NULL DEFAULT 0 -- it began a turn
);
CREATE INDEX mail_by_recipient ON mail (recipient, delivered_at);
CREATE INDEX mail_by_sender ON mail (sender, number);
CREATE INDEX mail_waiting ON mail (lease) WHERE delivered_at IS NULL;

CREATE TRIGGER mail_forgotten AFTER INSERT ON tombstones
BEGIN DELETE FROM mail WHERE sender = new.id OR recipient = new.id; END;
