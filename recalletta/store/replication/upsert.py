"""Merging rules, entries, pins and mail from elsewhere into their tables.

Each function takes redacted changes whose project is here, and says whether anything changed.
"""

from collections.abc import Sequence

from msgspec.structs import asdict, astuple, replace

from recalletta import merge, times
from recalletta.model import ASSISTANT_ID_ENDING, Change, Entry, Mail, Pin, Rule, Version
from recalletta.store import erasure, kb, kb_versions, mail, outbox, pin_proposals, rules, sessions
from recalletta.store.database import Store, placeholders
from recalletta.store.replication import taught


def purge_if_cut(store: Store, stored: Change | None, result: Change) -> None:
    if stored and merge.erases(stored, result):
        erasure.schedule_purge(store, was_indexed=False)


def rule(store: Store, theirs: Rule, *, is_pulled: bool) -> bool:
    ours = next(iter(taught.rules(store, "id = ?", theirs.id)), None)
    result = _standing(store, merge.merged(ours, theirs), is_new=not ours)
    if result is None:
        if ours:
            rules.remove(store, ours.id)
        return bool(ours)
    if is_pulled and result.text == theirs.text:
        store.run("UPDATE rules SET is_pulled = 1 WHERE id = ?", result.id)
    if result == ours:
        return False
    fields = asdict(result)
    rules.put(store, rules.Rule(*(fields[name] for name in rules.Rule.__struct_fields__)))
    store.run(
        "UPDATE rules SET evidence_revision = ?, is_pulled = is_pulled OR ? WHERE id = ?",
        *(result.evidence_revision, is_pulled and not ours, result.id),
    )
    store.run("DELETE FROM rule_evidence WHERE rule = ?", result.id)
    for quote in result.evidence:
        store.run("INSERT INTO rule_evidence VALUES (?, ?, ?, ?)", result.id, *astuple(quote))
    store.run("DELETE FROM rule_overrides WHERE winner = ?", result.id)
    for loser in result.overrides:
        store.run("INSERT INTO rule_overrides VALUES (?, ?)", result.id, loser)
    store.run("INSERT OR IGNORE INTO unsettled VALUES (?)", result.id)
    outbox.add(store, "rule", "id = ?", result.id)
    purge_if_cut(store, ours, result)
    return True


def _standing(store: Store, rule: Rule, *, is_new: bool) -> Rule | None:
    """What is left of a rule after all that was forgotten, and all that grew too old here."""
    left = merge.without_sessions(rule, lambda session: erasure.is_erased(store, session))
    if left is None:
        return None
    said = [q for q in left.evidence if q.at > sessions.retired_until(store, q.session)]
    if is_new and left.confirmed_at is None and left.status != "rejected":
        has_lost = left.evidence or sessions.retired_until(store, left.session or "") >= 0
        if has_lost and not said:
            return None
    if left.status == "candidate" and left.stated_at <= sessions.retired_until(store, left.id):
        return None
    return replace(left, evidence=said)


def entry(store: Store, theirs: Entry) -> bool:
    """A new one has no place until `kb.settle_paths`, and is not seen before it has a version."""
    ours = next(iter(taught.entries(store, "id = ?", theirs.id)), None)
    if (result := merge.merged(ours, theirs)) == ours:
        return False
    store.run(
        """INSERT INTO entries (id, project, wanted, placed, path, folded, head, revision)
        VALUES (?1, ?2, ?3, ?4, ?1, ?1, '', 0) ON CONFLICT (id)
        DO UPDATE SET (project, wanted, placed, path, folded) = (?2, ?3, ?4, ?1, ?1)""",
        *(result.id, result.project, result.path, result.revision),
    )
    outbox.add(store, "entry", "id = ?", result.id)
    purge_if_cut(store, ours, result)
    return True


def versions(store: Store, entry: str, received: Sequence[Version]) -> bool:
    by_assistant = (version.id for version in received if version.id.endswith(ASSISTANT_ID_ENDING))
    if any(not taught.versions(store, "id = ?", version) for version in by_assistant):
        with pin_proposals.unpinning_if_changed(store, entry):
            return _add_versions(store, entry, received)
    return _add_versions(store, entry, received)


def _add_versions(store: Store, entry: str, received: Sequence[Version]) -> bool:
    changed = False
    for theirs in received:
        ours = next(iter(taught.versions(store, "id = ?", theirs.id)), None)
        if ours and (ours.entry != entry or merge.merged(ours, theirs).text == ours.text):
            continue
        store.run(
            """INSERT INTO versions (id, entry, parents, author, at, text, number) VALUES
                (?1, ?2, ?3, ?4, ?5, ?6, (SELECT count(*) + 1 FROM versions WHERE entry = ?2))
            ON CONFLICT (id) DO UPDATE SET text = ?6""",
            *(theirs.id, entry, " ".join(theirs.parents), theirs.author, theirs.at, theirs.text),
        )
        outbox.add(store, "version", "id = ?", theirs.id)
        purge_if_cut(store, ours, theirs)
        changed = True
    if changed:
        kb_versions.settle(store, entry)
    return changed


def pin(store: Store, theirs: Pin) -> bool:
    ours = next(iter(taught.pins(store, "id = ?", theirs.id)), None)
    if (result := merge.merged(ours, theirs)) == ours:
        return False
    kb.put_pin(store, result.id, result.pinned, result.revision)
    return True


def letter(store: Store, theirs: Mail) -> bool:
    """What would be pruned is not taken; but a wrong clock must not lose what still waits."""
    ours = next(iter(taught.mail(store, "id = ?", theirs.id)), None)
    is_too_old = theirs.sent_at < times.now() - mail.KEPT_DAYS * times.DAY
    if (result := merge.merged(ours, theirs)) == ours or (
        is_too_old and theirs.delivered_at and not ours
    ):
        return False
    store.run(
        f"""INSERT INTO mail ({", ".join(taught.MAIL)}) VALUES ({placeholders(taught.MAIL)})
        ON CONFLICT (id) DO UPDATE SET text = excluded.text, delivered_at = excluded.delivered_at""",
        *astuple(result),
    )
    outbox.add(store, "mail", "id = ?", result.id)
    purge_if_cut(store, ours, result)
    return True
