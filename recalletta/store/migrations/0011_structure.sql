-- How tool calls ended, which turns were undone, and the tokens that sessions used.

ALTER TABLE messages ADD COLUMN call BLOB; -- of a result: the id of its call
ALTER TABLE messages ADD COLUMN exit_status INTEGER;
ALTER TABLE messages ADD COLUMN stopped TEXT; -- of a result: 'refused' or 'interrupted'
ALTER TABLE messages ADD COLUMN undone INTEGER NOT NULL DEFAULT 0; -- the user rewound its turn

CREATE INDEX messages_of_structure ON messages (session, type)
WHERE type IN ('plan', 'summary', 'title', 'todos', 'link');

ALTER TABLE sessions ADD COLUMN planned_in TEXT; -- the session that made the plan that it carries out
ALTER TABLE sessions ADD COLUMN usage TEXT NOT NULL DEFAULT '[]'; -- JSON: sums of `responses`

CREATE INDEX sessions_by_plan ON sessions (planned_in) WHERE planned_in IS NOT NULL;

-- Each response of a model in this machine's transcripts. Only the sums in `sessions` are synced.
CREATE TABLE responses (
    session INTEGER NOT NULL,
    id BLOB NOT NULL, -- a hash of the agent's key for it
    at INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL, -- without cached tokens
    output INTEGER NOT NULL, -- with reasoning
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

CREATE TRIGGER responses_of_removed_session AFTER DELETE ON sessions
BEGIN DELETE FROM responses WHERE session = old.pk; END;

-- The sessions from which something is missing for privacy, which a summary could retell.
CREATE TABLE session_gaps (
    session TEXT PRIMARY KEY, -- its id; it need not be stored
    gap INTEGER NOT NULL, -- a `privacy_gaps.Gap`
    is_skipped INTEGER NOT NULL -- its transcript is left unread for now
) WITHOUT ROWID;

-- 0.1.0 kept the new types of message that it pulled as unknown changes, and dropped the new fields.
-- Have the first tried again, and the feed read again for the second.
DELETE FROM meta WHERE key = 'kept_by';
REPLACE INTO meta SELECT 'pull_again', 'true' FROM meta WHERE key = 'service';
