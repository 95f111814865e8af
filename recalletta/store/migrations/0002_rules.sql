CREATE TABLE rules (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT, -- NULL for all projects
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    source TEXT NOT NULL,
    session TEXT,
    file TEXT,
    created_at INTEGER NOT NULL,
    stated_at INTEGER NOT NULL,
    confirmed_at INTEGER,
    repeats INTEGER NOT NULL,
    superseded_by TEXT,
    revision INTEGER NOT NULL
);
CREATE INDEX rules_by_session ON rules (session) WHERE session IS NOT NULL;

-- Words that the user typed. The session may not have been stored yet.
CREATE TABLE rule_evidence (
    rule TEXT NOT NULL,
    session TEXT NOT NULL,
    quote TEXT NOT NULL,
    at INTEGER NOT NULL
);
CREATE INDEX rule_evidence_by_rule ON rule_evidence (rule);
CREATE INDEX rule_evidence_by_session ON rule_evidence (session);

-- Derived when a rule is stated, so that a hook need not compare every rule with every other.
-- The loser is withheld wherever the winner applies, while that is active or a candidate.
CREATE TABLE rule_overrides (
    winner TEXT NOT NULL,
    loser TEXT NOT NULL,
    PRIMARY KEY (winner, loser)
) WITHOUT ROWID;

CREATE TABLE rule_tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);

CREATE TRIGGER rule_deleted AFTER DELETE ON rules
BEGIN
    DELETE FROM rule_evidence WHERE rule = old.id;
    DELETE FROM rule_overrides WHERE old.id IN (winner, loser);
    INSERT OR IGNORE INTO rule_tombstones (id) VALUES (old.id);
END;

-- A rule that has been active belongs to the user, and loses only its quotes.
CREATE TRIGGER rules_forgotten AFTER DELETE ON sessions
BEGIN
    DELETE FROM rules WHERE confirmed_at IS NULL
        AND (session = old.id OR id IN (SELECT rule FROM rule_evidence WHERE session = old.id))
        AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != old.id);
    DELETE FROM rule_evidence WHERE session = old.id;
END;
