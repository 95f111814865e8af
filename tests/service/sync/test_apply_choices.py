"""The service keeps privacy choices as they were sent, for their owner alone."""

import msgspec

from recalletta import redact
from recalletta.model import LocalOnly, RedactPattern, stable_id
from tests.service.account import message, places_holding, project, session
from tests.service.follower import share

PATTERN = RedactPattern(id=stable_id("pattern"), utf8=[*b"password=hunter2[0-9]+walrus"])
LOCAL_ONLY = LocalOnly(id=stable_id("choice"), projects=[stable_id("hash")])


def feed(account, **request):
    page = account.http.post("/v1/feed", json=request).raise_for_status().json()
    return [change for group in page["groups"] for change in group["changes"]]


def test_neither_redaction_nor_a_scrub_changes_a_choice(alice):
    alice.send(project(), session(), message("Hello"), PATTERN, LOCAL_ONLY)
    alice.send(redact.make_scrub("walrus"), redact.make_scrub(LOCAL_ONLY.projects[0][:8]))
    assert feed(alice, only_choices=True) == msgspec.to_builtins([LOCAL_ONLY, PATTERN])


def test_a_withdrawn_pattern_is_erased_and_does_not_come_back(alice):
    secret = RedactPattern(id=PATTERN.id, utf8=[*b"quokka"])
    stored = ",".join(map(str, secret.utf8))
    alice.send(secret)
    assert places_holding(alice.service, stored)
    alice.send(withdrawal := RedactPattern(id=secret.id, withdrawn=True))
    alice.send(secret)
    assert feed(alice) == [msgspec.to_builtins(withdrawal)]
    assert not places_holding(alice.service, stored)


def test_a_teammate_gets_no_choice(alice, bob):
    alice.send(project(), session(), PATTERN, LOCAL_ONLY)
    share(alice, bob)
    assert {change["kind"] for change in feed(bob)} == {"project", "session"}
    assert feed(bob, only_choices=True) == []
