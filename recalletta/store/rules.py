"""Stores rules, and the user's quotes that are evidence for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, RuleStatus
from recalletta.store import erasure, outbox, sessions
from recalletta.store.database import Store, as_json, placeholders
from recalletta.text import to_storable

Status = RuleStatus
LIVE_STATUSES = ("active", "candidate")
COMMAND_SOURCES = ("review", "scan")  # the sources of candidates that the user made with a command
UNATTENDED = "unattended"  # the source of a candidate from a script's prompt
TASK = "task"  # the source of a candidate that contradicts a rule, but perhaps for one task only
HISTORY = "history"  # the source of a candidate that `import` found in past sessions

# Conditions for `select`, which only the store uses.
# APPLIES takes a project's id, or None for a folder that has none.
APPLIES = "(project IS NULL OR project = ?)"
LIVE = f"status IN {LIVE_STATUSES}"
EVIDENCED = "id IN (SELECT rule FROM rule_evidence)"
_VOUCHED = f"(source IN {COMMAND_SOURCES} OR {EVIDENCED})"
BACKED = f"(status = 'active' OR status = 'candidate' AND source != '{HISTORY}' AND {EVIDENCED})"


class RuleRow(Struct):
    """A rule as it is stored in the `rules` table."""

    id: str
    project: str | None  # None for all projects
    text: str
    status: Status
    source: str  # of its text: correct, review, scan, prompt, agent, model, or one of those above
    session: str | None = None  # where it was first noticed
    file: str | None = None  # the file that it was scanned from, relative to the repository
    created_at: int = 0
    stated_at: int = 0  # when it was last stated or decided: of two opposites, the later wins
    confirmed_at: int | None = None  # when it last became active
    repeats: int = 0  # how often the user had to state it again while it was active
    superseded_by: str | None = None
    revision: int = 0
    author: str | None = None  # the teammate who shared it


class Evidence(NamedTuple):
    """The words with which the user stated a rule, and the session and time at which they did."""

    session: str
    quote: str
    at: int


_COLUMNS = ", ".join(RuleRow.__struct_fields__)
# A new status or text raises the revision to a multiple of this, and so outranks any number of
# repeats that another machine has counted meanwhile.
_DECISION_STEP = 2**16


def select(store: Store, condition: str = "TRUE", *values: object) -> list[RuleRow]:
    """Return the rules that meet an SQL condition, the latest stated first. For use in the store."""
    query = f"SELECT {_COLUMNS} FROM rules WHERE {condition} ORDER BY stated_at DESC, pk DESC"
    return [RuleRow(*row) for row in store.run(query, *values)]


def list_all(store: Store) -> list[RuleRow]:
    """Return every rule, whatever its status or project, the latest stated first."""
    return select(store)


def list_by_ids(store: Store, ids: Iterable[str]) -> list[RuleRow]:
    """Return the rules with these ids, the latest stated first."""
    return select(store, "id IN (SELECT value FROM json_each(?))", as_json([*ids]))


def list_live(store: Store) -> list[RuleRow]:
    """Return the active rules and the candidates of every project."""
    return select(store, LIVE)


def list_live_of_project(store: Store, project: str) -> list[RuleRow]:
    """Return a project's own active rules and candidates, without those for all projects."""
    return select(store, f"project = ? AND {LIVE}", project)


def list_applicable(store: Store, project: str | None) -> list[RuleRow]:
    """Return the rules of any status that are for this project or for all projects."""
    return select(store, APPLIES, project)


def list_active_in(store: Store, project: str | None) -> list[RuleRow]:
    """Return the active rules for this project or for all projects, overridden ones included."""
    return select(store, f"status = 'active' AND {APPLIES}", project)


def list_candidates_best_first(store: Store) -> list[RuleRow]:
    """Return every candidate: those that more sessions state first, then those that the user made,
    then in the order in which they were stored.
    """
    stated = "(SELECT count(DISTINCT session) FROM rule_evidence WHERE rule = rules.id)"
    query = f"""SELECT {_COLUMNS} FROM rules WHERE status = 'candidate'
        ORDER BY {stated} DESC, {_VOUCHED} DESC, source = '{HISTORY}', pk"""
    return [RuleRow(*row) for row in store.run(query)]


def count_candidates(store: Store) -> int:
    """Return how many candidates wait for the user's decision, in all projects."""
    return int(store.value("SELECT count(*) FROM rules WHERE status = 'candidate'"))


def list_guesses_worded_in(store: Store, session: str) -> list[RuleRow]:
    """Return the rules from past sessions that were never active, and have this session's words."""
    return select(store, f"source = '{HISTORY}' AND confirmed_at IS NULL AND session = ?", session)


def list_vouched_candidates_in(store: Store, project: str | None) -> list[RuleRow]:
    """Return the candidates for this project or for all projects that have a quote from the user,
    or come from `review` or `scan`.
    """
    return select(store, f"status = 'candidate' AND {_VOUCHED} AND {APPLIES}", project)


def list_decided_or_vouched(store: Store) -> list[RuleRow]:
    """Return every rule except the candidates that only an agent, a model or a script claims."""
    return select(store, f"status != 'candidate' OR {_VOUCHED}")


def list_with_evidence(store: Store) -> list[RuleRow]:
    """Return the rules that have at least one quote from the user."""
    return select(store, EVIDENCED)


def list_superseded_by(store: Store, rule_id: str) -> list[RuleRow]:
    """Return the rules that the rule with this id has superseded."""
    return select(store, "superseded_by = ?", rule_id)


def list_unquoted_candidates(store: Store, session: str) -> list[RuleRow]:
    """Return the candidates that were noticed in a session, and have no quote from the user."""
    return select(store, f"status = 'candidate' AND session = ? AND NOT {EVIDENCED}", session)


def list_candidates_stated_before(store: Store, before: int) -> list[RuleRow]:
    """Return the candidates that were last stated before a time.

    One from past sessions counts from the day on which it was proposed.
    """
    since = f"max(stated_at, iif(source = '{HISTORY}', created_at, 0))"
    return select(store, f"status = 'candidate' AND {since} < ?", before)


def list_new_project_candidates(store: Store, since: int) -> list[RuleRow]:
    """Return the single-project candidates created after a time, except those from a file or from
    past sessions.
    """
    new = "status = 'candidate' AND project IS NOT NULL AND created_at > ? AND file IS NULL"
    return select(store, f"{new} AND source != '{HISTORY}'", since)


def get_if_backed(store: Store, rule_id: str) -> RuleRow | None:
    """Return the rule if it is active or a candidate with evidence, and otherwise None."""
    return next(iter(select(store, f"id = ? AND {BACKED}", rule_id)), None)


def has_active(store: Store) -> bool:
    """Return whether any rule is active, in any project."""
    return bool(store.value("SELECT 1 FROM rules WHERE status = 'active'"))


def has_scanned(store: Store, project: str) -> bool:
    """Return whether a project has a rule that `scan` found in its files."""
    return bool(store.value("SELECT 1 FROM rules WHERE source = 'scan' AND project = ?", project))


def has_other_live(store: Store, project: str, rule_id: str) -> bool:
    """Return whether a project has an active rule or a candidate besides the given rule."""
    query = f"SELECT 1 FROM rules WHERE project = ? AND id != ? AND {LIVE}"
    return bool(store.value(query, project, rule_id))


def count_own_active(store: Store, project: str) -> int:
    """Return how many of a project's active rules did not come from a teammate."""
    query = "SELECT count(*) FROM rules WHERE project = ? AND status = 'active' AND author IS NULL"
    return int(store.value(query, project))


def get_latest_stated_at(store: Store) -> int:
    """Return the latest time at which any rule was stated, or 0 if there are no rules."""
    return int(store.value("SELECT max(stated_at) FROM rules") or 0)


def get_fingerprint(store: Store) -> list[float]:
    """Return two numbers that change whenever a rule is added, saved or removed."""
    return list(store.rows("SELECT count(*), total(revision) FROM rules")[0])


def get(store: Store, rule: str) -> RuleRow | None:
    """Return the rule with this id, or None."""
    return next(iter(select(store, "id = ?", rule)), None)


def find(store: Store, id_prefix: str, others: Iterable[RuleRow] = ()) -> RuleRow:
    """Return the rule whose id starts with `id_prefix`, from the store or from `others`.

    Raise RecallettaError if there is none, or more than one.
    """
    wanted = to_storable(id_prefix).strip().lower()
    matches = select(store, "id BETWEEN ?1 AND ?1 || '~'", wanted) if wanted else []
    matches += (rule for rule in others if wanted and rule.id.startswith(wanted))
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = ", ".join(rule.id[: SHORT_ID_LENGTH + 4] for rule in matches[:5])
        raise RecallettaError(f"{id_prefix!r} fits several rules: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no rule {id_prefix!r}.", fix="recalletta list")


def save(store: Store, rule: RuleRow) -> RuleRow:
    """Store a redacted rule under a new revision, queue it for upload, and return it as stored."""
    with store.transaction():
        before = get(store, rule.id) or rule
        revision = max(before.revision, rule.revision) + 1
        if (before.status, before.text) != (rule.status, rule.text):
            revision += -revision % _DECISION_STEP
        rule = replace(rule, revision=revision)
        put(store, rule)
        outbox.add_rows(store, "rule", "id = ?", rule.id)
    return rule


def put(store: Store, rule: RuleRow) -> None:
    """Insert or update a rule under the revision that it has, without queueing it for upload.

    This also records when it arrived here, and clears any record that it had expired.
    """
    row = astuple(rule)
    marks = placeholders(row)
    store.run(
        f"""INSERT INTO rules (arrived_at, {_COLUMNS}) VALUES (?, {marks}) ON CONFLICT (id) DO UPDATE
        SET ({_COLUMNS}) = ({marks}), is_pulled = is_pulled AND text = excluded.text,
        arrived_at = iif(stated_at = excluded.stated_at, arrived_at, excluded.arrived_at)""",
        times.now(),
        *row,
        *row,
    )
    store.run("DELETE FROM retired WHERE id = ?", rule.id)


def was_known_before(store: Store, rule: RuleRow, at: int) -> bool:
    """Return whether a rule was stated by the local time `at`, or had arrived here by then although
    it is dated later.

    Another machine's fast clock may have dated it. An arrival time in the future counts too: it
    shows that this machine's clock has been set back since.
    """
    arrived_at = store.value("SELECT arrived_at FROM rules WHERE id = ?", rule.id) or 0
    return rule.stated_at <= at or not at < arrived_at <= times.now()


def delete(store: Store, rule: str) -> bool:
    """Erase a rule, its evidence and its text in the journal, and queue a tombstone so that every
    machine does.

    A purge is scheduled. Return False if the rule was not stored here.
    """
    with store.transaction():
        erasure.add_tombstone(store, "rule", rule)
        if store.run(
            "UPDATE journal_rules SET text = NULL WHERE rule = ? AND text IS NOT NULL", rule
        ).rowcount:
            erasure.schedule_purge(store, was_indexed=False)
        return remove(store, rule)


def retire(store: Store, rule: RuleRow) -> None:
    """Remove a candidate from this machine alone, until it is stated again or decided remotely."""
    with store.transaction():
        store.run("REPLACE INTO retired VALUES (?, ?)", rule.id, rule.stated_at)
        remove(store, rule.id)


def remove(store: Store, rule: str) -> bool:
    """Delete a rule without a tombstone, and schedule a purge. Return False if there was none."""
    if was_here := store.run("DELETE FROM rules WHERE id = ?", rule).rowcount:
        erasure.schedule_purge(store, was_indexed=False)
    return bool(was_here)


def list_evidence(store: Store, rule: str) -> list[Evidence]:
    """Return the user's quotes for a rule, oldest first."""
    query = "SELECT session, quote, at FROM rule_evidence WHERE rule = ? ORDER BY at, session"
    return [Evidence(*row) for row in store.run(query, rule)]


def list_session_quotes(store: Store, session: str) -> list[tuple[str, str, Status]]:
    """Return each quote from a session that is evidence, with its rule's id and status.

    A rejected guess from past sessions is left out: its quotes never stated a rule.
    """
    query = f"""SELECT quote, id, status FROM rule_evidence JOIN rules ON id = rule
        WHERE rule_evidence.session = ?
        AND NOT (source = '{HISTORY}' AND status = 'rejected' AND confirmed_at IS NULL)"""
    return store.rows(query, session)


def get_conversation_id(store: Store, session: str) -> str:
    """Return an id shared by a session, its forks and its copies, whose evidence counts as one."""
    first = sessions.lineage_ids(store, session)[-1]
    return store.value("SELECT origin FROM sessions WHERE id = ?", first) or first


def add_evidence(store: Store, rule: str, new: Evidence) -> None:
    """Add a quote to a rule, and queue the rule for upload.

    The same words count once in a session, so an earlier copy is replaced.
    """
    same = "rule = ? AND session = ? AND quote = ?"
    store.run(f"DELETE FROM rule_evidence WHERE {same}", rule, new.session, new.quote)
    store.run("INSERT INTO rule_evidence VALUES (?, ?, ?, ?)", rule, *new)
    outbox.add_rows(store, "rule", "id = ?", rule)


def remove_evidence(store: Store, rule: str, session: str, at: int) -> None:
    """Remove a rule's quote from a session and a time, and queue the rule for upload."""
    store.run("DELETE FROM rule_evidence WHERE (rule, session, at) = (?, ?, ?)", rule, session, at)
    store.run("UPDATE rules SET evidence_revision = evidence_revision + 1 WHERE id = ?", rule)
    outbox.add_rows(store, "rule", "id = ?", rule)


@contextmanager
def protect_active(store: Store) -> Iterator[None]:
    """Roll back everything that the block did if it changed the active rules or their text.

    No model may do that, so a model's answer is applied inside this. Call it in a transaction.
    """
    query = "SELECT id, text FROM rules WHERE status = 'active' ORDER BY pk"
    active = store.rows(query)
    store.run("SAVEPOINT guarded")
    yield
    if store.rows(query) != active:
        store.run("ROLLBACK TO guarded")
    store.run("RELEASE guarded")
