-- The store as one replica among several. `is_synced` and `is_pulled` say that the service has a row.

-- `called` and `wanted` are what travels. `name` and `path` differ while another row has them.
ALTER TABLE projects ADD called TEXT NOT NULL DEFAULT '';
ALTER TABLE projects ADD isolation_revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE projects ADD is_synced INTEGER NOT NULL DEFAULT 0;
UPDATE projects SET called = name;

ALTER TABLE entries ADD wanted TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD placed INTEGER NOT NULL DEFAULT 1; -- the revision of project and path
ALTER TABLE entries ADD concurrent TEXT NOT NULL DEFAULT ''; -- version numbers, between spaces
UPDATE entries SET wanted = path;

-- `number` now follows from the parents alone, so it is the same on every machine.
ALTER TABLE versions ADD parents TEXT NOT NULL DEFAULT ''; -- ids, between spaces
UPDATE versions SET parents = ifnull(parent, '');
ALTER TABLE versions DROP parent;

ALTER TABLE rules ADD author TEXT;
ALTER TABLE rules ADD evidence_revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rules ADD is_pulled INTEGER NOT NULL DEFAULT 0; -- in its present wording
ALTER TABLE sessions ADD is_pulled INTEGER NOT NULL DEFAULT 0;

-- Projects that were merged into others. Changes that name them may come for ever.
CREATE TABLE merges (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    target TEXT NOT NULL,
    body BLOB NOT NULL -- the change, as JSON
);

-- Changes that cannot be applied yet.
CREATE TABLE kept (
    pk INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    needs TEXT NOT NULL, -- the id of what must come first; '' for a later release
    is_pulled INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX kept_by_need ON kept (needs);

-- Sessions, rules and entries that were not taken, because their project is local-only here.
CREATE TABLE declined (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- Rules from elsewhere that have yet to be compared with the rest.
CREATE TABLE unsettled (rule TEXT PRIMARY KEY) WITHOUT ROWID;

-- Retention deletes rules too, and must leave no tombstone.
DROP TRIGGER rule_deleted;
CREATE TRIGGER rule_deleted AFTER DELETE ON rules
BEGIN
    DELETE FROM rule_evidence WHERE rule = old.id;
    DELETE FROM rule_overrides WHERE winner = old.id; -- a loser may live on elsewhere
    DELETE FROM outbox WHERE kind = 'rule' AND ref = old.pk;
END;

-- A session may be forgotten that was never stored here, while what was made of it was.
DROP TRIGGER pin_forgotten;
CREATE TRIGGER derived_forgotten AFTER INSERT ON tombstones
BEGIN
    DELETE FROM rules WHERE confirmed_at IS NULL
        AND (session = new.id OR id IN (SELECT rule FROM rule_evidence WHERE session = new.id))
        AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != new.id);
    DELETE FROM rule_evidence WHERE session = new.id;
    DELETE FROM journal WHERE instr(sessions, new.id);
    DELETE FROM pins WHERE id = new.id;
END;

CREATE TRIGGER entry_unqueued AFTER DELETE ON entries
BEGIN DELETE FROM outbox WHERE kind = 'entry' AND ref = old.pk; END;
CREATE TRIGGER version_unqueued AFTER DELETE ON versions
BEGIN DELETE FROM outbox WHERE kind = 'version' AND ref = old.pk; END;
CREATE TRIGGER pin_unqueued AFTER DELETE ON pins
BEGIN DELETE FROM outbox WHERE kind = 'pin' AND ref = old.pk; END;
CREATE TRIGGER mail_unqueued AFTER DELETE ON mail
BEGIN DELETE FROM outbox WHERE kind = 'mail' AND ref = old.pk; END;
CREATE TRIGGER project_unqueued AFTER DELETE ON projects
BEGIN DELETE FROM outbox WHERE kind = 'project' AND ref = old.pk; END;

UPDATE outbox SET rank = 3 WHERE rank = 2; -- knowledge goes before history
