"""Offering, accepting, listing, ending and refusing shares.

No answer depends on whether a name has an account, until that user accepts an offer.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from recalletta.model import Id
from recalletta.protocol import OneShare, Scope, Share, Shares
from recalletta_service import keys
from recalletta_service.access import remotes
from recalletta_service.http.requests import Refusal
from recalletta_service.http.routes import Call, Operation
from recalletta_service.model import User
from recalletta_service.storage import Records, offers, shares
from recalletta_service.storage.shares import Grant

MAX_RECEIVED = 1000  # a cursor has a position for each
MAX_FROM_ONE = 200  # so that one owner cannot flood a reader's list
MAX_OFFERS = 1000  # of one owner; any name will do for an offer or a refusal
MAX_REFUSED = 1000


class Offer(Struct):
    project: Id
    user: Annotated[str, Meta(max_length=64)]
    scope: Scope


class Wish(Struct):
    owner: Annotated[str, Meta(max_length=64)]
    refused: bool


def _list(call: Call) -> Shares:
    with call.database.reading(call.user) as records:
        given = [each.shown() for each in _given(records)]
        received = [grant.shown() for grant in shares.received(records)]
        received += (_described(records, offer) for offer in offers.received(records))
        return Shares(given, received, offers.refused_owners(records))


def _given(records: Records) -> list[Grant | offers.Offer]:
    return [*shares.given(records), *offers.given(records)]


def _described(records: Records, offer: offers.Offer) -> Share:
    """An offer with its project's name and remotes, by which the reader decides."""
    if not (project := Records(records.db, offer.owner).project(offer.project)):
        return offer.shown()
    places = sorted(remote.removeprefix("remote:") for remote in remotes(project))
    return replace(offer.shown(), name=project.name, remotes=places)


def _give(call: Call) -> OneShare:
    """Make an offer. A share that the reader has accepted is narrowed at once, but never widened."""
    asked: Offer = call.asked
    with call.database.writing(call.user) as records:
        if not (project := records.project(asked.project)):
            raise Refusal(404, "not_found", "You have uploaded no project with this id.")
        if records.survivor(project.id) != project.id:  # it has become more than was meant
            problem = "This project was merged into another. Sync, and share that one if you wish."
            raise Refusal(400, "invalid_request", problem)
        _check_name(call.user, asked.user)
        grant = shares.of_project(records, project.id).get(asked.user)
        offer = offers.of_project(records, project.id).get(asked.user)
        if offer and offer.scope == asked.scope:
            offers.set_declined(records, offer.id, False)
            return OneShare(offer.shown())
        if offer:
            offers.remove(records, offer.id)
        if grant and grant.scope == asked.scope:
            return OneShare(grant.shown())
        if grant and grant.scope == "sessions":
            shares.remove(records, grant.id)
            narrower = shares.add(records, grant.reader, project.id, asked.scope, grant.remotes)
            return OneShare(narrower.shown())
        if not (grant or offer):
            _check_room(records, asked.user)
        return OneShare(offers.add(records, asked.user, project.id, asked.scope).shown())


def _check_name(caller: User, name: str) -> None:
    if name == caller.name:
        raise Refusal(400, "invalid_request", "That is your own name.")
    if not keys.is_user_name(name):
        raise Refusal(400, "invalid_request", keys.USER_NAME_RULE)


def _check_room(records: Records, reader: str) -> None:
    given = [each.shown() for each in _given(records)]
    if len({share.project for share in given if share.user == reader}) >= MAX_FROM_ONE:
        problem = f"You can give one user at most {MAX_FROM_ONE} shares. Revoke one first."
        raise Refusal(400, "invalid_request", problem)
    if sum(not share.accepted for share in given) >= MAX_OFFERS:
        problem = f"At most {MAX_OFFERS:,} of your shares can wait for readers. Revoke one first."
        raise Refusal(400, "invalid_request", problem)


def _accept(call: Call) -> OneShare:
    """Turn an offer into a share. It keeps its id, so the owner can still revoke it by that."""
    with call.database.reading(call.user) as records:
        grants = shares.received(records)
        found = _find(call, [*grants, *offers.received(records)])
    with call.database.writing(found.owner) as records:
        offer = _find(call, _given(records))  # it may have been revoked or accepted meanwhile
        if isinstance(offer, Grant):
            return OneShare(offer.shown())
        if narrower := shares.of_project(records, offer.project).get(offer.reader):
            shares.remove(records, narrower.id)
        elif len(grants) >= MAX_RECEIVED:
            problem = f"A user reads at most {MAX_RECEIVED:,} shares. You must leave one first."
            raise Refusal(400, "invalid_request", problem)
        offers.remove(records, offer.id)
        project = records.project(offer.project)
        hashes = shares.remote_hashes(remotes(project) if project else ())
        grant = shares.add(records, call.user, offer.project, offer.scope, hashes, offer.id)
    return OneShare(grant.shown())


def _end(call: Call) -> OneShare:
    """The owner revokes all that a reader has of the project. A reader leaves or declines."""
    with call.database.reading(call.user) as records:
        known = [*_given(records), *shares.received(records), *offers.received(records)]
    found = _find(call, known)
    share, is_owner = found.shown(), found.owner == call.user
    with call.database.writing(found.owner) as records:
        grant = shares.of_project(records, share.project).get(share.user)
        if grant and (is_owner or grant.id == share.id):
            shares.remove(records, grant.id)
        if offer := offers.of_project(records, share.project).get(share.user):
            if is_owner:
                offers.remove(records, offer.id)
            else:  # an offer that vanished would tell its owner that the name has an account
                offers.set_declined(records, offer.id, True)
    return OneShare(share)


def _find(call: Call, known: list[Grant | offers.Offer]) -> Grant | offers.Offer:
    for each in known:
        if each.id == call.path["id"]:
            return each
    raise Refusal(404, "not_found", "No share has this id.")


def _refuse(call: Call) -> Wish:
    """Hide all of an owner's offers, since an owner can make them faster than they are declined."""
    wish: Wish = call.asked
    _check_name(call.user, wish.owner)
    with call.database.writing(call.user) as records:
        if wish.refused and len({wish.owner, *offers.refused_owners(records)}) > MAX_REFUSED:
            problem = f"You can refuse at most {MAX_REFUSED:,} users. Allow one again first."
            raise Refusal(400, "invalid_request", problem)
        offers.set_refused(records, wish.owner, wish.refused)
    return wish


OPERATIONS = [
    Operation("GET", "/v1/shares", _list, "List shares, given and received", None, {200: Shares}),
    Operation("POST", "/v1/shares", _give, "Offer a user a project", Offer, {200: OneShare}),
    Operation("POST", "/v1/shares/{id}/accept", _accept, "Accept a share", None, {200: OneShare}),
    Operation("DELETE", "/v1/shares/{id}", _end, "Revoke or leave a share", None, {200: OneShare}),
    Operation("POST", "/v1/refusals", _refuse, "Refuse or allow new shares", Wish, {200: Wish}),
]
