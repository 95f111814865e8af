"""Rule rows, the evidence for them, and which of them override which."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID
from recalletta.store import erasure
from recalletta.store.database import Store, placeholders
from recalletta.text import storable

Status = Literal["candidate", "active", "superseded", "rejected"]
LIVING = ("active", "candidate")
ASKED_FOR = ("review", "scan")  # the sources of candidates that the user made with a command

# Conditions for `select`. APPLIES takes a project's id, or None for a folder that has none.
APPLIES = "(project IS NULL OR project = ?)"
LIVE = f"status IN {LIVING}"
EVIDENCED = "id IN (SELECT rule FROM rule_evidence)"


class Rule(Struct):
    id: str
    project: str | None  # None for all projects
    text: str
    status: Status
    source: str  # of its wording: correct, review, scan, prompt, agent or model
    session: str | None = None  # where it was first noticed
    file: str | None = None  # what it was scanned from, relative to the repository
    created_at: int = 0
    stated_at: int = 0  # when it was last said or decided: of two opposites, the later wins
    confirmed_at: int | None = None  # when it last became active
    repeats: int = 0  # how often the user had to say it again while it was active
    superseded_by: str | None = None
    revision: int = 0


class Evidence(NamedTuple):
    session: str
    quote: str
    at: int


_COLUMNS = ", ".join(Rule.__struct_fields__)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Rule]:
    """The latest stated come first."""
    query = f"SELECT {_COLUMNS} FROM rules WHERE {condition} ORDER BY stated_at DESC, pk DESC"
    return [Rule(*row) for row in store.run(query, *values)]


def get(store: Store, rule: str) -> Rule | None:
    return next(iter(select(store, "id = ?", rule)), None)


def find(store: Store, spelling: str) -> Rule:
    """The rule that an ID argument names: its id, or a unique prefix."""
    wanted = storable(spelling).strip().lower()
    matches = select(store, "id BETWEEN ?1 AND ?1 || '~'", wanted) if wanted else []
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = ", ".join(rule.id[: SHORT_ID + 4] for rule in matches[:5])
        raise RecallettaError(f"{spelling!r} fits several rules: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no rule {spelling!r}.", fix="recalletta list")


def save(store: Store, rule: Rule) -> Rule:
    """Store a redacted rule under a new revision."""
    with store.transaction():
        before = store.value("SELECT revision FROM rules WHERE id = ?", rule.id) or 0
        rule = replace(rule, revision=max(times.now(), before + 1, rule.revision + 1))
        marks = placeholders(row := astuple(rule))
        if before:
            store.run(f"UPDATE rules SET ({_COLUMNS}) = ({marks}) WHERE id = ?", *row, rule.id)
        else:
            store.run(f"INSERT INTO rules ({_COLUMNS}) VALUES ({marks})", *row)
            store.run("DELETE FROM rule_tombstones WHERE id = ?", rule.id)
    return rule


def delete(store: Store, rule: str) -> None:
    """Erase a rule and its evidence, leaving a tombstone."""
    with store.transaction():
        if store.run("DELETE FROM rules WHERE id = ?", rule).rowcount:
            erasure.schedule_purge(store, was_indexed=False)


def evidence(store: Store, rule: str) -> list[Evidence]:
    query = "SELECT session, quote, at FROM rule_evidence WHERE rule = ? ORDER BY at"
    return [Evidence(*row) for row in store.run(query, rule)]


def add_evidence(store: Store, rule: str, said: Evidence) -> None:
    """The same words count once in a session, at the latest time that they were said."""
    same = "rule = ? AND session = ? AND quote = ?"
    store.run(f"DELETE FROM rule_evidence WHERE {same}", rule, said.session, said.quote)
    store.run("INSERT INTO rule_evidence VALUES (?, ?, ?, ?)", rule, *said)


def set_override(store: Store, winner: str, loser: str) -> None:
    store.run("DELETE FROM rule_overrides WHERE winner = ? AND loser = ?", loser, winner)
    store.run("INSERT OR IGNORE INTO rule_overrides VALUES (?, ?)", winner, loser)


def withheld(store: Store, project: str | None) -> dict[str, str]:
    """Each rule that is overridden in a project, and the rule that overrides it."""
    query = "SELECT loser, winner FROM rule_overrides CROSS JOIN rules ON id = winner"
    return dict(store.rows(f"{query} WHERE {LIVE} AND {APPLIES}", project))
