"""Entries that were written, moved and erased on machines that did not know of each other."""

from recalletta.context import kb_section
from recalletta.store import kb, pins


def edited_on_both(fleet, ann, ben):
    ann.write("deploy.md", "First")
    fleet.sync()
    ann.write("deploy.md", "Ann's")
    ben.write("deploy.md", "Ben's")
    return fleet.agreed()["entries"][0]


def test_concurrent_edits_are_both_kept_until_the_next_settles_them(fleet, ann, ben):
    entry = edited_on_both(fleet, ann, ben)
    current, rival, _ = kb.list_versions(ben.store, entry)
    assert {current.text, rival.text} == {"Ann's", "Ben's"}
    assert (entry.version, entry.concurrent) == (current, (rival.number,))
    assert "read_entry with version 2" in kb_section.format_entry_label(entry)

    ben.write("deploy.md", current.text)  # choosing one of them is an edit too
    (entry,) = fleet.agreed()["entries"]
    assert (entry.version.number, entry.concurrent) == (4, ())
    assert {*entry.version.parents.split()} == {current.id, rival.id}


def test_commands_say_how_to_read_the_concurrent_version(fleet, ann, ben, machine):
    entry = edited_on_both(fleet, ann, ben)
    there = {"RECALLETTA_DATA_DIR": str(ben.folder / "data")}
    shown = machine.run("kb", "show", "deploy", env=there)
    advised = shown.stderr.partition("(recalletta ")[2].partition(")")[0].split()
    other = machine.run(*advised, env=there)
    assert shown.stdout.strip() == entry.version.text
    assert {shown.stdout.strip(), other.stdout.strip()} == {"Ann's", "Ben's"}
    assert "concurrent" in machine.run("kb", "list", env=there).stdout


def test_an_edit_made_after_seeing_another_wins_though_its_clock_is_behind(fleet, ann, ben):
    pins.set_pin(ann.store, ann.write("deploy.md", "Ann's").id, True)
    fleet.sync()
    pins.set_pin(ben.store, ben.write("deploy.md", "Ben's").id, False)
    (entry,) = fleet.agreed()["entries"]
    assert (entry.version.text, entry.concurrent, entry.pinned) == ("Ben's", (), False)


def test_the_same_edit_on_two_machines_is_no_conflict(fleet, ann, ben):
    ann.write("deploy.md", "First")
    fleet.sync()
    for replica in (ann, ben):
        replica.write("deploy.md", "Second")
    assert fleet.agreed()["entries"][0].concurrent == ()


def test_a_move_and_an_edit_both_hold(fleet, ann, ben):
    entry = ann.write("old.md", "First")
    fleet.sync()
    kb.move(ben.store, entry, None, "new.md")
    ann.write("old.md", "Second")
    assert [(e.path, e.version.text) for e in fleet.agreed()["entries"]] == [("new.md", "Second")]


def test_two_entries_made_at_one_path_stay_two_and_stay_put(fleet, ann, ben):
    first, second = sorted(
        (ann.write("Notes.md", "Ann's"), ben.write("Notes.md", "Ben's")), key=lambda e: e.id
    )
    marked = f"Notes-{second.id[:6]}.md"
    assert [entry.path for entry in fleet.agreed()["entries"]] == ["Notes.md", marked]
    kb.erase(ben.store, first)
    assert [entry.path for entry in fleet.agreed()["entries"]] == [marked]


def test_an_erased_entry_does_not_come_back_with_edits_made_offline(fleet, ann, ben):
    entry = ben.write("deploy.md", "The walrus is first")
    fleet.sync()
    kb.erase(ben.store, entry)
    ben.push()
    pins.set_pin(ann.store, ann.write("deploy.md", "The walrus is later").id, True)
    kb.move(ann.store, entry, None, "walrus.md")
    agreed = fleet.agreed()
    assert agreed["entries"] == agreed["pins"] == []
    assert not any(replica.holds("walrus") for replica in (ann, ben))
