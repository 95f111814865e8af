"""Rule rows, the evidence for them, and which of them override which."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID, RuleStatus
from recalletta.store import erasure, outbox
from recalletta.store.database import Store, placeholders
from recalletta.text import storable

Status = RuleStatus
LIVING = ("active", "candidate")
ASKED_FOR = ("review", "scan")  # the sources of candidates that the user made with a command
UNATTENDED = "unattended"  # the source of a candidate from a script's prompt
TASK = "task"  # of one that contradicts a rule, but was perhaps meant for one task only

# Conditions for `select`. APPLIES takes a project's id, or None for a folder that has none.
APPLIES = "(project IS NULL OR project = ?)"
LIVE = f"status IN {LIVING}"
EVIDENCED = "id IN (SELECT rule FROM rule_evidence)"


class Rule(Struct):
    id: str
    project: str | None  # None for all projects
    text: str
    status: Status
    source: str  # of its wording: correct, review, scan, prompt, agent, model, unattended or task
    session: str | None = None  # where it was first noticed
    file: str | None = None  # what it was scanned from, relative to the repository
    created_at: int = 0
    stated_at: int = 0  # when it was last said or decided: of two opposites, the later wins
    confirmed_at: int | None = None  # when it last became active
    repeats: int = 0  # how often the user had to say it again while it was active
    superseded_by: str | None = None
    revision: int = 0
    author: str | None = None  # the teammate from whom it was taken


class Evidence(NamedTuple):
    session: str
    quote: str
    at: int


_COLUMNS = ", ".join(Rule.__struct_fields__)
# A new status or wording goes up to a multiple of this, and so outranks any number of repetitions
# that another machine has counted meanwhile.
_DECISION = 2**16


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Rule]:
    """The latest stated come first."""
    query = f"SELECT {_COLUMNS} FROM rules WHERE {condition} ORDER BY stated_at DESC, pk DESC"
    return [Rule(*row) for row in store.run(query, *values)]


def get(store: Store, rule: str) -> Rule | None:
    return next(iter(select(store, "id = ?", rule)), None)


def find(store: Store, spelling: str, others: Iterable[Rule] = ()) -> Rule:
    """The rule that an ID argument names: its id, or a unique prefix. It may be among `others`."""
    wanted = storable(spelling).strip().lower()
    matches = select(store, "id BETWEEN ?1 AND ?1 || '~'", wanted) if wanted else []
    matches += (rule for rule in others if wanted and rule.id.startswith(wanted))
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = ", ".join(rule.id[: SHORT_ID + 4] for rule in matches[:5])
        raise RecallettaError(f"{spelling!r} fits several rules: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no rule {spelling!r}.", fix="recalletta list")


def save(store: Store, rule: Rule) -> Rule:
    """Store a redacted rule under a new revision."""
    with store.transaction():
        before = get(store, rule.id) or rule
        revision = max(before.revision, rule.revision) + 1
        if (before.status, before.text) != (rule.status, rule.text):
            revision += -revision % _DECISION
        put(store, rule := replace(rule, revision=revision))
        outbox.add(store, "rule", "id = ?", rule.id)
    return rule


def put(store: Store, rule: Rule) -> None:
    marks = placeholders(row := astuple(rule))
    store.run(
        f"""INSERT INTO rules (arrived_at, {_COLUMNS}) VALUES (?, {marks}) ON CONFLICT (id) DO UPDATE
        SET ({_COLUMNS}) = ({marks}), is_pulled = is_pulled AND text = excluded.text,
        arrived_at = iif(stated_at = excluded.stated_at, arrived_at, excluded.arrived_at)""",
        times.now(),
        *row * 2,
    )
    store.run("DELETE FROM retired WHERE id = ?", rule.id)


def precedes(store: Store, rule: Rule, at: int) -> bool:
    """Whether a rule was stated before the time `at` of this machine, whatever its own date says.

    An arrival that lies in the future shows that this machine's clock has been set back since.
    """
    arrived_at = store.value("SELECT arrived_at FROM rules WHERE id = ?", rule.id) or 0
    return rule.stated_at <= at or not at < arrived_at <= times.now()


def delete(store: Store, rule: str) -> bool:
    """Erase a rule and its evidence on every machine. False if it was not here."""
    with store.transaction():
        erasure.leave_tombstone(store, "rule", rule)
        if store.run(
            "UPDATE journal_rules SET text = NULL WHERE rule = ? AND text IS NOT NULL", rule
        ).rowcount:
            erasure.schedule_purge(store, was_indexed=False)
        return remove(store, rule)


def retire(store: Store, rule: Rule) -> None:
    """Remove a candidate from this machine alone, until it is said again or decided elsewhere."""
    with store.transaction():
        store.run("REPLACE INTO retired VALUES (?, ?)", rule.id, rule.stated_at)
        remove(store, rule.id)


def remove(store: Store, rule: str) -> bool:
    if was_here := store.run("DELETE FROM rules WHERE id = ?", rule).rowcount:
        erasure.schedule_purge(store, was_indexed=False)
    return bool(was_here)


def evidence(store: Store, rule: str) -> list[Evidence]:
    query = "SELECT session, quote, at FROM rule_evidence WHERE rule = ? ORDER BY at, session"
    return [Evidence(*row) for row in store.run(query, rule)]


def add_evidence(store: Store, rule: str, said: Evidence) -> None:
    """The same words count once in a session, at the latest time that they were said."""
    same = "rule = ? AND session = ? AND quote = ?"
    store.run(f"DELETE FROM rule_evidence WHERE {same}", rule, said.session, said.quote)
    store.run("INSERT INTO rule_evidence VALUES (?, ?, ?, ?)", rule, *said)
    outbox.add(store, "rule", "id = ?", rule)


def remove_evidence(store: Store, rule: str, session: str, at: int) -> None:
    store.run("DELETE FROM rule_evidence WHERE (rule, session, at) = (?, ?, ?)", rule, session, at)
    store.run("UPDATE rules SET evidence_revision = evidence_revision + 1 WHERE id = ?", rule)
    outbox.add(store, "rule", "id = ?", rule)


def overrides(store: Store, winner: str, loser: str) -> bool:
    query = "SELECT 1 FROM rule_overrides WHERE (winner, loser) = (?, ?)"
    return bool(store.value(query, winner, loser))


def set_override(store: Store, winner: str, loser: str) -> None:
    remove_override(store, loser, winner)
    if store.run("INSERT OR IGNORE INTO rule_overrides VALUES (?, ?)", winner, loser).rowcount:
        outbox.add(store, "rule", "id = ?", winner)  # those of one revision add up


def remove_override(store: Store, winner: str, loser: str) -> None:
    pair = "(winner, loser) = (?, ?)"
    if store.run(f"DELETE FROM rule_overrides WHERE {pair}", winner, loser).rowcount:
        store.run("UPDATE rules SET revision = revision + 1 WHERE id = ?", winner)
        outbox.add(store, "rule", "id = ?", winner)


def withheld(store: Store, project: str | None) -> dict[str, str]:
    """Each rule that is overridden in a project, and the rule that overrides it."""
    query = "SELECT loser, winner FROM rule_overrides CROSS JOIN rules ON id = winner"
    return dict(store.rows(f"{query} WHERE {LIVE} AND {APPLIES}", project))
