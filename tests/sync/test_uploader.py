import json

import pytest

from recalletta import config, times
from recalletta.store import meta, outbox, redaction
from recalletta.sync import account, backoff, uploader
from tests.support.machine import eventually
from tests.support.transcripts import Claude
from tests.sync.proxy import no_fault

pytestmark = pytest.mark.slow


@pytest.fixture
def link(service, network, key, machine, memory, home):
    machine.log_in_at(network.url, key)
    session = Claude(home, home).turn("one", "two").turn("poison", "four")
    memory.take(session)
    network.session, network.push = session, lambda: uploader.upload(memory.store)
    network.uploaded = lambda: [
        message["text"]
        for message in service.client(key)
        .get(f"/v1/sessions/{session.id}")
        .json()
        .get("messages", [])
    ]
    return network


EVERYTHING = ["one", "two", "poison", "four"]


@pytest.mark.parametrize(
    "fault",
    [
        lambda body, forward: forward() and None,  # it commits, but the reply is lost
        lambda *_: (200, b"<html>Sign in to the Wi-Fi</html>", {}),
        lambda *_: (200, b"{}", {}),
        lambda *_: (302, b"", {"Location": "/elsewhere"}),
        *(lambda *_, status=status: (status, b"", {}) for status in (400, 401, 404, 429, 500, 503)),
    ],
)
def test_nothing_leaves_the_queue_without_its_acknowledgement(fault, link, memory):
    link.fault = fault
    for _ in range(4):
        assert link.push().error
    assert outbox.count_by_state(memory.store) == {"pending": 6, "parked": 0, "held": 0}
    link.fault = no_fault
    assert link.push().sent == 6
    assert link.uploaded() == EVERYTHING


def test_only_the_acknowledged_items_leave(link, memory):
    def short(body, forward):
        receipt = json.loads(forward()[1])
        return 200, json.dumps(receipt | {"results": receipt["results"][:2]}).encode(), {}

    link.fault, link.route = short, "/v1/changes"
    assert link.push().error
    assert outbox.count_by_state(memory.store)["pending"] == 4


def test_a_batch_that_is_too_large_is_split(link):
    link.fault = lambda body, forward: (413, b"", {}) if body.count(b'"kind"') > 1 else forward()
    assert link.push().error is None
    assert link.uploaded() == EVERYTHING


@pytest.mark.parametrize("status", [400, 413, 500])
def test_an_item_that_is_always_refused_is_parked_and_the_rest_flow(status, link, machine, memory):
    link.fault = lambda body, forward: (status, b"", {}) if b"poison" in body else forward()
    for number in range(3):
        memory.take(link.session.reply(f"more {number}"))
        link.push()
    assert link.uploaded() == ["one", "two", "four", "more 0", "more 1", "more 2"]
    assert machine.json("status")["queue"] == {"pending": 0, "parked": 1, "held": 0}
    assert str(status) in machine.json("queue", "list")[0]["error"]
    link.fault = no_fault
    machine.run("queue", "retry")
    assert link.uploaded()[:4] == EVERYTHING


def test_a_change_made_while_its_older_form_is_in_flight_is_sent_too(link, memory):
    def grow(body, forward):
        link.fault = no_fault
        memory.take(link.session.turn("five", "six"))
        return forward()

    link.fault = grow
    link.push()
    assert link.uploaded() == [*EVERYTHING, "five", "six"]


def test_retries_slow_down_with_the_outage_and_honour_retry_after(link, memory, monkeypatch):
    def wait():
        link.push()
        outage = backoff.get_outage(memory.store, "upload")
        return (outage.retry_at - outage.tried_at) / 1000

    link.fault = lambda *_: (503, b"", {})
    waits = [wait() for _ in range(10)]
    assert 0.5 <= waits[0] <= 1
    assert all(2 <= later <= 4 for later in waits[2:])
    assert len(set(waits[2:])) > 1
    days_later = times.now() + 3 * times.DAY
    monkeypatch.setattr(times, "now", lambda: days_later)
    assert 150 <= wait() <= 300
    link.fault = lambda *_: (429, b"", {"Retry-After": "900"})
    assert wait() == 900


def test_a_revoked_key_keeps_the_queue_and_says_what_to_do(link, machine, service):
    machine.run(
        "keys", "revoke", "dev", "--database", service.database, program="recalletta-service"
    )
    assert "recalletta login" in machine.run("sync", code=1).stderr
    status = machine.json("status")
    assert status["queue"]["pending"] == 6
    assert "does not accept the key" in status["service"]["error"]


def test_the_daemon_finishes_what_was_left_in_the_queue(link, machine, service):
    service.stop()
    machine.run("monitor")
    eventually(lambda: machine.json("status")["service"]["error"])
    machine.kill_daemon()
    machine.run("monitor")
    service.start()
    eventually(lambda: link.uploaded() == EVERYTHING)


def test_a_service_that_lost_its_data_is_sent_everything_again(link, memory):
    link.push()
    known = account.get_current(memory.store)
    known.epoch = "an earlier one"
    meta.Key("service", None).set(memory.store, known)
    memory.take(link.session.reply("five"))
    assert link.push().sent >= 7


@pytest.mark.parametrize("setting", ["capture.exclude", "redact.patterns"])
def test_an_upload_under_way_obeys_a_change_of_the_settings(
    setting, link, home, machine, monkeypatch
):
    def change(body, forward):
        link.fault = no_fault
        machine.run("config", "set", setting, home if setting == "capture.exclude" else "poison")
        return forward()

    monkeypatch.setattr(uploader, "_BATCH_ITEMS", 1)
    link.fault, link.route = change, "/v1/changes"
    report = link.push()
    assert report.sent
    assert not report.error
    assert "poison" not in link.uploaded()


def test_an_exclusion_holds_that_comes_while_the_upload_redacts_again(
    link, home, machine, monkeypatch
):
    def slowly(*arguments, catch_up=redaction.redact_stored_text):
        machine.run("exclude", home)
        return catch_up(*arguments)

    monkeypatch.setattr(redaction, "redact_stored_text", slowly)
    assert link.push().sent == 0


def test_a_new_pattern_does_not_release_what_is_excluded(link, home, machine):
    machine.run("exclude", home)
    config.save("redact.local_patterns", ["pois"])
    assert link.push().sent == 0


def test_forgetting_a_folders_name_does_not_release_what_is_excluded(link, home, machine, memory):
    assert link.push().sent
    memory.take(Claude(home, home / "quokka").turn("private"))
    machine.run("exclude", home / "quokka")
    assert "stays known" in machine.run("forget", "--text", "--yes", stdin="quokka").stderr
    assert link.push().sent == 0


def test_removing_an_entry_tells_the_service_at_once(link, machine, service, key):
    def feed():
        return service.client(key).post("/v1/feed", json={}).raise_for_status().text

    machine.run("kb", "add", "--global", "notes", "The quokka sleeps")
    machine.run("sync")
    assert "quokka" in feed()
    machine.run("kb", "remove", "--global", "notes", "--yes")
    assert "quokka" not in feed()
