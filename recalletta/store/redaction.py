"""The store's redactor, and the pass that redacts stored text again when there is a new pattern or
scrub.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from recalletta import change_redaction, redact
from recalletta.config import Config
from recalletta.model import Message, Scrub, stable_id
from recalletta.store import (
    erasure,
    kb,
    messages,
    meta,
    outbox,
    own_output_cleanup,
    projects,
    redaction_patterns,
    responses,
    retellings,
    sessions,
)
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.replication import deferred

# While stored text is being redacted again, the `pk` of the last message that was done.
PASS_CURSOR = meta.Key[int | None]("redact_after", None)
_IS_PASS_MUTED = meta.Key[bool]("redact_quietly", False)  # its changes are not uploaded
_LEVEL = meta.Key[int]("redaction_level", 0)
_KNOWN_VERSION = meta.Key[int]("redactor", 0)  # of the built-in detectors
_KNOWN_RULES = meta.Key[list[str]]("redaction_rules", [])  # ids of scrubs and hashes of patterns

_BATCH_SIZE = 500
# The columns outside sessions and messages that hold text, which must be redacted too.
_TEXT_COLUMNS = {
    "rules": ("text", "file"),
    "rule_evidence": ("quote",),
    "tasks": ("subject", "cwd", "error"),
    "journal_rules": ("text", "earlier.file", "later.file"),  # the last two are fields of JSON
    "summaries": ("text",),
    "injections": ("text",),
    "versions": ("text",),
    "entries": ("path",),
    "mail": ("text",),
    "kept": ("body",),
    "offers": ("text",),
    "proposals": ("text",),
    "projects": ("called",),
    "outbox": ("error",),
    "sources": ("problem",),
}
_HOLDING_RULES = ("rules", "journal_rules", "offers", "injections")
_REDACTED_BY_OWN_MODULE = ("entries", "versions", "kept", "projects")
# Of two forms with one revision the more redacted wins, so these are queued with no new revision.
_QUEUED_AS = {
    "rules": ("rule", "pk = ?"),
    "rule_evidence": ("rule", "id = (SELECT rule FROM rule_evidence WHERE rowid = ?)"),
    "mail": ("mail", "pk = ?"),
}


@dataclass(frozen=True)
class Redaction:
    """A redactor, and the level that it puts in message revisions. Each new pattern or scrub raises
    the level.
    """

    level: int
    text: redact.Redactor

    @cached_property
    def redact_name(self) -> Callable[[str], str]:
        """Return a cached form of the redactor, for short strings that recur, such as tool names
        and paths.
        """
        return lru_cache(maxsize=4096)(self.text)

    def redact_message(self, message: Message) -> Message:
        """Return a message with its text, tool name and file paths redacted."""
        files = [self.text(path) for path in message.files]
        tool = message.tool and self.text(message.tool)
        return replace(message, text=self.text(message.text), tool=tool, files=files)

    def extend_policy(self, policy: Policy) -> Policy:
        """Return a policy that also lists each folder in its redacted form, which stored sessions
        may have.
        """
        exclude, only = (
            tuple(sorted({*folders, *map(self.text, folders)}))
            for folders in (policy.exclude, policy.only)
        )
        return replace(policy, exclude=exclude, only=only)


def select_scrubs(store: Store, condition: str = "TRUE", *values: object) -> list[Scrub]:
    """Return the scrubs (forgotten strings) that match an SQL condition."""
    rows = store.rows(f"SELECT id, length, ends, digest FROM scrubs WHERE {condition}", *values)
    return [
        Scrub(id=i, length=length, ends=ends, digest=digest) for i, length, ends, digest in rows
    ]


def display_redactor(store: Store, config: Config) -> Callable[[str], str]:
    """Return a redactor for text from git that is only displayed. This writes nothing to the store.

    If the user has no patterns and no forgotten strings, it changes nothing, not even what the
    built-in detectors would find.
    """
    in_force = redaction_patterns.active_patterns(store, config)
    strings = select_scrubs(store)
    return redact.Redactor(in_force, strings) if in_force or strings else str


def current_level(store: Store) -> int:
    """Return this machine's redaction level, which rises with each new pattern, scrub or built-in
    detector.
    """
    return _LEVEL.get(store)


def is_pass_due(store: Store) -> bool:
    """Return whether stored text is waiting to be redacted again."""
    return PASS_CURSOR.get(store) is not None


def load(store: Store, config: Config, *, is_pulled: bool = False) -> Redaction:
    """Return the current redactor. If it has a new pattern, scrub or detector, schedule a pass over
    stored text.

    `is_pulled` says that the new scrubs came from the service, so their effect need not be
    uploaded.
    """
    strings = select_scrubs(store)
    in_force = redaction_patterns.active_patterns(store, config)
    redactor = redact.Redactor(in_force, strings)
    # Patterns are remembered by their hash, since one may spell out the very secret.
    rules = {s.id for s in strings} | {stable_id(store.machine, p) for p in in_force}
    if _KNOWN_VERSION.get(store) < redact.VERSION or rules != set(_KNOWN_RULES.get(store)):
        with store.transaction():
            version = _KNOWN_VERSION.get(store)
            if version < redact.VERSION or rules - set(_KNOWN_RULES.get(store)):
                _schedule_pass(store, is_pulled=is_pulled)
            _KNOWN_VERSION.set(store, max(version, redact.VERSION))
            _KNOWN_RULES.set(store, sorted(rules))
    return Redaction(current_level(store), redactor)


def _schedule_pass(store: Store, *, is_pulled: bool) -> None:
    """Raise the redaction level, and have all stored text redacted again from the start.

    The results are uploaded, unless this pass and any unfinished one are only for scrubs or
    patterns from the service (`is_pulled`).
    """
    _IS_PASS_MUTED.set(store, is_pulled and (not is_pass_due(store) or _IS_PASS_MUTED.get(store)))
    _LEVEL.set(store, current_level(store) + 1)
    has_text = any(store.value(f"SELECT 1 FROM {table}") for table in ("sessions", *_TEXT_COLUMNS))
    PASS_CURSOR.set(store, 0 if has_text else None)


def redact_stored_text(store: Store, redaction: Redaction) -> int:
    """Redact all stored text again if a pass is due, and return how many messages changed.

    The transcript may be gone, so each result is stored and uploaded as a new revision, and a purge
    is scheduled. This first runs any pending cleanup of our own commands' output. It stops early if
    another process raises the redaction level.
    """
    own_output_cleanup.run_if_due(store)
    total = 0
    while (after := PASS_CURSOR.get(store)) is not None:
        with store.transaction(), outbox.muted(store, _IS_PASS_MUTED.get(store)):
            if current_level(store) != redaction.level:  # the process that raised it carries on
                return total
            keys = store.column("SELECT pk FROM messages WHERE pk > ? LIMIT ?", after, _BATCH_SIZE)
            changed = sum(_redact_stored_message(store, redaction, pk) for pk in keys)
            changed_others = 0 if keys else _redact_other_tables(store, redaction)
            if changed or changed_others:
                erasure.schedule_purge(store)
            PASS_CURSOR.set(store, keys[-1] if keys else None)
        total += changed
    return total


def mask_spans(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """Return the text with `mark` in place of each span. The spans must be in order, and may
    overlap.
    """
    parts = []
    done = 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], mark]
        done = max(done, end)
    return "".join(parts) + text[done:]


def iter_other_texts(store: Store) -> Iterator[tuple[str, str, int, str]]:
    """Yield the table, column, rowid and value of each stored text outside sessions and messages."""
    for table, columns in _TEXT_COLUMNS.items():
        for place in columns:
            column, _, field = place.partition(".")
            value = f"json_extract({column}, '$.{field}')" if field else column
            for row, text in store.rows(f"SELECT rowid, {value} FROM {table} WHERE {value} != ''"):
                yield table, place, row, text


def _write_text(store: Store, table: str, place: str, row: int, text: str) -> None:
    """Overwrite one text of a row. `place` is a column, or `column.field` for a field of JSON."""
    column, _, field = place.partition(".")
    value = f"json_set({column}, '$.{field}', ?)" if field else "?"
    store.run(f"UPDATE {table} SET {column} = {value} WHERE rowid = ?", text, row)


def _redact_stored_message(store: Store, redaction: Redaction, pk: int) -> int:
    """Redact the stored message with this primary key. Return 1 if it changed, else 0.

    A changed message gets a new revision and is queued for upload, unless the outbox is muted. If
    it held a forgotten string, the messages that may retell that are retracted.
    """
    old = messages.get_by_primary_key(store, pk)
    if not old:
        return 0
    new = redaction.redact_message(old)
    if new == old:
        return 0
    if store.is_muted:
        session_pk = sessions.primary_key(store, old.session) or 0
        changed, _ = messages.apply_remote(store, session_pk, [new], prefer_queued=False)
    else:
        parser, earlier, position = old.revision
        new.revision = parser, max(redaction.level, earlier + 1), position
        session = sessions.get(store, old.session)
        changed = messages.save(store, session, [new], None) if session else 0
    retellings.retract_after_arrival(store, old.session, [new])
    return changed


def _redact_other_tables(store: Store, redaction: Redaction) -> int:
    """Redact all stored text other than messages, queue the synced rows for upload, and return how
    many values changed.

    A transcript's checkpoint that needs redacting is cleared instead.
    """
    changed = kb.redact_again(store, redaction.text)  # a path must stay a path, and unique
    changed += deferred.redact_all(store, redaction.text)
    changed += projects.redact_names(store, redaction.text)
    changed += responses.redact_models(store, redaction.text)
    for table, place, row, text in iter_other_texts(store):
        if table in _REDACTED_BY_OWN_MODULE:
            continue
        if table in _HOLDING_RULES and place == "text":
            cleaned = change_redaction.redact_rules(text, redaction.text)
        else:
            cleaned = redaction.text(text)
        if cleaned != text:
            _write_text(store, table, place, row, cleaned)
            if table in _QUEUED_AS:
                outbox.add_rows(store, *_QUEUED_AS[table], row)
            changed += 1
    for session in sessions.select(store, "TRUE"):
        if (redacted := change_redaction.redact_change(session, redaction.text)) != session:
            sessions.upsert(store, redacted)
            changed += 1
    for pk, progress in store.rows("SELECT pk, progress FROM sources"):
        if redaction.text(progress) != progress:  # it names a branch and a folder
            store.run("UPDATE sources SET progress = '{}' WHERE pk = ?", pk)
            changed += 1
    return changed
