"""The store's redactor, and bringing stored text up to it when it learns something new."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from recalletta import merge, redact
from recalletta.config import Config
from recalletta.model import Message, Scrub, stable_id
from recalletta.store import (
    erasure,
    kb,
    messages,
    outbox,
    own_output_cleanup,
    projects,
    redaction_patterns,
    sessions,
)
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.replication import deferred

_BATCH = 500
# Every other table's columns with words in them, which a new rule must reach too.
_TEXTS = {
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
_DONE_APART = ("entries", "versions", "kept", "projects")
# Of two forms with one revision the better redacted stays, so these are queued as they are.
_QUEUED_AS = {
    "rules": ("rule", "pk = ?"),
    "rule_evidence": ("rule", "id = (SELECT rule FROM rule_evidence WHERE rowid = ?)"),
    "mail": ("mail", "pk = ?"),
}


@dataclass(frozen=True)
class Redaction:
    """A redactor, and the level that it gives to revisions. Each new rule raises the level."""

    level: int
    text: redact.Redactor

    @cached_property
    def name(self) -> Callable[[str], str]:
        """`text`, for the short strings that come again and again, such as tools and paths."""
        return lru_cache(maxsize=4096)(self.text)

    def message(self, message: Message) -> Message:
        files = [self.text(path) for path in message.files]
        tool = message.tool and self.text(message.tool)
        return replace(message, text=self.text(message.text), tool=tool, files=files)

    def policy(self, policy: Policy) -> Policy:
        """The policy as it applies to stored sessions, whose folders may have been redacted."""
        exclude, only = (
            tuple(sorted({*folders, *map(self.text, folders)}))
            for folders in (policy.exclude, policy.only)
        )
        return replace(policy, exclude=exclude, only=only)


def scrubs(store: Store, condition: str = "TRUE", *values: object) -> list[Scrub]:
    rows = store.rows(f"SELECT id, length, ends, digest FROM scrubs WHERE {condition}", *values)
    return [
        Scrub(id=i, length=length, ends=ends, digest=digest) for i, length, ends, digest in rows
    ]


def for_display(store: Store, config: Config) -> Callable[[str], str]:
    """The user's patterns and forgotten strings, for text that git gave. It writes nothing."""
    in_force, strings = redaction_patterns.in_force(store, config), scrubs(store)
    return redact.Redactor(in_force, strings) if in_force or strings else str


def level(store: Store) -> int:
    return store.get("redaction_level", 0)  # type: ignore[no-any-return]


def is_due(store: Store) -> bool:
    return store.get("redact_after") is not None


def current(store: Store, config: Config, *, is_pulled: bool = False) -> Redaction:
    """Today's redactor. If it has a rule that stored text has not met, `catch_up` has work.

    `is_pulled` says that the new rules are the service's scrubs, whose effect is no news to it.
    """
    strings = scrubs(store)
    in_force = redaction_patterns.in_force(store, config)
    redactor = redact.Redactor(in_force, strings)
    # Patterns are remembered by their hash, since one may spell out the very secret.
    rules = {s.id for s in strings} | {stable_id(store.machine, p) for p in in_force}
    if (store.get("redactor", 0) < redact.VERSION) or rules != set(
        store.get("redaction_rules", [])
    ):
        with store.transaction():
            version, known = store.get("redactor", 0), set(store.get("redaction_rules", []))
            if version < redact.VERSION or rules - known:
                is_quiet = is_pulled and (not is_due(store) or store.get("redact_quietly"))
                store.set("redact_quietly", bool(is_quiet))
                store.set("redaction_level", level(store) + 1)
                has_text = any(store.value(f"SELECT 1 FROM {t}") for t in ("sessions", *_TEXTS))
                store.set("redact_after", 0 if has_text else None)
            store.set("redactor", max(version, redact.VERSION))
            store.set("redaction_rules", sorted(rules))
    return Redaction(level(store), redactor)


def catch_up(store: Store, redaction: Redaction) -> int:
    """Redact stored text again if that is due, and return how many messages changed.

    The transcript may be gone, so the result is stored and uploaded as a revision.
    """
    own_output_cleanup.remove(store)
    total = 0
    while (after := store.get("redact_after")) is not None:
        with store.transaction(), outbox.muted(store, store.get("redact_quietly", False)):
            if level(store) != redaction.level:  # whoever raised it carries on
                return total
            keys = store.column("SELECT pk FROM messages WHERE pk > ? LIMIT ?", after, _BATCH)
            changed = sum(_redact_message(store, redaction, pk) for pk in keys)
            if changed + (0 if keys else _redact_the_rest(store, redaction)):
                erasure.schedule_purge(store)
            store.set("redact_after", keys[-1] if keys else None)
        total += changed
    return total


def masked(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """The text with a mark in place of each span. The spans are in order, and may overlap."""
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], mark]
        done = max(done, end)
    return "".join(parts) + text[done:]


def other_texts(store: Store) -> Iterator[tuple[str, str, int, str]]:
    """Each text outside sessions, after its table, column and row."""
    for table, columns in _TEXTS.items():
        for place in columns:
            column, _, field = place.partition(".")
            value = f"json_extract({column}, '$.{field}')" if field else column
            for row, text in store.rows(f"SELECT rowid, {value} FROM {table} WHERE {value} != ''"):
                yield table, place, row, text


def _rewrite(store: Store, table: str, place: str, row: int, text: str) -> None:
    column, _, field = place.partition(".")
    value = f"json_set({column}, '$.{field}', ?)" if field else "?"
    store.run(f"UPDATE {table} SET {column} = {value} WHERE rowid = ?", text, row)


def _redact_message(store: Store, redaction: Redaction, pk: int) -> int:
    old = messages.by_key(store, pk)
    if not old or (new := redaction.message(old)) == old:
        return 0
    if store.is_muted:
        return messages.take(
            store, sessions.key(store, old.session) or 0, [new], prefer_queued=False
        )[0]
    parser, earlier, position = old.revision
    new.revision = parser, max(redaction.level, earlier + 1), position
    session = sessions.get(store, old.session)
    return messages.put(store, session, [new], None) if session else 0


def _redact_the_rest(store: Store, redaction: Redaction) -> int:
    changed = kb.redact_again(store, redaction.text)  # a path must stay a path, and unique
    changed += deferred.redact_again(store, redaction.text)
    changed += projects.redact_again(store, redaction.text)
    for table, place, row, text in other_texts(store):
        if table not in _DONE_APART and (cleaned := redaction.text(text)) != text:
            _rewrite(store, table, place, row, cleaned)
            if table in _QUEUED_AS:
                outbox.add(store, *_QUEUED_AS[table], row)
            changed += 1
    for session in sessions.select(store, "TRUE"):
        if (redacted := merge.redacted(session, redaction.text)) != session:
            sessions.put(store, redacted)
            changed += 1
    for pk, progress in store.rows("SELECT pk, progress FROM sources"):
        if redaction.text(progress) != progress:  # it names a branch and a folder
            store.run("UPDATE sources SET progress = '{}' WHERE pk = ?", pk)
            changed += 1
    return changed
