"""The data of every release opens, and is whole. These tests work on copies of it."""

import json
import shutil
from types import SimpleNamespace

import pytest

from recalletta import __version__
from recalletta.agents import AGENTS
from tests.release import stored
from tests.release.story import FORGOTTEN, SCRUBBED
from tests.release.user import User
from tests.service.memory.assistant import Assistant
from tests.support.postgres import PROGRAMS, Postgres
from tests.support.service import Service

pytestmark = pytest.mark.slow

RELEASES = sorted(stored.FOLDER.glob("*"))
QUEUED = "Export the invoice as a PDF."


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.fixture
def facts(release):
    return stored.facts(release)


@pytest.fixture
def dev(release, home):
    user = User(home)
    shutil.copytree(release / "data", user.machine.data)
    return user


@pytest.fixture(params=["database", "backup", "backup in PostgreSQL"])
def database(request, release, dev):
    def restored(url):
        dev.service("restore", release / "service-backup.db", "--database", url)
        return url

    if request.param == "database":
        yield release / "service.db"
    elif request.param == "backup":
        yield restored(release / "restored.db")
    elif not PROGRAMS:
        pytest.skip("PostgreSQL is not installed, or only where root alone can run it")
    else:
        with Postgres() as postgres:
            yield restored(postgres.create_database())


def assert_same(then, now):
    assert stored.as_far_as(then, now) == then


def shown(facts):
    return {call: value for call, value in facts["commands"].items() if call.startswith("show ")}


def test_this_release_has_its_data():
    assert stored.FOLDER / __version__ in RELEASES, "run python -m tests.release.make"


def test_the_data_has_every_kind_of_thing_and_nothing_private(release, facts):
    commands, sessions = facts["commands"], shown(facts).values()
    assert {session["agent"] for session in sessions} & {*AGENTS} > {"claude", "codex", "gemini"}
    assert {session["relation"] for session in sessions} == {None, "fork", "subagent"}
    assert {session["owner"] for session in sessions} == {None, "mate"}
    statuses = {"candidate", "active", "superseded", "rejected"}
    assert {rule["status"] for rule in commands["list"]} == statuses
    assert {pin["type"] for pin in commands["pin --list"]} == {"kb", "session"}
    assert {message["state"] for message in commands["inbox"]} == {"waiting", "delivered"}
    assert any(len(value) > 1 for call, value in commands.items() if call.startswith("kb history"))
    assert commands["queue list"] and commands["maintenance changes"]
    assert all(facts["routes"]["/v1/shares"][way] for way in ("given", "received"))

    words = [FORGOTTEN, SCRUBBED, "ticket-42", "/root/", "site-packages", "Invoice rows."]
    assert stored.traces(release, words) == ["Invoice rows."]
    assert stored.traces(release / "data", words[-1:])  # which is there only compressed


def own(facts):
    """What commands showed, less the share from `mate`, which waits to be accepted."""

    def is_shared(item):
        names = map(item.get, ("owner", "author", "name")) if isinstance(item, dict) else ()
        return not {"mate", "acme/wiki"}.isdisjoint(names)

    return {
        call: [item for item in then if not is_shared(item)] if isinstance(then, list) else then
        for call, then in facts["commands"].items()
        if "wiki" not in call and not is_shared(then)
    }


def move_service(dev, service):
    """Only the service's address changes: the key and the place in the feed are the old ones."""
    moved = "UPDATE meta SET value = json_set(value, '$.url', ?) WHERE key = 'service'"
    dev.machine.sql(moved, service.url)


def test_the_store_is_whole(dev, facts):
    for call, then in own(facts).items():
        assert_same(then, dev(*call.split()))
    assert dev("search", "half up")[0]["title"] == "Round the invoice total half up."
    assert [hit["path"] for hit in dev("kb", "search", "invoice job")][:1] == ["ops/deploy.md"]


def test_what_was_forgotten_stays_out(dev, release):
    export = [json.loads(line) for line in (release / "export.jsonl").read_bytes().splitlines()]
    session = next(change for change in export if change["kind"] == "session")
    [tombstone] = (change for change in export if change["kind"] == "tombstone")
    old = [
        export[0],
        session | {"id": tombstone["id"], "session_id": FORGOTTEN, "title": FORGOTTEN},
    ]
    (dev.home / "old.jsonl").write_text("".join(json.dumps(line) + "\n" for line in old))
    dev("import", "old.jsonl")
    dev.run("capture", "--harness=notes", "--event=turn_end", f"--text={SCRUBBED} ticket-7 wombat")
    assert dev("search", "wombat")
    assert stored.traces(dev.machine.data, [FORGOTTEN, SCRUBBED, "ticket-7"]) == []


def test_the_export_is_read_whole(release, facts, home):
    new = User(home)
    assert new("import", release / "export.jsonl")["problems"] == []
    for call, then in shown(facts).items():
        if not then["owner"]:
            assert_same(then, new(*call.split()))
    for call, then in facts["commands"].items():
        if call in ("list", "pin --list") or call.startswith("kb history"):
            own = [each for each in then if each.get("author") != "mate"]
            if "wiki" not in call:
                assert_same(own, new(*call.split()))


def test_the_service_is_whole_and_takes_what_was_queued(dev, database, facts, tmp_path):
    keys = facts["keys"]
    with Service(tmp_path / "service", database=database) as service:
        http = service.client(keys["dev"])
        for key in (keys["dev"], keys["mate"]):
            reader = service.client(key)
            [offer] = reader.get("/v1/shares").json()["received"]
            reader.post(f"/v1/shares/{offer['id']}/accept").raise_for_status()
        for way in ("given", "received"):
            del facts["routes"]["/v1/shares"][way][0]["id"]
        for path, then in facts["routes"].items():
            assert_same(then, http.get(path).json())
        assert service.client(keys["former"]).get("/v1/whoami").status_code == 401
        assert Assistant(SimpleNamespace(http=http)).found("bees")

        move_service(dev, service)
        synced = dev("sync")
        assert (synced["pending"], synced["parked"], synced["pull"]["set_aside"]) == (0, 0, 0)
        assert dev("search", "--remote", "PDF")[0]["title"] == QUEUED

        laptop = User(tmp_path / "laptop")
        laptop("login", service.url, "--key", keys["dev"])
        for call, then in shown(facts).items():
            if then["project"] != "journal":  # which is local-only
                assert_same(then["messages"], laptop(*call.split())["messages"])
        for call in ("list", "pin --list"):
            lasting = (e for e in facts["commands"][call] if e.get("status") != "candidate")
            assert {e["id"] for e in lasting} <= {e["id"] for e in laptop(*call.split())}


def test_an_old_share_waits_to_be_accepted_and_then_is_back_with_its_pins(
    dev, database, facts, tmp_path
):
    [session] = (s for s in facts["commands"]["history list -n 100"] if s["owner"])
    [entry] = (e for e in facts["commands"]["kb list -r acme/wiki"] if e["owner"])
    for pinned in (session, entry):
        dev.machine.sql("INSERT INTO pins (id, pinned, revision) VALUES (?, 1, 1)", pinned["id"])
    dev.cwd = dev.machine.repository("wiki")

    def context():
        found = str([dev("start"), dev("search", session["title"])])
        return [text for text in theirs if text in found]

    theirs = [session["title"], "One for each invoice"]
    assert context() == []
    with Service(tmp_path / "service", database=database) as service:
        move_service(dev, service)
        dev("sync")
        assert stored.traces(dev.machine.data, theirs) == []
        assert (
            service.client(facts["keys"]["mate"]).post("/v1/feed", json={}).json()["shares"] == []
        )
        dev("project", "accept", "mate")
        dev("sync")
    assert context() == theirs
    assert {session["id"], entry["id"]} <= {pin["id"] for pin in dev("pin", "--list")}
    assert_same(
        facts["commands"][f"show {session['id']}"]["messages"],
        dev("show", session["id"])["messages"],
    )
