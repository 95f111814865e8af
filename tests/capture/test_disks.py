"""Dead mounts, and disks that do or do not ignore letter case and the form of accents."""

import json
import os
import sys
import unicodedata
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta import config, files
from recalletta.store.privacy import policy
from tests.support import disks
from tests.support.machine import eventually, git
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

CAFE = "café"
DECOMPOSED = unicodedata.normalize("NFD", CAFE)


def test_a_session_on_a_dead_mount_is_captured_and_holds_up_no_other(home, machine):
    shop = machine.repository()
    with disks.dead_mount(machine, home / "nas"):
        Claude(home, home / "nas/old").turn("imported from the mount")
        Claude(home, shop).turn("imported from the shop")
        machine.run("import")
        machine.run("monitor", "claude")
        (home / "link").symlink_to(home / "nas/old")
        Claude(home, home / "link").turn("watched on the mount")
        Claude(home, shop).turn("watched in the shop")
        eventually(lambda: len(machine.stored()) == 8)
        assert "does not answer" in str(machine.json("status")["warnings"])


def test_hooks_answer_and_capture_despite_a_dead_mount(home, machine):
    shop = machine.repository()
    machine.env["RECALLETTA_NO_DAEMON"] = "1"
    with disks.dead_mount(machine, home / "nas"):
        for folder in (home / "nas/old", shop):
            session = Claude(home, folder).turn(f"the lemur in {folder.name}")
            for event in ("SessionStart", "Stop"):
                payload = {"hook_event_name": event, "session_id": session.id, "cwd": str(folder)}
                payload |= {"transcript_path": str(session.path), "source": "startup"}
                machine.run("claude", program="recalletta-hook", stdin=json.dumps(payload))
        assert {"the lemur in old", "the lemur in shop"} <= {*machine.stored()}


def test_a_dead_mount_that_is_excluded_or_named_by_a_call_stops_nothing(home, machine):
    shop = machine.repository()
    with disks.dead_mount(machine, home / "nas"):
        machine.run("exclude", home / "nas/clients")
        Claude(home, home / "nas/clients/app").turn("the okapi")
        session = Claude(home, shop).prompt("the lemur")
        session.tool("Read", {"file_path": str(home / "nas/notes.txt")}, "Input/output error")
        machine.run("import")
        assert machine.found("lemur") == [session.id]
    assert machine.traces("okapi") == []


def test_what_may_be_private_on_a_dead_mount_waits_until_the_mount_is_back(home, machine):
    diary, shop = machine.repository("diary"), machine.repository()
    machine.run("project", "set", diary, "--local-only")
    git(home, "clone", "-q", diary, home / "nas/copy")
    with disks.dead_mount(machine, home / "nas") as namespace:
        waiting = Claude(home, home / "nas/copy").turn("the okapi")
        Claude(home, shop).turn("the lemur")
        assert "does not answer" in machine.run("import", code=1).stderr
        assert machine.stored() == ["the lemur", "Done."]
        namespace.unmount()
        machine.run("import")
        assert machine.found("okapi") == [waiting.id]
        assert machine.json("project", "show", home / "nas/copy")["local_only"]


def test_on_a_disk_that_ignores_case_two_spellings_are_one_folder(home, machine):
    disk = home / "disk"
    with disks.case_folding_disk(machine, disk) as namespace:
        namespace.run("mkdir", disk / "Shop", disk / "Diary", disk / "Open")
        machine.run("exclude", disk / "Shop")
        machine.run("exclude", disk / "Deleted")
        machine.run("project", "set", disk / "Diary", "--local-only", "--isolated")
        for folder in ("shop", "SHOP/src", "deleted/src"):
            Claude(home, disk / folder).turn("the okapi")
        Claude(home, disk / "DIARY").turn("the lemur")
        Claude(home, disk / "open").turn("the tapir")
        machine.run("import")
        listed = machine.json("project", "list")
        assert sorted((p["sessions"], p["local_only"], p["isolated"]) for p in listed) == [
            (1, False, False),
            (1, True, True),
        ]
        probe = (
            "import sys; from recalletta import files; print(*map(files.canonical, sys.argv[1:]))"
        )
        spelled = namespace.run(sys.executable, "-c", probe, disk / "sHoP", disk / "Shop").split()
        assert spelled[0] == spelled[1]
    assert machine.traces("okapi") == []


def test_on_a_disk_that_tells_spellings_apart_they_are_two_folders(home):
    names = ["Shop", "shop", CAFE, DECOMPOSED]
    for name in names:
        (home / name).mkdir()
    for excluded, used in product([*names, "SHOP"], names):
        rules = policy.from_settings(config.Config(capture_exclude=(str(home / excluded),)))
        assert rules.allows(str(home / used / "src")) == (excluded != used)


def test_a_repository_with_a_decomposed_name_is_read_and_found_by_either_form(
    home, machine, memory
):
    folder = machine.repository(DECOMPOSED, "git@example.com:acme/cafe.git")
    memory.take(Claude(home, folder).turn("hello"))
    assert machine.json("project", "show", folder.with_name(CAFE))["name"] == "acme/cafe"


@given(st.text(st.sampled_from("~/.a\0\ud800\udce9é\u0301") | st.characters(), max_size=30))
def test_any_text_has_a_canonical_form(path):
    assert files.is_within(canonical := files.canonical(path), canonical)


def test_links_resolve_as_the_system_resolves_them(home):
    (home / "a/b").mkdir(parents=True)
    for name, target in {"near": "a/b", "far": home / "a", "lost": "x/y", "a/up": ".."}.items():
        (home / name).symlink_to(target)
    for names in product(["a", "b", "near", "far", "lost", "up", "..", "."], repeat=3):
        assert files.canonical(path := os.path.join(*names)) == os.path.realpath(path)
    (home / "loop").symlink_to("loop")
    assert files.canonical("loop/x") == str(home / "loop/x")
