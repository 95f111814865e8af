"""What needs no command once a daemon runs."""

import threading

import psutil
import pytest

from tests.mail.live import Live
from tests.service.account import Account
from tests.support.machine import eventually
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


def test_the_daemon_follows_the_feed_through_logins_and_an_outage(a, laptop, service, key):
    b = laptop()
    b.run("daemon", "start")
    b.run("login", service.url, "--key", key)
    session = a.talk("the quokka plan")
    a.push()
    eventually(lambda: b.has() and not b.json("status")["store"]["index_backlog"])
    assert b.found("quokka") == [session.id]

    service.stop()
    eventually(lambda: b.sql("SELECT 1 FROM meta WHERE key = 'outage:pull'"))
    service.start()
    a.run("forget", session.id, "--yes")
    eventually(lambda: not b.traces("quokka"))

    other = Account(service, "other").key
    b.run("login", service.url, "--key", other)
    a.talk("dev's work")
    a.push()
    (theirs := laptop().join(service.url, other)).talk("other's work")
    theirs.push()
    eventually(b.has, 15)  # sooner than the earlier login's poll would end
    assert b.has() == ["other's work"]


def test_an_idle_daemon_asks_seldom_and_a_long_poll_does_not_delay_its_end(a, network):
    polling = threading.Event()

    def note(body, forward):
        if b'"wait":25' in body:
            polling.set()
        return forward()

    network.fault = note
    a.run("daemon", "start")
    assert polling.wait(30)
    a.run("daemon", "stop")
    assert network.routes.count("/v1/feed") <= 3
    assert (a.data / "daemon.log").read_text().strip().endswith("stopped")  # and was not killed


@pytest.fixture
def live():
    started = []

    def start(laptop, prompt):
        """A session that has had one turn, and sleeps."""
        started.append(session := Live(laptop, laptop.repo))
        session.fire("start", source="startup")
        transcript = Claude(laptop.home, laptop.repo)
        transcript.id = session.own_id
        transcript.path = transcript.path.with_stem(session.own_id)
        laptop.talk(prompt, session=transcript)
        return session

    yield start
    for session in started:
        session.kill()


def test_mail_wakes_a_session_on_another_machine_which_can_answer(a, b, live):
    a.run("daemon", "start"), b.run("daemon", "start")
    here, there = live(a, "Rename the orders API"), live(b, "Add retries")
    eventually(lambda: "Add retries" in a.has())
    listed = [(s["id"], s["state"], s["elsewhere"]) for s in a.json("sessions")]
    assert listed == [(here.id, "idle", False), (there.id, "unknown", True)]

    waiter = there.sleep()
    assert "another machine" in here.run("recalletta", "send", there.id[:8], "Rebase").result()[1]
    assert f"From claude session {here.id[:8]}" in waiter.mail()
    eventually(lambda: a.sql("SELECT 1 FROM mail WHERE delivered_at"))
    assert [m["state"] for m in a.json("inbox", here.id, "--sent")] == ["delivered"]

    waiter = here.sleep()
    assert there.run("recalletta", "send", "-r", ".", "Done so").result()[0] == 0
    assert "Done so" in waiter.mail()


def hears(session):
    """On a busy machine, a hook with no daemon may run out of time. The mail then waits."""
    return eventually(lambda: session.fire("prompt", prompt="Go on"))


def test_mail_arrives_in_order_and_once_and_an_unmet_sender_can_be_answered(a, b, live):
    for machine in (a, b):
        machine.env["RECALLETTA_NO_DAEMON"] = "1"
    there = live(b, "Add retries")
    b.sync(), a.sync()
    stranger = Live(a, a.repo)  # of which nothing is stored
    try:
        stranger.fire("start", source="startup")
        for text in ("first", "second", "third"):
            assert stranger.run("recalletta", "send", there.id, text).result()[0] == 0
        a.sync(), b.sync()
        given = hears(there)
        assert given.index("first") < given.index("second") < given.index("third")
        assert there.run("recalletta", "send", stranger.id[:8], "heard").result()[0] == 0
        b.run("sync"), a.sync(), b.sync()
        assert "first" not in there.fire("prompt", prompt="Go on")
        answer = hears(stranger)
        assert "heard" in answer and "first" not in answer
    finally:
        stranger.kill()


def test_mail_does_not_leave_a_local_only_project(a, b):
    session = b.talk("Add retries")
    b.sync(), a.sync()
    private = a.repository("private")
    a.talk(session=Claude(a.home, private).prompt("hush"))
    a.run("project", "set", "--local-only", cwd=private)
    assert "local-only" in a.run("send", session.id, "hush", cwd=private, code=1).stderr


def test_a_login_keeps_an_idle_daemon_and_a_logout_lets_it_go(machine, service, key):
    machine.run("login", service.url, "--key", key, env={"RECALLETTA_DAEMON_IDLE_SECS": "0.1"})
    (daemon,) = machine.daemons()
    with pytest.raises(psutil.TimeoutExpired):
        daemon.wait(3)  # it looks every 2 seconds
    machine.run("logout")
    eventually(lambda: not machine.daemons())


def test_the_monitor_takes_over_from_the_daemon_of_a_login(machine, service, key):
    machine.run("login", service.url, "--key", key)
    assert machine.json("monitor")["started"] and not machine.json("monitor")["started"]
