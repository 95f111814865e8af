-- Work for a model. `id` comes from what the task is about, so that none is queued twice.
CREATE TABLE tasks (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    project TEXT NOT NULL,
    session TEXT, -- which may not have been stored yet
    cwd TEXT NOT NULL,
    subject TEXT NOT NULL, -- the user's words or a rule's id; emptied when the task is finished
    created_at INTEGER NOT NULL,
    is_private INTEGER NOT NULL, -- never for a provider
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due_at INTEGER NOT NULL, -- the next try; or when the claim runs out; or when it was finished
    actor TEXT, -- who claimed or finished it
    error TEXT
);
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX tasks_by_session ON tasks (session);

-- A row is written before its request, with the most that it can cost, and corrected after.
CREATE TABLE usage (
    pk INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    provider TEXT NOT NULL,
    kind TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    is_estimate INTEGER NOT NULL
);
CREATE INDEX usage_by_time ON usage (at);

-- What maintenance has changed, and how to take it back.
CREATE TABLE journal (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    sessions TEXT NOT NULL, -- the ids of those that it is derived from, between spaces
    links TEXT NOT NULL, -- JSON, with no text: the evidence and overrides that it changed
    undone_at INTEGER
);
CREATE TABLE journal_rules (
    change TEXT NOT NULL,
    rule TEXT NOT NULL,
    text TEXT, -- the earlier wording, if the rule no longer has it
    earlier TEXT NOT NULL, -- JSON: the rule without its text, or null if there was none
    later TEXT NOT NULL
);
CREATE INDEX journal_rules_by_change ON journal_rules (change);
CREATE INDEX journal_rules_by_rule ON journal_rules (rule);

-- A session's latest summary counts; undoing it brings back the one before.
CREATE TABLE summaries (
    pk INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    change TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX summaries_by_session ON summaries (session);

-- Sessions that the retention period removed here, and the time of their last message.
CREATE TABLE retired (id TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;

CREATE TRIGGER journal_deleted AFTER DELETE ON journal
BEGIN DELETE FROM journal_rules WHERE change = old.id; END;

CREATE TRIGGER journal_rule_deleted AFTER DELETE ON rules
BEGIN UPDATE journal_rules SET text = NULL WHERE rule = old.id; END;

CREATE TRIGGER maintenance_forgotten AFTER DELETE ON sessions
BEGIN
    DELETE FROM tasks WHERE session = old.id;
    DELETE FROM summaries WHERE session = old.id;
    DELETE FROM journal WHERE instr(sessions, old.id);
END;

CREATE TRIGGER tasks_forgotten AFTER INSERT ON tombstones
BEGIN DELETE FROM tasks WHERE session = new.id; END;
