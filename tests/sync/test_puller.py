import json
import shutil
import signal
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from recalletta import times
from tests.service.account import Account
from tests.support.machine import BIN, eventually
from tests.support.service import Service
from tests.support.transcripts import Claude
from tests.sync.proxy import no_fault

pytestmark = pytest.mark.slow

MANY = [f"prompt {number:04}" for number in range(2100)]  # several pages


@pytest.fixture(scope="module")
def _services():
    started = []
    yield started
    for service in started:
        service.__exit__()


@pytest.fixture
def service(home, _services, tmp_path_factory):
    """One for all these tests. The first starts it, so that it has a scratch HOME."""
    if not _services:
        _services.append(Service(tmp_path_factory.mktemp("service")).start())
    return _services[0]


@pytest.fixture
def key(service):
    return Account(service, uuid.uuid4().hex).key


def test_a_new_laptop_needs_only_login(a, laptop, network, key):
    session = a.talk("The staging database is called quokka-blue")
    a.run("correct", "Always deploy with the blue script", cwd=a.repo)
    a.sync()
    new = laptop()
    untold = Claude(new.home, new.repo).turn("Nobody asked for this to be captured")
    assert "1 session" in new.run("login", network.url, "--key", key).stdout
    a.talk("Later", session=session)
    a.push()
    eventually(lambda: "Later" in new.has())
    new.run("daemon", "stop")
    assert untold.path.exists() and new.has() == a.has()
    network.fault = lambda *_: None
    context = new.run("start", "staging database", cwd=new.repo).stdout
    assert "quokka-blue" in context and "blue script" in context
    assert new.found("quokka", "-r", new.repo) == [session.id]
    status = new.json("status")
    assert status["service"]["pull"]["complete"] and status["service"]["pull"]["last_at"]
    assert (status["queue"]["pending"], status["warnings"], status["problems"]) == (0, [], [])


def test_login_leaves_a_long_history_to_the_daemon_and_has_the_rules_by_then(
    a, laptop, network, key
):
    def delay_all_but_the_first_page(body, forward):
        request = json.loads(body)
        if request["cursor"] and not request["only_choices"]:
            checked.wait(60)
        return forward()

    a.talk(*MANY)
    a.run("correct", "Always deploy with the blue script", cwd=a.repo)
    a.push()
    new, checked = laptop(), threading.Event()
    network.route, network.fault = "/v1/feed", delay_all_but_the_first_page
    one_page = {"RECALLETTA_LOGIN_PULL_DEADLINE": "0.000001"}
    assert "in the background" in new.run("login", network.url, "--key", key, env=one_page).stdout
    assert "blue script" in new.run("start", cwd=new.repo).stdout
    assert len(new.has()) < len(MANY)
    checked.set()
    eventually(lambda: new.has() == MANY)


def test_sync_reports_both_ways_and_fails_unless_both_are_finished(a, b, network):
    a.talk("from a")
    a.sync()
    b.talk("from b")
    network.route = "/v1/feed"
    network.fault = lambda body, go: go() if json.loads(body)["only_choices"] else (502, b"", {})
    shown = b.json("sync", code=1)
    assert shown["sent"] and not shown["pending"] and not shown["pull"]["complete"]
    assert "502" in b.run("status").stdout
    network.fault = no_fault
    assert b.json("sync")["pull"]["sessions"] == 1
    assert b.has() == ["from a", "from b"]
    assert b.json("status")["service"]["pull"]["error"] is None


def test_a_deletion_wins_over_a_machine_that_was_offline_for_a_month(a, b, laptop, service, key):
    session = a.talk("the quokka plan")
    a.sync(), b.sync()
    b.run("forget", session.id, "--yes")
    a.talk("more of the quokka plan", session=session)
    a.talk("unrelated")
    with pytest.MonkeyPatch.context() as patch:
        later = times.now() + 31 * times.DAY
        patch.setattr(times, "now", lambda: later)
        a.talk("the quokka plan, a month on", session=session)
    a.run("sync")
    b.sync()
    (new := laptop().join(service.url, key)).sync()
    assert a.has() == b.has() == new.has() == ["unrelated"]
    assert a.traces("quokka") == []


def test_lost_replies_neither_drop_nor_double_anything(a, b, network):
    def lose_every_other(body, forward):
        answer = forward()
        return answer if len(network.routes) % 2 else None

    a.talk(*MANY)
    network.fault = lose_every_other
    a.sync(), b.sync()
    assert b.has() == MANY


def test_a_pull_that_is_killed_goes_on_where_it_was(a, b, network):
    def kill_at_the_third(body, forward):
        if network.routes.count("/v1/feed") == 3:
            process.send_signal(signal.SIGKILL)
        return forward()

    a.talk(*MANY)
    a.push()
    network.routes.clear()
    network.fault = kill_at_the_third
    process = subprocess.Popen([BIN / "recalletta", "sync"], env=b.environment())
    assert process.wait() == -signal.SIGKILL
    assert 0 < len(b.has()) < len(MANY)
    assert b.pull().received < len(MANY)
    assert b.has() == MANY


def test_a_page_that_another_puller_has_overtaken_is_dropped(a, b, network):
    fetched, overtaken = threading.Event(), threading.Event()

    def hold(body, forward):
        network.fault, answer = no_fault, forward()
        fetched.set()
        overtaken.wait(60)
        return answer

    session = a.talk("one")
    a.push()
    network.route, network.fault = "/v1/feed", hold
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(b.json, "sync")
        assert fetched.wait(60)
        (b.data / "pull.lock").unlink()  # spares the wait for a stalled turn
        a.talk("two", session=session)
        a.push()
        assert b.pull().is_complete
        overtaken.set()
        assert slow.result()["pull"]["received"] == 0
    assert b.has() == ["one", "two"]


def test_a_change_that_cannot_be_applied_is_set_aside_and_the_rest_flow(a, b):
    a.talk("before", "poison", "after")
    a.push()
    b.sql(
        """CREATE TRIGGER fault BEFORE INSERT ON messages WHEN CAST(new.body AS TEXT) = 'poison'
        BEGIN SELECT raise(ABORT, 'poison'); END"""
    )
    assert "1 change could not be applied" in b.run("sync").stderr
    assert b.has() == ["after", "before"]
    (row,) = b.json("queue", "list")
    assert (row["state"], row["kind"]) == ("set_aside", "message")
    assert "poison" not in row["error"]
    b.sql("DROP TRIGGER fault")
    assert b.json("queue", "retry")["pull"]["set_aside"] == 0
    assert b.has() == ["after", "before", "poison"]


def test_status_tells_of_changes_that_only_a_later_release_knows(b, service, key):
    change = {"kind": "dream", "id": "d" * 32}
    service.client(key).post("/v1/changes", json={"changes": [change]}).raise_for_status()
    b.sync()
    assert "1 kept for a later release" in b.run("status").stdout


def test_sync_waits_out_a_short_retry_after_in_both_directions_but_no_long_one(a, network):
    def refuse_the_first(body, forward):
        is_first = network.routes.count(network.routes[-1]) == 1
        return (429, b"", {"Retry-After": "0.2"}) if is_first else forward()

    a.talk("one")
    network.routes.clear()
    network.fault = refuse_the_first
    assert a.json("sync")["sent"]
    assert network.routes == ["/v1/feed"] * 2 + ["/v1/changes"] * 2 + ["/v1/feed"]
    network.fault = lambda *_: (503, b"", {"Retry-After": "900"})
    assert "try again in 900 s" in a.run("sync", code=1).stderr


def test_what_a_local_only_project_passed_over_arrives_once_it_is_no_longer(a, b):
    b.talk("private")
    b.run("project", "set", "--local-only", cwd=b.repo)
    a.talk("from a")
    a.sync(), b.sync(), a.sync()
    assert (a.has(), b.has()) == (["from a"], ["private"])
    b.run("project", "set", "--no-local-only", cwd=b.repo)
    b.sync(), a.sync()
    assert a.has() == b.has() == ["from a", "private"]


def test_another_account_is_not_sent_what_was_pulled_unless_asked(a, b, laptop, service, key):
    a.talk("dev's work")
    a.talk(session=Claude(a.home, a.repository("secret")).prompt("dev's secret"))
    a.run("correct", "Always use dev's script", "--global")
    b.talk("made on b")
    a.sync(), b.sync()
    assert "stays here" in b.run("logout").stdout
    b.env["RECALLETTA_NO_DAEMON"] = "1"
    other = Account(service, "other").key
    (theirs := laptop().join(service.url, other)).talk("other's work")
    theirs.sync()

    assert "--with-pulled" in b.run("login", service.url, "--key", other).stdout
    b.sync(), theirs.sync()
    assert theirs.has() == ["made on b", "other's work"]
    assert theirs.sql("SELECT name FROM projects") == [("acme/shop",)]
    assert theirs.sql("SELECT text FROM rules") == []

    b.join(service.url, key).sync(), a.sync()
    assert a.has() == ["dev's secret", "dev's work", "made on b"]

    b.run("login", service.url, "--key", other, "--with-pulled")
    b.sync(), theirs.sync()
    assert theirs.has() == b.has() == [*a.has(), "other's work"]


def test_a_pulled_deletion_follows_a_session_to_each_account_that_was_sent_it(
    a, b, laptop, service, key
):
    other = Account(service, "second").key
    session = a.talk("sent to both")
    a.join(service.url, other).sync()
    a.join(service.url, key).sync(), b.sync()
    b.forget(session)
    b.sync(), a.sync()
    a.join(service.url, other).sync()
    (theirs := laptop().join(service.url, other)).sync()
    assert theirs.has() == []


def test_a_copied_data_folder_syncs_like_another_machine(a, laptop, network, key):
    a.talk("synced")
    a.sync()
    forgotten = a.talk("queued on both")
    shutil.copytree(a.data, (copy := laptop()).data, dirs_exist_ok=True)
    copy.join(network.url, key)  # for an origin of its own, as another process would have
    a.talk("on a"), copy.talk("on the copy")
    a.forget(forgotten)
    a.sync(), copy.sync(), a.sync()
    assert a.has() == copy.has() == ["on a", "on the copy", "synced"]
