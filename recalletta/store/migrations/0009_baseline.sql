-- The store's schema as 0.1.0 released it, which is format 9. Later files change it from here.
--
-- Never edit a statement of a released file: add a migration. Add new columns at the end of their
-- table, because recovery/salvage.py matches the rows of a damaged store to tables by their shape.
--
-- Conventions:
--   * Times are epoch milliseconds.
--   * `pk` is local to this database. `id` is the same on every machine.
--   * An INTEGER that refers to another row holds its `pk`, and a TEXT holds its `id`. A row that
--     refers to a session by id may be stored before that session is.
--   * `revision` decides which of two forms of a row wins in a sync (sync_conflicts.py).


-- The store itself -------------------------------------------------------------------------------

-- Single values as JSON, such as cursors and counters (see meta.py).
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('machine', '"' || lower(hex(randomblob(8))) || '"');


-- Projects ---------------------------------------------------------------------------------------

CREATE TABLE projects (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE, -- as displayed: `called`, with a suffix if that clashes
    local_only INTEGER NOT NULL, -- never uploaded
    isolated INTEGER NOT NULL, -- hidden from other projects
    revision INTEGER NOT NULL, -- of the name
    called TEXT NOT NULL DEFAULT '', -- the name that it was given, which is synced
    isolation_revision INTEGER NOT NULL DEFAULT 0,
    is_synced INTEGER NOT NULL DEFAULT 0 -- the service has it
);

-- The remotes and folders by which a project is found: `remote:HOST/OWNER/REPO`,
-- `expected:OWNER/REPO`, or `link:`, `repo:` or `folder:` followed by `MACHINE:PATH`.
CREATE TABLE aliases (alias TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX aliases_by_project ON aliases (project);

-- Projects that were merged into others. Changes that name them can arrive at any later time.
CREATE TABLE merges (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    target TEXT NOT NULL,
    body BLOB NOT NULL -- the project's change, as JSON
);


-- Sessions and messages --------------------------------------------------------------------------

CREATE TABLE sessions (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL, -- the agent's own id
    project TEXT NOT NULL,
    cwd TEXT NOT NULL,
    title TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    branch TEXT,
    "commit" TEXT,
    parent TEXT,
    relation TEXT, -- to the parent: 'fork' or 'subagent'
    forked_at INTEGER, -- a fork inherits its parent's messages up to this time
    tags TEXT NOT NULL, -- JSON
    revision INTEGER NOT NULL,
    origin TEXT, -- shared by sessions that begin with the same record: forks made by copying
    is_pulled INTEGER NOT NULL DEFAULT 0, -- it first came from the service
    -- These three are NULL for the user's own sessions. `spare` is an id that nothing else can
    -- have: a teammate's session is renamed to it when the id that it came with is needed.
    share TEXT,
    owner TEXT,
    spare TEXT
);
CREATE INDEX sessions_by_own_id ON sessions (session_id);
CREATE INDEX sessions_by_project ON sessions (project, updated_at);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_origin ON sessions (origin) WHERE origin IS NOT NULL;
CREATE UNIQUE INDEX sessions_by_spare ON sessions (spare) WHERE spare IS NOT NULL;

-- Prompts, replies, tool calls and their results.
CREATE TABLE messages (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL, -- counts from 0 in order of arrival
    source INTEGER, -- the row in `sources` of the transcript that it was read from
    id BLOB NOT NULL,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    ordinal INTEGER NOT NULL, -- sorts a session's messages in transcript order
    -- The revision: the parser's version, the redaction level and the position in the transcript.
    parser INTEGER NOT NULL,
    redactor INTEGER NOT NULL,
    position INTEGER NOT NULL,
    tool TEXT,
    files TEXT, -- JSON: the paths that a call names
    edits INTEGER NOT NULL, -- the call changes those files
    failed INTEGER NOT NULL, -- the result reports a failure
    retracted INTEGER NOT NULL, -- it has no text, and stays to outrank its earlier revisions
    body BLOB NOT NULL, -- UTF-8, or a Zstandard frame of it
    UNIQUE (session, id),
    UNIQUE (session, number)
);

-- The files that each session read or edited, derived from `messages.files`.
CREATE TABLE touched (
    session INTEGER NOT NULL,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    PRIMARY KEY (session, path)
) WITHOUT ROWID;

-- A block is a run of 32 message numbers. It gets a new `sequence` whenever one of its messages
-- changes, so the index and other derived data catch up by remembering one number.
CREATE TABLE blocks (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    UNIQUE (session, number)
);

-- A cache of session digests. `version` is that of the code that made the digest.
CREATE TABLE digests (session INTEGER PRIMARY KEY, version INTEGER NOT NULL, body TEXT NOT NULL);


-- Capture ----------------------------------------------------------------------------------------

-- The transcripts, and how far each has been read.
CREATE TABLE sources (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    size INTEGER NOT NULL, -- when last read to its end; -1 has it read again
    modified INTEGER NOT NULL, -- nanoseconds
    parser INTEGER NOT NULL, -- the version that read it
    withheld INTEGER NOT NULL, -- skipped: excluded, or left for `import`
    problem TEXT, -- why it was not read, or not fully understood
    progress TEXT NOT NULL -- the checkpoint, as JSON
);

-- The folders in which each agent's transcripts are looked for.
CREATE TABLE roots (
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (agent, path)
) WITHOUT ROWID;

-- Transcripts that existed before their root was first watched, and how long they were then.
CREATE TABLE history (name BLOB PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;

-- The times during which capture was paused, or restricted by the folder lists.
CREATE TABLE periods (
    pk INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    policy TEXT NOT NULL -- JSON
);

-- The range of bytes that each transcript gained during such a period.
CREATE TABLE gaps (
    name BLOB NOT NULL,
    period INTEGER NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER,
    PRIMARY KEY (name, period)
) WITHOUT ROWID;

-- The agent processes that the monitor has seen, and when each ran.
CREATE TABLE windows (
    pk INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    pid INTEGER NOT NULL,
    opened_at INTEGER NOT NULL, -- when the process started
    closed_at INTEGER
);


-- Rules ------------------------------------------------------------------------------------------

CREATE TABLE rules (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT, -- NULL for all projects
    text TEXT NOT NULL,
    status TEXT NOT NULL, -- 'candidate', 'active', 'rejected' or 'superseded'
    source TEXT NOT NULL, -- where its wording came from, such as 'prompt' or 'scan'
    session TEXT, -- where it was first found
    file TEXT, -- the file that it was scanned from
    created_at INTEGER NOT NULL,
    stated_at INTEGER NOT NULL, -- when it was last stated or decided: the later opposite wins
    confirmed_at INTEGER, -- when it last became active
    repeats INTEGER NOT NULL, -- how often the user stated it again while it was active
    superseded_by TEXT,
    revision INTEGER NOT NULL,
    author TEXT, -- the teammate from whom it came
    evidence_revision INTEGER NOT NULL DEFAULT 0, -- rises when a quote is removed
    is_pulled INTEGER NOT NULL DEFAULT 0 -- the service has it in its present wording
);
CREATE INDEX rules_by_session ON rules (session) WHERE session IS NOT NULL;

-- Quotes of the user's prompts that state a rule.
CREATE TABLE rule_evidence (
    rule TEXT NOT NULL,
    session TEXT NOT NULL,
    quote TEXT NOT NULL,
    at INTEGER NOT NULL
);
CREATE INDEX rule_evidence_by_rule ON rule_evidence (rule);
CREATE INDEX rule_evidence_by_session ON rule_evidence (session);

-- The loser is overridden wherever the winner applies, while the winner is active or a candidate.
-- It is derived when a rule is stated, so that a hook need not compare all rules with each other.
CREATE TABLE rule_overrides (
    winner TEXT NOT NULL,
    loser TEXT NOT NULL,
    PRIMARY KEY (winner, loser)
) WITHOUT ROWID;

-- Rules that came from another machine or moved project, and are yet to be compared with the rest.
CREATE TABLE unsettled (rule TEXT PRIMARY KEY) WITHOUT ROWID;


-- Knowledge base ---------------------------------------------------------------------------------

-- An entry's place. Its text is in `versions`.
CREATE TABLE entries (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT, -- NULL for all projects
    path TEXT NOT NULL, -- as displayed: `wanted`, with a suffix if that clashes
    folded TEXT NOT NULL, -- the path without case
    head TEXT NOT NULL, -- the current version
    revision INTEGER NOT NULL,
    terms TEXT, -- a cache of what search matches; NULL when it is out of date
    wanted TEXT NOT NULL DEFAULT '', -- the path that it was given, which is synced
    placed INTEGER NOT NULL DEFAULT 1, -- the revision of its project and path
    concurrent TEXT NOT NULL DEFAULT '', -- the numbers of conflicting versions, between spaces
    share TEXT, -- NULL for the user's own, as is `owner`
    owner TEXT
);
CREATE UNIQUE INDEX entries_by_path ON entries (ifnull(project, ''), folded);
-- This covers the start context's query, which then need not read the rows.
CREATE INDEX entries_by_revision ON entries (revision, project, id);

-- Every text that an entry has had, until the entry is erased.
CREATE TABLE versions (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    entry TEXT NOT NULL,
    number INTEGER NOT NULL, -- follows from the parents, so it is the same on every machine
    author TEXT NOT NULL, -- 'user' or 'agent'
    at INTEGER NOT NULL,
    text TEXT NOT NULL,
    parents TEXT NOT NULL DEFAULT '', -- the versions that its writer had seen, between spaces
    UNIQUE (entry, number)
);

-- `id` is an entry's or a session's. Unpinning keeps the row, to outrank other machines' pins.
CREATE TABLE pins (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    pinned INTEGER NOT NULL,
    revision INTEGER NOT NULL
);


-- Maintenance ------------------------------------------------------------------------------------

-- Work for a model. `id` is derived from the task's subject, so that no task is queued twice.
CREATE TABLE tasks (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    project TEXT NOT NULL,
    session TEXT,
    cwd TEXT NOT NULL,
    subject TEXT NOT NULL, -- a prompt or a rule's id; emptied when the task is finished
    created_at INTEGER NOT NULL,
    is_private INTEGER NOT NULL, -- never sent to a provider
    state TEXT NOT NULL, -- 'pending', 'claimed', 'done' or 'expired'
    attempts INTEGER NOT NULL,
    due_at INTEGER NOT NULL, -- the next try, or when the claim runs out, or when it was finished
    actor TEXT, -- who claimed or finished it
    error TEXT
);
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX tasks_by_session ON tasks (session);

-- Tokens spent on providers. A row is written before its request, with the most that the request
-- can cost, and corrected afterwards.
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

-- What maintenance has changed, and how to undo it.
CREATE TABLE journal (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    sessions TEXT NOT NULL, -- the ids of the sessions that it is derived from, between spaces
    links TEXT NOT NULL, -- JSON, with no text: the evidence and overrides that it changed
    undone_at INTEGER
);

-- Each rule that a row of the journal changed, before and after.
CREATE TABLE journal_rules (
    change TEXT NOT NULL,
    rule TEXT NOT NULL,
    text TEXT, -- the earlier wording, if the rule no longer has it
    earlier TEXT NOT NULL, -- JSON: the rule without its text, or null if it is new
    later TEXT NOT NULL
);
CREATE INDEX journal_rules_by_change ON journal_rules (change);
CREATE INDEX journal_rules_by_rule ON journal_rules (rule);

-- A model's summaries of sessions. The latest counts; undoing it brings back the one before.
CREATE TABLE summaries (
    pk INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    change TEXT NOT NULL, -- its row in the journal
    text TEXT NOT NULL
);
CREATE INDEX summaries_by_session ON summaries (session);

-- Sessions and candidate rules that expired on this machine. Nothing of theirs that dates from
-- `until` or earlier is stored again.
CREATE TABLE retired (id TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;


-- Mail and injections ----------------------------------------------------------------------------

-- Mail between live sessions.
CREATE TABLE mail (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    machine TEXT NOT NULL, -- the sender's
    sender TEXT, -- NULL for a terminal, or an agent whose session is not known
    agent TEXT, -- the sender's; NULL for a terminal
    number INTEGER NOT NULL, -- rises with each mail of a sender on its machine
    recipient TEXT NOT NULL,
    text TEXT NOT NULL,
    sent_at INTEGER NOT NULL,
    delivered_at INTEGER,
    -- The latest attempt to deliver it. These three are not synced.
    lease TEXT,
    leased_until INTEGER NOT NULL DEFAULT 0,
    woke INTEGER NOT NULL DEFAULT 0 -- the delivery began a turn
);
CREATE INDEX mail_by_recipient ON mail (recipient, delivered_at);
CREATE INDEX mail_by_sender ON mail (sender, number);
CREATE INDEX mail_waiting ON mail (lease) WHERE delivered_at IS NULL;

-- A log of the latest contexts that hooks injected. It is not synced.
CREATE TABLE injections (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    event TEXT NOT NULL,
    at INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    items TEXT NOT NULL, -- JSON: ids and reasons, with no quoted text
    text TEXT -- NULL once anything has been erased
);


-- Forgetting -------------------------------------------------------------------------------------

-- The ids of erased sessions, rules and entries, so that no rescan or sync brings them back.
CREATE TABLE tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE rule_tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE entry_tombstones (pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);

-- Forgotten strings, described without holding them (see `model.Scrub`).
CREATE TABLE scrubs (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    length INTEGER NOT NULL,
    ends TEXT NOT NULL, -- the first and last character
    digest TEXT NOT NULL -- a hash of `id` and the string
);


-- Sync -------------------------------------------------------------------------------------------

-- The queue of changes to upload. It holds references: a change is read from its table when it is
-- sent. Changing a row again gives it a new `sequence`, so that the acknowledgement of an earlier
-- form does not remove it.
CREATE TABLE outbox (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    ref INTEGER NOT NULL, -- the row's `pk` in the table for its kind
    rank INTEGER NOT NULL, -- lower ranks are sent first
    session INTEGER,
    state TEXT NOT NULL DEFAULT 'pending', -- or 'parked' (rejected), or 'held' (blocked)
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    UNIQUE (kind, ref)
);
CREATE INDEX outbox_in_order ON outbox (state, rank, attempts, sequence);
CREATE INDEX outbox_by_session ON outbox (session);

-- Deferred changes, which cannot be applied yet.
CREATE TABLE kept (
    pk INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    needs TEXT NOT NULL, -- the id that must arrive first; '' if it needs a later release
    is_pulled INTEGER NOT NULL,
    body TEXT NOT NULL, -- JSON
    UNIQUE (kind, id)
);
CREATE INDEX kept_by_need ON kept (needs);

-- The ids of pulled data that was not applied, because its project is local-only here.
CREATE TABLE declined (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- Pulled changes that failed to apply. Their text stays on the service.
CREATE TABLE set_aside (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    error TEXT NOT NULL,
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;

-- Where each change other than a message first came from.
CREATE TABLE provenance (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    account TEXT, -- the local id of the account that it was pulled from; NULL for this machine
    PRIMARY KEY (id, kind)
) WITHOUT ROWID;


-- Sharing ----------------------------------------------------------------------------------------

-- The shares that the user receives from teammates.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    project TEXT NOT NULL, -- the local project that holds the share's data
    remotes TEXT NOT NULL -- JSON: the remotes of the owner's project
) WITHOUT ROWID;

-- Teammates' rules. They are apart from `rules`, so that no code for rules can give them effect.
CREATE TABLE offers (
    pk INTEGER PRIMARY KEY,
    origin TEXT NOT NULL UNIQUE, -- identifies the owner's rule, however it is worded
    id TEXT NOT NULL, -- the id that this wording gets in `rules`, once confirmed or rejected
    share TEXT NOT NULL,
    text TEXT NOT NULL,
    at INTEGER NOT NULL
);


-- Triggers: derived data never outlives its source -----------------------------------------------

-- A digest quotes messages, so any change to them deletes it.
CREATE TRIGGER digest_outdated AFTER INSERT ON blocks
BEGIN DELETE FROM digests WHERE session = new.session; END;

-- A logged context may quote part of any text, so every erasure clears the text of all of them.
CREATE TRIGGER injections_erased AFTER INSERT ON meta
WHEN new.key IN ('erasures', 'other_erasures')
BEGIN UPDATE injections SET text = NULL WHERE text IS NOT NULL; END;

-- When a session's row is deleted, whether it was forgotten or expired:

CREATE TRIGGER digest_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM digests WHERE session = old.pk; END;

-- A rule that has been active belongs to the user, and loses only its quotes.
CREATE TRIGGER rules_forgotten AFTER DELETE ON sessions
BEGIN
    DELETE FROM rules WHERE confirmed_at IS NULL
        AND (session = old.id OR id IN (SELECT rule FROM rule_evidence WHERE session = old.id))
        AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != old.id);
    DELETE FROM rule_evidence WHERE session = old.id;
END;

CREATE TRIGGER maintenance_forgotten AFTER DELETE ON sessions
BEGIN
    DELETE FROM tasks WHERE session = old.id;
    DELETE FROM summaries WHERE session = old.id;
    DELETE FROM journal WHERE instr(sessions, old.id);
END;

CREATE TRIGGER injections_forgotten AFTER DELETE ON sessions
BEGIN DELETE FROM injections WHERE session = old.id; END;

-- When a session gets a tombstone. Data derived from it may be here although it never was:

CREATE TRIGGER tasks_forgotten AFTER INSERT ON tombstones
BEGIN DELETE FROM tasks WHERE session = new.id; END;

CREATE TRIGGER mail_forgotten AFTER INSERT ON tombstones
BEGIN DELETE FROM mail WHERE sender = new.id OR recipient = new.id; END;

CREATE TRIGGER derived_forgotten AFTER INSERT ON tombstones
BEGIN
    DELETE FROM rules WHERE confirmed_at IS NULL
        AND (session = new.id OR id IN (SELECT rule FROM rule_evidence WHERE session = new.id))
        AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != new.id);
    DELETE FROM rule_evidence WHERE session = new.id;
    DELETE FROM journal WHERE instr(sessions, new.id);
    DELETE FROM pins WHERE id = new.id;
END;

-- When a rule, an entry or a row of the journal is deleted:

CREATE TRIGGER journal_rule_deleted AFTER DELETE ON rules
BEGIN UPDATE journal_rules SET text = NULL WHERE rule = old.id; END;

-- This adds no tombstone, since retention deletes rules too. It also keeps the overrides in which
-- the rule is the loser, since the rule may live on on another machine.
CREATE TRIGGER rule_deleted AFTER DELETE ON rules
BEGIN
    DELETE FROM rule_evidence WHERE rule = old.id;
    DELETE FROM rule_overrides WHERE winner = old.id;
    DELETE FROM outbox WHERE kind = 'rule' AND ref = old.pk;
END;

CREATE TRIGGER entry_erased AFTER DELETE ON entries
BEGIN DELETE FROM versions WHERE entry = old.id; DELETE FROM pins WHERE id = old.id; END;

CREATE TRIGGER journal_deleted AFTER DELETE ON journal
BEGIN DELETE FROM journal_rules WHERE change = old.id; END;

-- A deleted row leaves the outbox:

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
