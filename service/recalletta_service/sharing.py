"""Giving, listing, ending and refusing shares, and what becomes of them when two projects merge."""

from typing import Annotated

from msgspec import Meta, Struct

from recalletta.model import Id, Project, stable_id
from recalletta.protocol import OneShare, Scope, Shares
from recalletta_service.access import remotes
from recalletta_service.model import User
from recalletta_service.routing import Call, Operation
from recalletta_service.storage import Records, shares
from recalletta_service.storage.shares import Grant
from recalletta_service.wire import Refusal

MAX_RECEIVED = 1000  # a cursor has a position for each
MAX_FROM_ONE = 200  # a share needs no accepting, so one owner must not take all the places

_WIDTHS: list[Scope | None] = [None, "knowledge", "sessions"]


class Offer(Struct):
    project: Id
    user: Annotated[str, Meta(max_length=64)]
    scope: Scope


class Wish(Struct):
    owner: Annotated[str, Meta(max_length=64)]
    refused: bool


def _list(call: Call) -> Shares:
    with call.database.reading(call.user) as records:
        given, received = shares.given(records), shares.received(records)
        refused = shares.refused_by(records, call.user)
    return Shares([g.shown() for g in given], [g.shown() for g in received], refused)


def _give(call: Call) -> OneShare:
    offer: Offer = call.asked
    with call.database.writing(call.user) as records:
        if not (project := records.project(offer.project)):
            raise Refusal(404, "not_found", "You have uploaded no project with this id.")
        if records.survivor(project.id) != project.id:  # it has become more than was meant
            problem = "This project was merged into another. Sync, and share that one if you wish."
            raise Refusal(400, "invalid_request", problem)
        if (reader := _user(records, offer.user)) == call.user:
            raise Refusal(400, "invalid_request", "You can read your own projects already.")
        held = _of_project(records, project.id).get(reader)
        if held and held.scope == offer.scope:
            return OneShare(held.shown())
        is_wider = _WIDTHS.index(offer.scope) > _width(held)
        if is_wider and call.user.name in shares.refused_by(records, reader):
            problem = f"{reader.name} takes no new share from you. Only they can undo that."
            raise Refusal(400, "invalid_request", problem)
        if held:
            shares.remove(records, held.id)
        else:
            _check_room(records, reader)
        return OneShare(shares.add(records, reader, project.id, offer.scope).shown())


def _user(records: Records, name: str) -> User:
    if not (user := shares.user_called(records, name)):
        raise Refusal(404, "not_found", "This service has no user of that name.")
    return user


def _check_room(records: Records, reader: User) -> None:
    counts = shares.counts_by_owner(records, reader)
    if counts.get(records.user.id, 0) >= MAX_FROM_ONE:
        problem = f"You can give one user at most {MAX_FROM_ONE} shares. Revoke one first."
        raise Refusal(400, "invalid_request", problem)
    if sum(counts.values()) >= MAX_RECEIVED:
        problem = f"A user reads at most {MAX_RECEIVED:,} shares. They must leave one first."
        raise Refusal(400, "invalid_request", problem)


def _end(call: Call) -> OneShare:
    with call.database.reading(call.user) as records:
        known = [*shares.given(records), *shares.received(records)]
    grant = next((grant for grant in known if grant.id == call.path["id"]), None)
    if grant is None:
        raise Refusal(404, "not_found", "No share has this id.")
    with call.database.writing(grant.owner) as records:
        shares.remove(records, grant.id)
    return OneShare(grant.shown())


def _refuse(call: Call) -> Wish:
    """It names the owner, who can make new projects and shares faster than they can be left."""
    wish: Wish = call.asked
    with call.database.reading(call.user) as records:
        owner = _user(records, wish.owner)
    if owner == call.user:
        raise Refusal(400, "invalid_request", "That is your own name.")
    with call.database.writing(owner) as records:
        shares.set_refused(records, call.user, wish.refused)
    return wish


OPERATIONS = [
    Operation("GET", "/v1/shares", _list, "List shares, given and received", None, {200: Shares}),
    Operation("POST", "/v1/shares", _give, "Let a user read a project", Offer, {200: OneShare}),
    Operation("DELETE", "/v1/shares/{id}", _end, "Revoke or leave a share", None, {200: OneShare}),
    Operation("POST", "/v1/refusals", _refuse, "Refuse or allow new shares", Wish, {200: Wish}),
]


def follow_merge(records: Records, merged: Project, survivor: str) -> None:
    """Only clones of one repository keep all their readers.

    A survivor takes the other's remotes, and may first be heard of with them. So its aliases prove
    nothing, but its id does: that derives from the remote that it began with.
    """
    if all(stable_id("project", remote) != survivor for remote in remotes(merged)):
        narrow(records, merged.id, survivor)
    _hand_over(records, merged.id, survivor)


def narrow(records: Records, one: str, other: str) -> None:
    """Two projects are about to be mixed. Each reader keeps only what they were given of both,
    so that nothing private becomes readable."""
    ones, others = _of_project(records, one), _of_project(records, other)
    for reader in {*ones, *others}:
        both = ones.get(reader), others.get(reader)
        scope = _WIDTHS[min(map(_width, both))]
        for grant in both:
            if grant and grant.scope != scope:
                _replace(records, grant, grant.project, scope)


def _hand_over(records: Records, merged: str, survivor: str) -> None:
    """The readers of a project that is merged away go on reading the one that stays."""
    kept = _of_project(records, survivor)
    for reader, grant in _of_project(records, merged).items():
        held = kept.get(reader)
        is_wider = _width(grant) > _width(held)
        if held and is_wider:
            shares.remove(records, held.id)
        _replace(records, grant, survivor, grant.scope if is_wider else None)


def _replace(records: Records, grant: Grant, project: str, scope: Scope | None) -> None:
    shares.remove(records, grant.id)
    if scope:
        shares.add(records, grant.reader, project, scope)


def _of_project(records: Records, project: str) -> dict[User, Grant]:
    return {grant.reader: grant for grant in shares.given(records) if grant.project == project}


def _width(grant: Grant | None) -> int:
    return _WIDTHS.index(grant.scope if grant else None)
