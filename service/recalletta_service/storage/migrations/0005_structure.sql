-- The session that made the plan that a session carries out, and the turns that a user undid.
ALTER TABLE sessions ADD COLUMN planned_in TEXT;
CREATE INDEX sessions_by_plan ON sessions (user_id, planned_in) WHERE planned_in IS NOT NULL;

ALTER TABLE messages ADD COLUMN undone BIGINT NOT NULL DEFAULT 0; -- 1 leaves it out of searches
