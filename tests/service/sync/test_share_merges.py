"""What becomes of shares and offers when projects merge."""

import pytest
from msgspec.structs import replace

from recalletta.model import stable_id
from tests.service.account import message, on_sqlite, project, session
from tests.service.follower import (
    OTHER_REMOTE,
    REMOTE,
    Follower,
    accept,
    offer,
    rule,
    share,
    shares,
)


def clone(remote):
    """With the id that a client gives to a repository that has this remote from the start."""
    return project(id=stable_id("project", remote), aliases=[remote])


def merge_steps(gone, kept):
    """What a client uploads for a merge, and the orders in which it may come."""
    survivor = replace(kept, aliases=[*kept.aliases, *gone.aliases])
    marker = replace(gone, aliases=[], merged_into=kept.id)
    return [[survivor, marker]], [[survivor], [marker]], [[marker], [survivor]]


@on_sqlite
@pytest.mark.parametrize("order", range(3))
@pytest.mark.parametrize("shared_survives", [True, False])
@pytest.mark.parametrize("other_scope", [None, "knowledge", "sessions"])
def test_a_merge_keeps_only_what_was_given_of_both(alice, bob, order, shared_survives, other_scope):
    both = shared, private = clone(REMOTE), clone(OTHER_REMOTE)
    alice.send(*both, session(project=private.id), message("private"))
    share(alice, bob, project=shared.id)
    if other_scope:
        share(alice, bob, other_scope, private.id)
    kept, gone = both if shared_survives else both[::-1]
    for batch in merge_steps(gone, kept)[order]:
        alice.send(*batch)
    left = [(kept.id, other_scope)] if other_scope else []
    assert [(s["project"], s["scope"]) for s in shares(alice)] == left
    assert Follower(bob).texts() == (["private"] if other_scope == "sessions" else [])


@on_sqlite
@pytest.mark.parametrize("order", range(3))
@pytest.mark.parametrize("shared_survives", [True, False])
def test_clones_of_one_repository_keep_their_readers(alice, bob, order, shared_survives):
    kept, gone = clone(REMOTE), project(aliases=[REMOTE])
    alice.send(kept, gone, session(), message("hello"))
    share(alice, bob, project=kept.id if shared_survives else gone.id)
    for batch in merge_steps(gone, kept)[order]:
        alice.send(*batch)
    assert Follower(bob).texts() == ["hello"]


@pytest.mark.parametrize("shared_survives", [True, False])
@pytest.mark.parametrize("is_accepted", [True, False])
@pytest.mark.parametrize("other_scope", [None, "knowledge", "sessions"])
def test_a_merge_neither_accepts_an_offer_nor_widens_it(
    alice, bob, shared_survives, is_accepted, other_scope
):
    both = shared, other = clone(REMOTE), clone(OTHER_REMOTE)
    alice.send(*both, rule(project=other.id))
    first = offer(alice, bob.name, project=shared.id)
    if is_accepted:
        accept(bob, first).raise_for_status()
    if other_scope:
        offer(alice, bob.name, other_scope, other.id)
    kept, gone = both if shared_survives else both[::-1]
    alice.send(*merge_steps(gone, kept)[0][0])
    left = [(s["project"], s["scope"], s["accepted"]) for s in shares(bob, "received")]
    assert left == ([(kept.id, other_scope, False)] if other_scope else [])
    assert Follower(bob).shared() == {}


@on_sqlite
@pytest.mark.parametrize("order", range(3))
def test_a_survivor_first_heard_of_with_the_others_remote_stays_private(alice, reader, order):
    unseen = project("unseen")
    for batch in merge_steps(project(aliases=[REMOTE]), unseen)[order]:
        alice.send(*batch)
    alice.send(session(project=unseen.id), message("private"))
    assert reader.shared() == {}


@on_sqlite
def test_a_project_first_heard_of_as_it_is_merged_ends_the_share_too(alice, reader):
    unseen = project("unseen", aliases=["remote:example.com/ann/unseen"])
    [batch], *_ = merge_steps(unseen, project(aliases=[REMOTE]))
    alice.send(session(), message("private"), *batch)
    assert reader.shared() == {}
