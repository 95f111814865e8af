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

-- Agents' changes to pinned text, which wait for the user. They stay on this machine.
CREATE TABLE proposals (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    target TEXT NOT NULL, -- an entry's or a session's id
    action TEXT NOT NULL, -- write, move, erase, pin, unpin or repin
    seen INTEGER NOT NULL, -- how many versions the entry had
    at INTEGER NOT NULL,
    text TEXT NOT NULL -- the new text or path, or ''
);

CREATE TRIGGER proposals_of_erased_entry AFTER DELETE ON entries
BEGIN DELETE FROM proposals WHERE target = old.id; END;
CREATE TRIGGER proposals_of_forgotten_session AFTER DELETE ON sessions
BEGIN DELETE FROM proposals WHERE target = old.id; END;

-- Teammates' sessions whose first copy is still being pulled. Their messages end no pin.
CREATE TABLE arriving_sessions (spare TEXT PRIMARY KEY) WITHOUT ROWID;

-- When `stated_at` last changed on this machine, by this machine's clock. It tells which rules
-- were here when a prompt was typed, however wrong the clock that dated them.
ALTER TABLE rules ADD COLUMN arrived_at INTEGER NOT NULL DEFAULT 0;
UPDATE rules SET arrived_at = min(stated_at, CAST(strftime('%s') AS INTEGER) * 1000);

-- 0.1.0 stored the output of our own commands. This has `own_copies.remove` look for it.
INSERT INTO meta SELECT 'own_copies_after', '0' WHERE EXISTS (SELECT 1 FROM messages);

-- Nobody accepted the shares that are here, so their copies go, as after a revoke. The service
-- keeps the originals, and sends them again after `project accept`. The user's pins on them stay.
CREATE TEMP TABLE shared_pins AS
SELECT spare AS id, pinned, pins.revision FROM pins JOIN sessions USING (id) WHERE owner IS NOT NULL
UNION ALL
SELECT id, pinned, pins.revision FROM pins JOIN entries USING (id) WHERE owner IS NOT NULL;

-- As `sessions.vacate` does, so that the triggers delete nothing else that names the same id.
DELETE FROM pins WHERE id IN (SELECT id FROM sessions WHERE owner IS NOT NULL);
UPDATE sessions SET id = spare WHERE owner IS NOT NULL;
DELETE FROM messages WHERE session IN (SELECT pk FROM sessions WHERE owner IS NOT NULL);
DELETE FROM touched WHERE session IN (SELECT pk FROM sessions WHERE owner IS NOT NULL);
DELETE FROM blocks WHERE session IN (SELECT pk FROM sessions WHERE owner IS NOT NULL);
DELETE FROM sessions WHERE owner IS NOT NULL;
DELETE FROM entries WHERE owner IS NOT NULL;
DELETE FROM offers;
INSERT OR IGNORE INTO pins (id, pinned, revision) SELECT * FROM shared_pins;
DROP TABLE shared_pins;

-- The projects that were only here to hold a share, as `projects.is_borrowed` finds them.
DELETE FROM projects WHERE id IN (SELECT project FROM shares)
    AND NOT (local_only OR isolated OR is_synced)
    AND NOT EXISTS (SELECT 1 FROM aliases WHERE project = projects.id AND alias NOT GLOB 'remote:*')
    AND NOT EXISTS (SELECT 1 FROM sessions WHERE project = projects.id)
    AND NOT EXISTS (SELECT 1 FROM entries WHERE project = projects.id)
    AND NOT EXISTS (SELECT 1 FROM rules WHERE project = projects.id);
DELETE FROM aliases
WHERE project IN (SELECT project FROM shares) AND project NOT IN (SELECT id FROM projects);

-- Have the index rebuilt, the feed read again, and `status` name what waits.
REPLACE INTO meta
SELECT 'erasures', ifnull((SELECT value FROM meta WHERE key = 'erasures'), 0) + 1 FROM shares LIMIT 1;
REPLACE INTO meta SELECT 'pull_again', 'true' FROM shares LIMIT 1;
REPLACE INTO meta SELECT 'shares_waiting', (SELECT count(*) FROM shares) FROM shares LIMIT 1;
DELETE FROM shares;
