"""Upserts that merge remote rules, entries, versions, pins and mail into their tables.

Each takes redacted changes whose project is stored, and returns whether anything changed.
"""

from collections.abc import Sequence

from msgspec.structs import asdict, astuple, replace

from recalletta import sync_conflicts, times
from recalletta.model import ASSISTANT_ID_ENDING, Change, Entry, Mail, Pin, Rule, Version
from recalletta.store import (
    erasure,
    kb_versions,
    mail,
    outbox,
    pin_proposals,
    pins,
    rules,
    sessions,
)
from recalletta.store.database import Store, placeholders
from recalletta.store.replication import serialize


def purge_if_text_removed(store: Store, stored: Change | None, result: Change) -> None:
    """Schedule a purge if a row's new form has lost text that its stored form had, as by redaction."""
    if stored and sync_conflicts.removes_text(stored, result):
        erasure.schedule_purge(store, was_indexed=False)


def upsert_rule(store: Store, remote: Rule, *, is_pulled: bool) -> bool:
    """Merge a remote rule, with its quotes and overrides, into the store. Return whether anything
    changed.

    A changed rule is marked for a conflict check, and queued for upload unless the outbox is muted.
    The stored rule is deleted if forgetting or retention leaves nothing of it. `is_pulled` means
    that it came from the service, not from an export.
    """
    stored = next(iter(serialize.select_rules(store, "id = ?", remote.id)), None)
    result = _strip_forgotten_and_expired(
        store, sync_conflicts.merge_changes(stored, remote), is_new=not stored
    )
    if result is None:
        if stored:
            rules.remove(store, stored.id)
        return bool(stored)
    if is_pulled and result.text == remote.text:
        store.run("UPDATE rules SET is_pulled = 1 WHERE id = ?", result.id)
    if result == stored:
        return False
    fields = asdict(result)
    rules.put(store, rules.RuleRow(*(fields[name] for name in rules.RuleRow.__struct_fields__)))
    store.run(
        "UPDATE rules SET evidence_revision = ?, is_pulled = is_pulled OR ? WHERE id = ?",
        result.evidence_revision,
        is_pulled and not stored,
        result.id,
    )
    store.run("DELETE FROM rule_evidence WHERE rule = ?", result.id)
    for quote in result.evidence:
        store.run("INSERT INTO rule_evidence VALUES (?, ?, ?, ?)", result.id, *astuple(quote))
    store.run("DELETE FROM rule_overrides WHERE winner = ?", result.id)
    for loser in result.overrides:
        store.run("INSERT INTO rule_overrides VALUES (?, ?)", result.id, loser)
    store.run("INSERT OR IGNORE INTO unsettled VALUES (?)", result.id)
    outbox.add_rows(store, "rule", "id = ?", result.id)
    purge_if_text_removed(store, stored, result)
    return True


def _strip_forgotten_and_expired(store: Store, rule: Rule, *, is_new: bool) -> Rule | None:
    """Return a rule without its quotes of forgotten or expired sessions, or None if it must not be
    stored.

    That is so for an unconfirmed rule that has lost all its evidence, and for a candidate that
    expired here. Evidence lost to retention counts for this only if the rule is not stored yet
    (`is_new`).
    """
    left = sync_conflicts.drop_forgotten_evidence(
        rule, lambda session: erasure.is_erased(store, session)
    )
    if left is None:
        return None
    quotes = [q for q in left.evidence if q.at > sessions.expired_until(store, q.session)]
    if is_new and left.confirmed_at is None and left.status != "rejected":
        has_lost = left.evidence or sessions.expired_until(store, left.session or "") >= 0
        if has_lost and not quotes:
            return None
    if left.status == "candidate" and left.stated_at <= sessions.expired_until(store, left.id):
        return None
    return replace(left, evidence=quotes)


def upsert_entry(store: Store, remote: Entry) -> bool:
    """Insert or update a remote entry's project and path, and return whether it changed.

    A change is queued for upload unless the outbox is muted. The caller must then assign unique
    paths. An entry is invisible until it has a version.
    """
    stored = next(iter(serialize.select_entries(store, "id = ?", remote.id)), None)
    if (result := sync_conflicts.merge_changes(stored, remote)) == stored:
        return False
    store.run(
        """INSERT INTO entries (id, project, wanted, placed, path, folded, head, revision)
        VALUES (?1, ?2, ?3, ?4, ?1, ?1, '', 0) ON CONFLICT (id)
        DO UPDATE SET (project, wanted, placed, path, folded) = (?2, ?3, ?4, ?1, ?1)""",
        result.id,
        result.project,
        result.path,
        result.revision,
    )
    outbox.add_rows(store, "entry", "id = ?", result.id)
    purge_if_text_removed(store, stored, result)
    return True


def upsert_versions(store: Store, entry: str, received: Sequence[Version]) -> bool:
    """Store an entry's remote versions, choose its current one, and return whether any was new or
    changed.

    If a new version that an assistant wrote changes a pinned entry's text, unpin the entry and
    propose to pin it again.
    """
    by_assistant = (version.id for version in received if version.id.endswith(ASSISTANT_ID_ENDING))
    if any(not serialize.select_versions(store, "id = ?", version) for version in by_assistant):
        with pin_proposals.unpin_if_changed(store, entry):
            return _add_versions(store, entry, received)
    return _add_versions(store, entry, received)


def _add_versions(store: Store, entry: str, received: Sequence[Version]) -> bool:
    """Insert an entry's new versions, update redacted ones, and choose its current version. Return
    whether any changed.

    Changes are queued for upload unless the outbox is muted, and removed text schedules a purge.
    """
    changed = False
    for remote in received:
        stored = next(iter(serialize.select_versions(store, "id = ?", remote.id)), None)
        if stored and (
            stored.entry != entry
            or sync_conflicts.merge_changes(stored, remote).text == stored.text
        ):
            continue
        store.run(
            """INSERT INTO versions (id, entry, parents, author, at, text, number) VALUES
                (?1, ?2, ?3, ?4, ?5, ?6, (SELECT count(*) + 1 FROM versions WHERE entry = ?2))
            ON CONFLICT (id) DO UPDATE SET text = ?6""",
            remote.id,
            entry,
            " ".join(remote.parents),
            remote.author,
            remote.at,
            remote.text,
        )
        outbox.add_rows(store, "version", "id = ?", remote.id)
        purge_if_text_removed(store, stored, remote)
        changed = True
    if changed:
        kb_versions.renumber(store, entry)
    return changed


def upsert_pin(store: Store, remote: Pin) -> bool:
    """Merge a remote pin into the store, and return whether it changed."""
    stored = next(iter(serialize.select_pins(store, "id = ?", remote.id)), None)
    if (result := sync_conflicts.merge_changes(stored, remote)) == stored:
        return False
    pins.put_pin(store, result.id, result.pinned, result.revision)
    return True


def upsert_mail(store: Store, remote: Mail) -> bool:
    """Insert or update a remote mail, and return whether it changed.

    Skip a delivered mail that is new here and old enough to be pruned. Always store an undelivered
    one, because the sender's clock may be wrong.
    """
    stored = next(iter(serialize.select_mail(store, "id = ?", remote.id)), None)
    is_too_old = remote.sent_at < times.now() - mail.RETENTION_DAYS * times.DAY
    result = sync_conflicts.merge_changes(stored, remote)
    if result == stored or (is_too_old and remote.delivered_at and not stored):
        return False
    columns = serialize.MAIL_COLUMNS
    store.run(
        f"""INSERT INTO mail ({", ".join(columns)}) VALUES ({placeholders(columns)})
        ON CONFLICT (id) DO UPDATE SET text = excluded.text, delivered_at = excluded.delivered_at""",
        *astuple(result),
    )
    outbox.add_rows(store, "mail", "id = ?", result.id)
    purge_if_text_removed(store, stored, result)
    return True
