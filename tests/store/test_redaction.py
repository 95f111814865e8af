"""A forgotten string leaves every column of the schema, and a new column cannot be overlooked."""

from msgspec.structs import replace

from recalletta import config
from recalletta.actions import forget
from recalletta.history import digest, setback_scan
from recalletta.model import Project, Usage, Version
from recalletta.store import (
    kb,
    maintenance_journal,
    merged_projects,
    projects,
    responses,
    rules,
    sessions,
)
from recalletta.store.replication import deferred
from recalletta.store.sqlite import decompress_text
from tests.support.transcripts import Claude

WORD = "quokka77"
# Ids, hashes, names of users and programs, and words of our own.
WORDLESS = """
    aliases: project
    arriving_sessions: spare
    choices: id kind listed_as
    declined: id
    entries: id project head concurrent share owner
    entry_tombstones: id
    injections: session agent event items
    journal: id action actor sessions links
    journal_rules: change rule
    kept: kind id needs
    mail: id machine sender agent recipient lease
    merges: id target
    messages: id type call stopped
    meta: key
    offers: origin id share
    outbox: kind state
    pins: id
    projects: id
    proposals: id target action
    provenance: id kind account
    responses: id
    retired: id
    roots: agent
    rule_evidence: rule session
    rule_overrides: winner loser
    rule_tombstones: id
    rules: id project status source session superseded_by author
    scrubs: id ends digest
    session_gaps: session
    sessions: id agent session_id project parent relation origin share owner spare planned_in
    set_aside: kind id error
    setbacks: kind
    shares: id owner project
    sources: agent
    summaries: session change
    tasks: id kind project session state actor
    tombstones: id
    unsettled: rule
    usage: provider kind
    versions: id entry author parents
    windows: agent
"""
# Folders, remotes and transcripts' paths, by which things are found, and the user's own patterns.
# See docs/privacy.md.
FOUND_BY = """
    choices: body
    gaps: name
    history: name
    meta: value
    periods: policy
    roots: path
    shares: remotes
    sources: path
"""
# Here a plain row will do, with the word in each column that may have words.
PLAIN = ("aliases", "injections", "mail", "offers", "outbox", "rule_evidence", "summaries", "tasks")
PLAIN += ("proposals",)


def listed(text):
    lines = (line.replace(":", "").split() for line in text.strip().splitlines())
    return {(table, column) for table, *columns in lines for column in columns}


def types(store):
    return {
        (table, column): kind
        for table in store.column("SELECT name FROM sqlite_schema WHERE type = 'table'")
        for column, kind in store.rows("SELECT name, type FROM pragma_table_info(?)", table)
        if not table.startswith("sqlite_")
    }


def holding(store):
    return {
        (table, column)
        for table, column in types(store)
        for value in store.column(f'SELECT "{column}" FROM {table}')
        if WORD
        in (decompress_text(value) if (table, column) == ("messages", "body") else str(value))
    }


def plant(home, memory, worded):
    store, transcript = memory.store, Claude(home, home / "shop")
    transcript.branch = WORD
    transcript.turn(f"Mend {WORD} at once").edit(f"{WORD}.py", f"import {WORD}")
    memory.take(transcript.tool(WORD, {}, "fine").turn(f"Don't import anything in {WORD}.py"))
    setback_scan.update(store)
    session = memory.session(transcript.id)
    digest.get_or_build(store, session.id)
    store.run("""UPDATE sessions SET cwd = ?1, "commit" = ?1, tags = json_array(?1)""", WORD)
    usage = responses.save(store, session.id, {"first": Usage(WORD, at=1)})
    sessions.save(store, replace(sessions.get(store, session.id), usage=usage))
    store.run("UPDATE sources SET problem = ?", WORD)
    projects.save(store, replace(projects.get(store, session.project), name=WORD))
    merged_projects.save(store, Project(id="a" * 32, name=WORD, merged_into=session.project))
    kb.add_version(store, None, f"{WORD}.md", WORD, "user", terms=WORD)
    waiting = Version(id="b" * 32, entry="c" * 32, author="user", at=1, text=WORD)
    deferred.add(store, waiting, waiting.entry, is_pulled=True)
    rule = rules.RuleRow("d" * 32, None, f"Use {WORD}", "candidate", "scan", file=f"{WORD}.md")
    rules.save(store, rule)
    with maintenance_journal.record_change(store, "refined", "agent"):
        rules.save(store, replace(rules.get(store, rule.id), text=f"Always use {WORD}"))
    for table in PLAIN:
        row = {c: WORD if (t, c) in worded else 9 for t, c in types(store) if t == table}
        marks = ", ".join("?" * len(row))
        store.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())


def test_a_forgotten_string_leaves_every_column_that_can_hold_words(home, machine, memory):
    store = memory.store
    texts = {place for place, kind in types(store).items() if kind != "INTEGER"}
    exempt = listed(WORDLESS) | listed(FOUND_BY)
    assert exempt <= texts
    plant(home, memory, texts - exempt)
    assert holding(store) == texts - exempt, "plant the word in a new column, or list it above"
    forget.erase_selection(store, config.load(), forget.select_text(store, WORD), None)
    assert holding(store) == set()
    assert machine.traces(WORD) == []


def test_a_string_is_found_where_only_the_journal_still_has_it(memory):
    store = memory.store
    rule = rules.RuleRow("d" * 32, None, "Use tabs", "candidate", "scan", file=f'a "{WORD}".md')
    rules.save(store, rule)
    with maintenance_journal.record_change(store, "expired", "cleanup") as change:
        store.run("DELETE FROM rules")
    forget.erase_selection(store, config.load(), forget.select_text(store, f'"{WORD}"'), None)
    assert holding(store) == set()
    maintenance_journal.undo(store, change)
    assert rules.get(store, rule.id).file == "a [REDACTED:forgotten].md"
