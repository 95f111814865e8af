-- The changes to files that were refused, reverted or corrected, derived from `messages`.
CREATE TABLE setbacks (
    session INTEGER NOT NULL,
    position INTEGER NOT NULL, -- the `number` of the message that ended the change
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    start INTEGER NOT NULL, -- the `number` of the first message that it quotes
    at INTEGER NOT NULL,
    tried TEXT NOT NULL,
    said TEXT NOT NULL,
    is_lasting INTEGER NOT NULL,
    PRIMARY KEY (session, position, path)
) WITHOUT ROWID;
CREATE INDEX setbacks_by_path ON setbacks (path, is_lasting, at);
CREATE INDEX touched_by_path ON touched (path) WHERE edited;
CREATE INDEX sessions_by_update ON sessions (updated_at);

-- One row: the last of the `blocks` that was scanned for setbacks, and by which version of the code.
CREATE TABLE setback_scan (version INTEGER PRIMARY KEY, sequence INTEGER NOT NULL);

CREATE TRIGGER setbacks_outdated AFTER INSERT ON blocks
BEGIN
    DELETE FROM setbacks
    WHERE session = new.session AND position >= new.number * 32 AND start / 32 <= new.number;
END;

CREATE TRIGGER setbacks_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM setbacks WHERE session = old.pk; END;

-- The sessions that have lost text, which the search index may still hold among its deleted
-- passages. `erasures` is the count of that name in `meta` when they last did.
CREATE TABLE dropped_text (session INTEGER PRIMARY KEY, erasures INTEGER NOT NULL);

CREATE TRIGGER text_replaced AFTER UPDATE OF body ON messages WHEN old.body != new.body
BEGIN
    REPLACE INTO dropped_text
    VALUES (old.session, ifnull((SELECT value FROM meta WHERE key = 'erasures'), 0));
END;

CREATE TRIGGER text_removed AFTER DELETE ON sessions
BEGIN
    REPLACE INTO dropped_text
    VALUES (old.pk, ifnull((SELECT value FROM meta WHERE key = 'erasures'), 0));
END;

-- For `history list` and `status`, which would otherwise read a row of every session or transcript.
CREATE INDEX messages_retracted ON messages (session) WHERE retracted;
CREATE INDEX sessions_by_start ON sessions (started_at);
CREATE INDEX sessions_by_agent ON sessions (agent, owner, relation, parent);
CREATE INDEX sessions_by_folder ON sessions (cwd, updated_at, owner, is_pulled);
CREATE INDEX sources_with_problem ON sources (modified) WHERE problem IS NOT NULL;

-- Hashes by which a rule's duplicates and opposites are found, derived from its text and source.
-- The key -1 marks a rule whose keys are yet to be made.
CREATE TABLE rule_keys (
    key INTEGER NOT NULL,
    rule INTEGER NOT NULL, -- its `pk`
    PRIMARY KEY (key, rule)
) WITHOUT ROWID;
CREATE INDEX rule_keys_by_rule ON rule_keys (rule);
CREATE INDEX rules_by_time ON rules (stated_at);
CREATE INDEX rules_by_successor ON rules (superseded_by) WHERE superseded_by IS NOT NULL;

CREATE TRIGGER rule_keys_due AFTER INSERT ON rules
BEGIN INSERT INTO rule_keys VALUES (-1, new.pk); END;

CREATE TRIGGER rule_keys_outdated AFTER UPDATE OF text, source ON rules
WHEN (old.text, old.source) != (new.text, new.source)
BEGIN
    DELETE FROM rule_keys WHERE rule = old.pk;
    INSERT INTO rule_keys VALUES (-1, new.pk);
END;

CREATE TRIGGER rule_keys_deleted AFTER DELETE ON rules
BEGIN DELETE FROM rule_keys WHERE rule = old.pk; END;
