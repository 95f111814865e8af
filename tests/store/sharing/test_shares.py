"""Teammates and a real service."""

import sqlite3
from contextlib import closing, suppress

import httpx
import pytest

from recalletta.mcp.tool_declarations import TOOLS
from recalletta.model import stable_id
from recalletta.store.sharing.shares import StoredShare
from tests.store.recovery.test_salvage import HARMS, spoil
from tests.support.hooks import fire
from tests.support.invokers import AGENT
from tests.support.machine import eventually
from tests.support.transcripts import Claude
from tests.sync.test_account_restore import Backup

pytestmark = pytest.mark.slow

RULE = "Never deploy the axolotl on Fridays"
LINE = "RATE = read_the_rate_from_the_table()\n"


@pytest.fixture
def join(person, service):
    keys = {}

    def join(name, machine=None):
        someone = person(machine or name)
        someone.name = name
        someone.key = keys[name] = keys.get(name) or service.create_key(name)
        someone.says("login", service.url, "--key", someone.key)
        return someone

    return join


def sync(*people):
    for someone in people:
        someone.says("sync")


def share(owner, reader, *options):
    """Share with the reader, who accepts. Returns what the owner is told."""
    said = owner.says("project", "share", reader.name, *options)
    reader.says("project", "accept", owner.name)
    return said


def teach(alice):
    """A rule, an entry and a session to share, and some of each that is not. Returns the ids."""
    alice.says("correct", RULE)
    alice.says("review", "Feed the dugong before each release")
    alice.says("correct", "--global", "Always greet the dugong")
    alice.says("kb", "add", "--global", "home", "The dugong lives here.")
    entry = alice.data_of("kb", "add", "deploy", "Staging is behind the wombat gateway.")
    alice.says("pin", "deploy")
    alice.keep(Claude(alice.home, alice.repository("blog")).turn("Write about the dugong"))
    work = Claude(alice.home, alice.cwd).prompt("Fix the quokka rounding in the invoice totals")
    return alice.keep(work.edit("a.py", LINE).reply("The quokka rounds half up now.")), entry


def heard(bob, session):
    """Which tools give away each word."""
    calls = [
        *(("search", {"query": word, "project": "all"}) for word in ("invoice totals", "staging")),
        ("search", {"query": "deploy Fridays release greet lives write", "project": "all"}),
        ("recent_sessions", {"project": "all"}),
        ("read_session", {"id": session}),
        ("start_context", {}),
        ("why", {"file": "a.py", "line": 1}),
        ("read_entry", {}),
        ("read_entry", {"path": "deploy"}),
        ("read_entry", {"path": "home"}),
        ("live_sessions", {"project": "all"}),
        ("send_message", {"to": session, "text": "Hello"}),
        ("read_inbox", {}),
        ("claim_task", {}),
        ("complete_task", {"id": session, "answer": "{}"}),
        ("report_correction", {"rule": "Keep commits small"}),
        ("write_entry", {"path": "mine", "text": "Mine."}),
        ("forget", {"id": "deploy"}),
    ]
    assert {name for name, _ in calls} == set(TOOLS)
    found = {}
    for name, arguments in calls:
        text = bob.tool(name, **arguments)
        for word in (w for w in ("quokka", "wombat", "axolotl", "dugong") if w in text):
            assert "teammate alice's, not the user's" in text
            found.setdefault(word, set()).add(name)
    return found


def test_every_tool_gives_what_the_share_covers_and_nothing_before_or_after(join):
    alice, bob = join("alice").clone(), join("bob").clone()
    (bob.cwd / "a.py").write_text(LINE)
    session, _ = teach(alice)
    sync(alice, bob)
    assert heard(bob, session) == {}

    said = share(alice, bob)
    assert "1 active rule\n" in said and "1 entry" in said and "Not shared: sessions" in said
    sync(bob)
    entries = {"wombat": {"search", "start_context", "read_entry"}}
    assert heard(bob, session) == entries
    assert (RULE, "candidate", "alice") in bob.rules()
    assert bob.data_of("pin", "--list") == bob.traces("quokka") == []

    assert "1 session in full" in share(alice, bob, "--sessions")
    sync(bob)
    readers = {"search", "recent_sessions", "read_session", "start_context", "why"}
    assert heard(bob, session) == entries | {"quokka": readers}
    assert [(s["id"], s["owner"]) for s in bob.data_of("history", "list")] == [(session, "alice")]
    assert [hit["owner"] for hit in bob.data_of("search", "quokka wombat")] == ["alice"] * 2
    assert bob.sql("SELECT * FROM mail") == bob.traces("dugong") == []
    (given,) = bob.data_of("project", "shares")["received"]
    assert (given["owner"], given["project"], given["scope"]) == ("alice", "acme/shop", "sessions")

    for flag, is_held in (("--local-only", False), ("--no-local-only", True)):
        bob.says("project", "set", flag)
        sync(bob)
        assert bool(bob.traces("quokka")) == bool(bob.traces("wombat")) == is_held

    alice.says("project", "unshare", "bob")
    sync(bob)
    assert heard(bob, session) == {}
    assert bob.traces("quokka") == bob.traces("wombat") == bob.traces("axolotl") == []
    assert "Mine." in bob.says("kb", "show", "mine")


def test_nothing_arrives_before_the_user_accepts_and_no_agent_does_it_for_them(join, monkeypatch):
    alice, bob = join("alice").clone(), join("bob").clone()
    session, _ = teach(alice)
    assert "project accept alice" in alice.says("project", "share", "bob", "--sessions")
    alice.clone("numbat").says("project", "share", "bob")
    sync(bob)
    assert heard(bob, session) == {} and bob.data_of("search", "--remote", "quokka") == []
    assert not any(map(bob.traces, ("quokka", "wombat", "axolotl", "numbat")))
    assert "2 shares from teammates" in bob.says("status")
    assert "alice's acme/numbat (example.com/acme/numbat)" in bob.says("project", "shares")

    with monkeypatch.context() as agent:
        agent.setenv(*next(iter(AGENT.items())))
        assert "Only the user" in bob.refused("project", "accept", "alice", "--yes")
        assert "Only the user" in bob.refused("project", "share", "alice")
        assert "alice" not in bob.says("project", "shares") + bob.says(
            "project", "shares", "--json"
        )
    assert "--yes" in bob.refused("project", "accept")

    bob.says("project", "accept", "alice", "-r", ".")
    sync(bob)
    assert bob.traces("quokka") and not bob.traces("numbat")
    assert "Declined 1 share" in bob.says("project", "leave", "alice", "-r", "numbat")
    assert bob.traces("quokka") and "from teammates" not in bob.says("status")


def test_a_wider_share_waits_while_the_accepted_one_goes_on(join):
    alice, bob = join("alice").clone(), join("bob")
    teach(alice)
    share(alice, bob)
    alice.says("project", "share", "bob", "--sessions")
    sync(bob)
    assert bob.traces("wombat") and not bob.traces("quokka")
    alice.says("project", "unshare", "bob")
    assert "No such share" in bob.refused("project", "accept", "alice")


def test_share_and_leave_say_the_same_of_a_name_that_has_no_account(join):
    alice, _ = join("alice").clone(), join("bob")

    def said(name):
        calls = [("share", name), ("shares",), ("unshare", name), ("leave", name), ("shares",)]
        calls.append(("leave", name, "--undo"))
        return [alice.says("project", *call).replace(name, "NAME") for call in calls]

    assert said("bob") == said("zed")


def test_a_service_that_records_no_acceptance_gives_nothing(join, monkeypatch):
    """Its answers are today's without `accepted`, and it has no route to accept by."""
    alice, bob = join("alice").clone(), join("bob")
    teach(alice)
    share(alice, bob, "--sessions")
    request = httpx.Client.request

    def as_before(client, method, url, **options):
        answer = request(client, method, url.replace("/accept", "/unknown"), **options)
        content = answer.content.replace(b'"accepted":true,', b"")
        return httpx.Response(answer.status_code, content=content)

    monkeypatch.setattr(httpx.Client, "request", as_before)
    sync(bob)
    assert bob.traces("quokka") == bob.data_of("search", "--remote", "quokka") == []
    assert "1 share from teammates" in bob.says("status")
    assert "too old" in bob.refused("project", "accept", "alice")


def test_a_copy_follows_its_owner_and_never_goes_back_or_out(join, service):
    alice, bob = join("alice").clone(), join("bob")
    session, _ = teach(alice)
    other = alice.keep(Claude(alice.home, alice.cwd).turn("Tune the pangolin cache"))
    share(alice, bob, "--sessions")
    sync(bob)
    assert [p["name"] for p in bob.data_of("project", "list")] == ["acme/shop"]

    bob.says("forget", "--text", "--yes", stdin="half up")
    bob.says("logout")
    assert bob.data_of("project", "list") == bob.traces("quokka") == bob.traces("wombat") == []
    bob.says("login", service.url, "--key", bob.key)
    sync(bob, bob)
    assert "The quokka rounds [" in bob.says("show", session)
    page = service.client(bob.key).post("/v1/feed", json={}).json()
    own = [c["kind"] for group in page["groups"] if not group["share"] for c in group["changes"]]
    assert set(own) == {"scrub"}
    assert not any(word in bob.says("export") for word in ("quokka", "wombat", "axolotl", "shop"))
    assert "is alice's" in bob.refused("export", session)

    alice.says("forget", "--text", "--yes", stdin="quokka")
    alice.says("forget", "--text", "--yes", stdin="wombat")
    alice.says("forget", other, "--yes")
    alice.says("reject", alice.rule("axolotl"))
    sync(alice, bob)
    assert not any(map(bob.traces, ("quokka", "wombat", "pangolin", "axolotl")))
    assert "gateway" in bob.says("kb", "show", "deploy", "-r", "shop")

    assert "for you alone" in bob.says("forget", session, "--yes")
    assert "erased your copy" in bob.says("project", "leave", "alice", "-r", "shop")
    assert bob.traces("gateway") == alice.data_of("project", "shares")["given"] == []
    bob.says("project", "leave", "alice", "--undo")
    share(alice, bob, "--sessions")
    laptop = join("bob", "laptop")
    sync(bob, laptop, alice)
    assert bob.traces("gateway") and laptop.traces("gateway")
    assert bob.data_of("history", "list") == laptop.data_of("history", "list") == []
    assert "invoice totals" in alice.says("show", session)
    laptop.says("login", service.url, "--key", service.create_key("carol"))
    assert laptop.traces("gateway") == []


def test_whoever_was_left_can_share_nothing_new_until_the_reader_undoes_it(join):
    alice, bob = join("alice"), join("bob")
    for name in ("shop", "blog", "wiki"):
        alice.clone(name).says("kb", "add", "note", f"The wombat of the {name}.")
        share(alice, bob)
        if name != "wiki":
            sync(bob)
    assert "does not share" in bob.refused("project", "leave", "carol", "-r", "shop")
    bob.says("project", "leave", "alice", "-r", "shop")
    alice.says("project", "share", "bob", "-r", "shop")
    assert "No such share" in bob.refused("project", "accept", "alice")
    assert len(bob.data_of("project", "shares")["received"]) == 2

    assert len(bob.data_of("project", "leave", "alice")["shares"]) == 2
    alice.clone("new").says("project", "share", "bob")
    nothing = {"given": [], "received": [], "waiting": []}
    assert bob.data_of("project", "shares") == nothing | {"refused": ["alice"]}
    assert bob.traces("wombat") == []
    bob.says("project", "leave", "alice", "--undo")
    share(alice, bob, "-r", "shop")
    sync(bob)
    assert bob.traces("wombat")


def test_a_remote_search_brings_back_nothing_that_the_reader_forgot(join):
    alice, bob = join("alice").clone(), join("bob")
    for text in ("Fix the quokka", "The quokka has a pangolin, and much else besides"):
        alice.keep(Claude(alice.home, alice.cwd).turn(text))
    share(alice, bob, "--sessions")
    sync(bob)
    best, other = bob.data_of("search", "--remote", "quokka")
    bob.says("forget", best["id"], "--yes")
    bob.says("forget", "--text", "--yes", stdin="pangolin")
    (hit,) = bob.data_of("search", "--remote", "quokka", "-n", 1)
    assert hit["id"] == other["id"] and "pangolin" in str(other) and "pangolin" not in str(hit)
    assert len(alice.data_of("search", "--remote", "quokka")) == 2


def test_a_decision_holds_on_every_machine_and_no_rule_goes_round(join):
    alice, bob, laptop = join("alice").clone(), join("bob").clone(), join("bob", "laptop")
    for text in (RULE, "Indent with tabs", "Use pnpm, not npm"):
        alice.says("correct", text)
    bob.says("correct", "Don't use npm, use pnpm")
    bob.says("correct", "Sign every commit")
    share(alice, bob)
    share(bob, alice)
    sync(bob, laptop)
    bob.says("confirm", bob.rule("axolotl"))
    laptop.says("reject", laptop.rule("tabs"))
    sync(bob, laptop, alice, bob)
    alice.says("confirm", alice.rule("Sign"))
    sync(alice, bob, laptop)

    bobs = {
        (RULE, "active", "alice"),
        ("Indent with tabs", "rejected", "alice"),
        ("Don't use npm, use pnpm", "active", None),
        ("Sign every commit", "active", None),
    }
    assert bob.rules() == laptop.rules() == bobs and len(bob.data_of("list")) == 4
    assert [rule["status"] for rule in alice.data_of("list")] == ["active"] * 4
    assert RULE in laptop.clone().says("start")
    alice.says("project", "unshare", "bob")
    sync(bob)
    assert bob.rules() == bobs


def test_a_share_that_fails_during_a_pause_names_the_pause(join):
    alice, _ = join("alice").clone(), join("bob")
    alice.says("pause")
    assert "recalletta unpause" in alice.refused("project", "share", "bob")


def test_nothing_widens_or_keeps_a_share_unasked(join, service):
    alice, bob = join("alice").clone(), join("bob")
    alice.keep(Claude(alice.home, blog := alice.repository("blog")).turn("About the dugong"))
    alice.says("project", "set", blog, "--local-only")
    assert "local-only" in alice.refused("project", "share", "bob", "-r", "blog")
    alice.says("project", "set", blog, "--no-local-only")
    assert "not shared with bob" in alice.refused("project", "unshare", "bob", "-r", "blog")
    share(alice, bob, "--sessions")  # of which nothing is stored yet

    (notes := alice.home / "notes").mkdir()
    risky = [("link", "shop", notes), ("set", "--local-only"), ("merge", "blog", "shop")]
    for command in risky:
        assert "--yes" in alice.refused("project", *command)
    assert "shared with bob" in alice.says("project", "merge", "blog", "shop", "--yes")
    sync(alice, bob)
    assert bob.traces("dugong") == alice.data_of("project", "shares")["given"] == []

    share(alice, bob)
    service.stop()
    assert "--yes" in alice.refused("project", "link", "shop", notes)
    assert "shared with bob" in alice.says("project", "link", "shop", notes, "--yes")


@pytest.mark.parametrize("put_back", [Backup.restore, Backup.copy_back])
def test_after_a_restore_a_reader_has_exactly_what_is_shared(join, service, put_back):
    alice, bob = join("alice").clone(), join("bob")
    alice.keep(Claude(alice.home, alice.cwd).turn("Before the backup"))
    share(alice, bob, "--sessions")
    backup = Backup(service, alice)
    alice.keep(Claude(alice.home, alice.cwd).turn("After the backup"))
    forgotten = alice.keep(Claude(alice.home, alice.cwd).turn("Tune the pangolin cache"))
    sync(alice, bob)
    assert bob.traces("pangolin")
    alice.says("forget", forgotten, "--yes")
    put_back(backup)

    sync(bob, alice, bob)
    titles = [session["title"] for session in bob.data_of("history", "list")]
    assert sorted(titles) == ["After the backup", "Before the backup"]
    assert bob.traces("pangolin") == []


def rebuild(bob, harm):
    bob.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    HARMS[harm](bob.data / "store.db")
    assert bob.json("doctor", "--fix", code=None)["rebuilt"]


def test_a_rebuilt_store_gets_its_shares_again_and_claims_nothing_of_them(join, service):
    alice, bob = join("alice").clone(), join("bob")
    session, _ = teach(alice)
    share(alice, bob, "--sessions")
    sync(bob)
    bob.says("pin", session)
    rebuild(bob, "header")
    sync(bob)
    assert [(s["id"], s["owner"]) for s in bob.data_of("history", "list")] == [(session, "alice")]
    assert bob.rules() == {(RULE, "candidate", "alice")}
    page = service.client(bob.key).post("/v1/feed", json={}).json()
    assert [group for group in page["groups"] if not group["share"]] == []


def test_a_share_that_ends_while_the_store_is_damaged_leaves_no_trace(join):
    alice, bob = join("alice").clone("numbat"), join("bob").clone()
    teach(alice)
    share(alice, bob, "--sessions")
    sync(bob)
    alice.says("project", "unshare", "bob")
    rebuild(bob, "half")
    assert [bob.traces(word) for word in ("quokka", "wombat", "axolotl", "numbat")] == [[]] * 4


def test_a_rebuild_that_logs_out_keeps_no_share_but_the_damaged_files(join, service):
    alice, bob = join("alice").clone(), join("bob")
    teach(alice)
    share(alice, bob)
    sync(bob)
    (bob.data / "safeguards").unlink()
    bob.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    spoil(bob.data / "store.db", "tombstones")
    assert not bob.json("doctor", "--fix", code=None)["rebuilt"]["safeguards"]
    assert bob.data_of("project", "list") == []
    bob.says("login", service.url, "--key", bob.key)
    sync(bob)
    assert list(bob.data.glob("damaged-*"))


@pytest.mark.parametrize(
    ("meanwhile", "which"),
    [(("unshare", "bob"), ()), (("share", "bob", "--sessions"), ("-r", "shop"))],
)
def test_leaving_erases_a_copy_whose_share_has_changed_since_the_last_sync(join, meanwhile, which):
    alice, bob = join("alice").clone(), join("bob")
    alice.says("kb", "add", "note", "The wombat.")
    share(alice, bob)
    sync(bob)
    alice.says("project", *meanwhile)
    bob.says("project", "leave", "alice", *which)
    assert bob.traces("wombat") == []
    assert not any(each["accepted"] for each in alice.data_of("project", "shares")["given"])


def test_a_project_without_a_remote_follows_its_owners_name_until_the_reader_names_it(join):
    alice, bob = join("alice").clone("numbat", remote=None), join("bob")
    share(alice, bob)
    sync(bob)
    alice.says("project", "rename", "numbat", "notes")
    sync(alice, bob)
    assert bob.traces("numbat") == []
    bob.says("project", "rename", "alice/notes", "hers")
    alice.says("project", "rename", "notes", "diary")
    sync(alice, bob)
    assert [project["name"] for project in bob.data_of("project", "list")] == ["hers"]


def test_a_remote_hit_has_the_id_that_shows_it(join):
    alice, bob = join("alice").clone(), join("bob").clone()
    theirs, mine = (Claude(someone.home, someone.cwd) for someone in (alice, bob))
    mine.id = theirs.id
    mine.path = mine.path.with_name(theirs.path.name)
    assert alice.keep(theirs.turn("Fix the quokka")) == bob.keep(mine.turn("Mine"))
    share(alice, bob, "--sessions")
    sync(bob)
    (hit,) = bob.data_of("search", "--remote", "quokka")
    assert bob.data_of("show", hit["id"])["owner"] == "alice"


def test_a_daemon_gives_hooks_a_share_and_purges_it_unasked(join, machine, service, monkeypatch):
    alice = join("alice").clone()
    teach(alice)
    machine.log_in(service, "bob")
    alice.says("project", "share", "bob", "--sessions")
    machine.run("project", "accept", "alice")
    shop = machine.repository()
    monkeypatch.delenv("RECALLETTA_NO_DAEMON")
    machine.run("daemon", "start")
    eventually(lambda: len(machine.stored()) > 3)
    context = fire(machine, Claude(machine.home, shop), "start")
    assert context.count("teammate alice's, not the user's") == 1
    assert "wombat" in context and "axolotl" not in context
    asked = machine.run("start", cwd=shop).stdout
    assert asked.count("teammate alice's, not the user's") == 2 and "quokka" in asked

    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")
    alice.says("project", "unshare", "bob")

    def is_purged():
        with suppress(OSError, ValueError):  # the index is being replaced
            return not any(map(machine.traces, ("quokka", "wombat", "axolotl")))

    eventually(is_purged)


@pytest.mark.parametrize("how", ["link", "narrow"])
def test_a_remote_that_is_added_after_accepting_reaches_no_other_project(join, how):
    alice, bob = join("alice").clone("numbat", remote=None), join("bob").clone()
    bob.says("kb", "add", "own", "The shop is mine.")
    alice.says("kb", "add", "deploy", "Staging is behind the wombat gateway.")
    share(alice, bob, "--sessions")
    sync(bob)
    alice.says("project", "link", "numbat", "https://example.com/acme/shop", "--yes")
    sync(alice)
    if how == "narrow":
        alice.says("project", "share", "bob")
    laptop = join("bob", "laptop").clone()
    sync(bob, bob, laptop, laptop)
    assert "wombat" not in bob.says("start") + laptop.says("start")

    alice.says("project", "unshare", "bob")
    share(alice, bob)
    sync(bob)
    assert "wombat" in bob.says("start")


@pytest.mark.parametrize("change", [("edit", "deploy", "Use the emu."), ("move", "deploy", "emu")])
def test_a_teammates_change_ends_the_pin_until_the_user_has_read_it(join, change):
    alice, bob = join("alice").clone(), join("bob").clone()
    for path in ("deploy", "steady"):
        alice.says("kb", "add", path, "Staging is behind the wombat gateway.")
    share(alice, bob)
    sync(bob)
    bob.says("pin", "deploy")
    bob.says("pin", "steady")
    alice.says("kb", *change)
    sync(alice, bob)

    assert [e["path"] for e in bob.data_of("kb", "list") if e["pinned"]] == ["steady.md"]
    assert "emu" not in bob.says("start", "rename the invoice totals")
    assert "pin --pending" in bob.says("status")
    assert "Teammate alice changed" in bob.says("pin", "--pending")
    (waiting,) = bob.data_of("pin", "--pending")
    bob.says("pin", "--accept", waiting["id"])
    assert "emu" in bob.says("start", "rename the invoice totals")
    assert bob.data_of("pin", "--pending") == []


def test_a_teammates_later_turn_ends_the_pin_on_their_session(join):
    alice, bob = join("alice").clone(), join("bob").clone()
    share(alice, bob, "--sessions")
    work = Claude(alice.home, alice.cwd).turn("Fix the quokka rounding")
    alice.keep(work)
    sync(alice, bob)
    bob.says("pin", work.id)
    sync(alice, bob)
    assert "Pinned sessions" in bob.says("start", "rename the invoice totals")

    alice.keep(work.turn("Use the emu"))
    sync(alice, bob)
    assert "emu" not in bob.says("start", "rename the invoice totals")
    assert "Teammate alice changed session" in bob.says("pin", "--pending")
    (waiting,) = bob.data_of("pin", "--pending")
    bob.says("pin", "--accept", waiting["id"])
    assert "emu" in bob.says("start", "rename the invoice totals")


def test_a_pin_that_waits_for_a_teammates_session_outlasts_its_arrival(join):
    alice, bob = join("alice").clone(), join("bob").clone()
    work = Claude(alice.home, alice.cwd).turn("Fix the quokka rounding")
    alice.keep(work)
    # The upgrade from 0.1.0 removes the copy and leaves its pin under this id.
    spare = StoredShare("", "alice", "").local_id(stable_id(work.agent, work.id))
    with closing(sqlite3.connect(bob.data / "store.db")) as db, db:
        db.execute("INSERT INTO pins (id, pinned, revision) VALUES (?, 1, 1)", (spare,))
    share(alice, bob, "--sessions")
    sync(alice, bob)
    assert "Pinned sessions" in bob.says("start", "rename the invoice totals")


def test_an_assistants_new_memory_ends_the_pin_on_every_machine(join, service):
    alice, laptop = join("alice").clone(), join("alice", "laptop").clone()
    alice.says("project", "container", "home")

    def remember(fact):
        call = {
            "name": "add_memory",
            "arguments": {"container": "home", "content": fact, "wait": True},
        }
        httpx.post(
            f"{service.url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={"Authorization": f"Bearer {alice.key}", "Accept": "application/json"},
            timeout=60,
        ).raise_for_status()

    def is_pinned(machine):
        sync(machine)
        (entry,) = machine.data_of("kb", "list")
        return entry["pinned"]

    remember("I live in Oslo.")
    sync(alice)
    alice.says("pin", "assistant/home-1")
    assert is_pinned(alice) and is_pinned(laptop)
    remember("I keep an emu.")
    assert not is_pinned(alice)
    sync(alice)
    assert not is_pinned(laptop) and not is_pinned(join("alice", "third").clone())
    assert "An assistant changed" in alice.says("pin", "--pending")
    alice.says("pin", "assistant/home-1")
    assert is_pinned(alice) and is_pinned(laptop)
    assert laptop.data_of("pin", "--pending") == []


def test_an_agent_elsewhere_is_not_told_of_a_private_projects_shares_or_containers(
    join, monkeypatch
):
    alice, bob = join("alice").clone("vault"), join("bob")
    alice.says("correct", RULE)
    share(alice, bob)
    alice.says("project", "container", "home")
    alice.says("project", "set", "--isolated")
    alice.clone()
    lists = [
        ("project", name, *form) for name in ("shares", "container") for form in ([], ["--json"])
    ]
    assert all("vault" in alice.says(*command) for command in lists)
    monkeypatch.setenv(*next(iter(AGENT.items())))
    assert [command for command in lists if "vault" in alice.says(*command)] == []
