"""Every route and tool, asked by every kind of caller about one owner's planted words."""

import re
import uuid
from base64 import urlsafe_b64decode
from collections import namedtuple

import msgspec
import pytest

from recalletta.model import stable_id
from recalletta.redact import make_scrub
from recalletta_service.http import api_keys, app
from recalletta_service.http.rate_limits import RateLimits
from recalletta_service.memory.mcp_tools import TOOLS
from tests.service.account import Account, database_of, message, project, session, subagent
from tests.service.follower import (
    DIARY,
    SHOP,
    candidate,
    entry,
    erase,
    forget,
    mail,
    offer,
    pin,
    quote,
    rule,
    share,
    version,
)
from tests.service.memory.assistant import Assistant

pytestmark = pytest.mark.slow

# Each planted word is `zyx` and one of these. Searches are for the fruit beside them.
KNOWLEDGE = {"name", "remote", "rule", "path", "page"}
SESSIONS = {"title", "said", "task", "forked"}
UPLOADED = {"folder", "quote", "file", "forktitle", "diary", "diaryrule", "diarypage", "diarytitle"}
UPLOADED |= {"diarysaid", "strayed", "visiting", "global", "globalpage", "candidate", "rejected"}
UPLOADED |= {"taken", "mail", "unknown"}
ALL = KNOWLEDGE | SESSIONS | UPLOADED | {"fact", "document", "container"}
MAY_SEE = {
    "owner": ALL,
    "teammate with sessions": KNOWLEDGE | SESSIONS,
    "teammate with knowledge": KNOWLEDGE,
    "former teammate": set(),
    "invited": set(),
    "stranger": set(),
    "revoked key": None,
    "no key": None,
}

SHARED = [
    project(name="zyxname", aliases=["remote:example.com/acme/zyxremote", "folder:m:/zyxfolder"]),
    rule(text="kiwi zyxrule", evidence=[quote("zyxquote", "secret")], file="/zyxfile"),
    entry(path="zyxpath.md"),
    version("kiwi zyxpage"),
    session(title="zyxtitle"),
    message("kiwi zyxsaid"),
    subagent("child", "one"),
    message("lime zyxtask", "child"),
    session("fork", parent=stable_id("secret"), relation="fork", title="zyxforktitle"),
    message("plum zyxforked", "fork"),
]
PRIVATE = [
    project("diary", name="zyxdiary", aliases=["remote:example.com/ann/diary"]),
    rule("diary rule", project=DIARY, text="zyxdiaryrule"),
    entry("diary page", project=DIARY),
    version("zyxdiarypage", "diary page"),
    session("secret", project=DIARY, title="zyxdiarytitle"),
    message("kiwi zyxdiarysaid", "secret"),
    subagent("strayed", "one", project=DIARY),
    message("pear zyxstrayed", "strayed"),
    subagent("visiting", "secret"),
    message("fig zyxvisiting", "visiting"),
    rule("global", project=None, text="zyxglobal"),
    entry("global page", project=None),
    version("zyxglobalpage", "global page"),
    candidate("zyxcandidate", "one"),
    rule("zyxrejected", status="rejected"),
    rule("zyxtaken", author="carol"),
    mail("zyxmail"),
    pin("one"),
    pin("setup"),
    make_scrub("never said"),
    forget("forgotten"),
    {"kind": "note", "id": "n", "project": SHOP, "text": "zyxunknown"},
]
# What would overwrite or erase the owner's data, if ids alone were enough.
CLASHING = [
    project("shop", name="mine", revision=9),
    message("mine", revision=(9, 9, 9)),
    rule(status="rejected", revision=9),
    forget("one"),
    forget("secret"),
    erase("setup"),
    make_scrub("zyxsaid"),
]

# `shows` is what the owner gets. `{memory}`, `{document}` and `{share}` are ids of the owner's.
Ask = namedtuple("Ask", "shows path body", defaults=(set(), None, None))
HOME = {"container": "home"}
RECALLED = {"fact", "rule", "page", "said"}


def search(word, shows, **filters):
    return Ask(shows, body={"query": word, **filters})


READS = {
    "GET /health": [Ask()],
    "GET /openapi.json": [Ask()],
    "GET /metrics": [Ask()],
    "GET /v1/whoami": [Ask()],
    "GET /v1/shares": [Ask()],
    "POST /v1/feed": [Ask(KNOWLEDGE | SESSIONS | UPLOADED | {"fact"}, body={})],
    "GET /v1/sessions": [
        Ask({"name", "title", "forktitle", "diary", "diarytitle"}),
        Ask({"name", "title", "forktitle"}, f"/v1/sessions?project={SHOP}"),
        *(Ask({"diary", "diarytitle"}, f"/v1/sessions?project={p}") for p in (DIARY, "ann/diary")),
    ],
    "GET /v1/sessions/{id:path}": [
        Ask(shows, f"/v1/sessions/{id}")
        for name, shows in {
            "one": {"name", "title", "said"},
            "child": {"name", "task"},
            "fork": {"name", "forktitle", "forked"},
            "secret": {"diary", "diarytitle", "diarysaid"},
            "strayed": {"diary", "strayed"},
            "forgotten": set(),
        }.items()
        for id in (name, stable_id(name))
    ],
    "POST /v1/sessions/search": [
        search("kiwi", {"name", "title", "said", "diary", "diarytitle", "diarysaid"}),
        search("kiwi", {"diary", "diarytitle", "diarysaid"}, project=DIARY),
        search("lime", {"name", "title", "task"}),
        search("fig", {"diary", "diarytitle", "visiting"}),
    ],
    "GET /v1/containers": [Ask({"container"})],
    "GET /v1/links": [Ask()],
    "GET /v1/projects/{id}": [Ask(path=f"/v1/projects/{id}") for id in (SHOP, DIARY)],
    "GET /v1/profile": [Ask(RECALLED | {"taken"}, "/v1/profile?container=home&q=kiwi")],
    "POST /v1/search": [Ask(RECALLED, body=HOME | {"q": "kiwi"})],
    "GET /v1/memories/{id}": [Ask({"fact"}, "/v1/memories/{memory}")],
    "GET /v1/documents/{id}": [Ask({"fact", "document"}, "/v1/documents/{document}")],
    "POST /mcp": [Ask(body={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})],
    "search_memories": [Ask(RECALLED, body=HOME | {"query": "kiwi"})],
    "ask_memory": [Ask({"fact"}, body=HOME | {"question": "What is my favourite fruit?"})],
    "get_profile": [Ask(RECALLED | {"taken"}, body=HOME | {"query": "kiwi"})],
    "list_memories": [Ask({"fact", "container"}, body=HOME | {"history": True})],
}
# Of these the owner sees a word that a teammate may see, but only by way of something private.
OWNERS_ALONE = {
    "GET /v1/sessions/{id:path}": [
        Ask({"name", "visiting"}, f"/v1/sessions/{id}")
        for id in ("visiting", stable_id("visiting"))
    ],
    "POST /v1/sessions/search": [search("pear", {"name", "title", "strayed"})],
}
WRITES = {
    "POST /v1/links": Ask(body={"container": "default", "project": SHOP}),
    "DELETE /v1/shares/{id}": Ask(path="/v1/shares/{share}"),
    "POST /v1/shares": Ask(body={"project": SHOP, "user": "{friend}", "scope": "knowledge"}),
    "POST /v1/shares/{id}/accept": Ask(path="/v1/shares/{offer}/accept"),
    "POST /v1/refusals": Ask(body={"owner": "{friend}", "refused": True}),
    "POST /v1/memories": Ask(body=HOME | {"content": "My name is Mallory.", "source_id": "new"}),
    "add_memory": Ask(body=HOME | {"content": "My favourite fruit is a pear.", "source_id": "s"}),
    "DELETE /v1/memories/{id}": Ask(path="/v1/memories/{memory}"),
    "DELETE /v1/documents/{id}": Ask(path="/v1/documents/{document}"),
    "POST /v1/changes": Ask(body={"changes": CLASHING}),
}
OPEN = {"GET /health": 200, "GET /openapi.json": 200, "GET /metrics": 404}  # it has no token here


def test_the_table_has_every_route_and_tool():
    routes = app.create_app(None, RateLimits(0, 0), "a metrics token").routes
    served = {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}}
    assert served | set(TOOLS) == {*READS, *WRITES}
    assert {word for asks in READS.values() for ask in asks for word in ask.shows} == ALL


class World:
    """An owner, a friend who reads one project, and the caller."""

    def __init__(self, service, role):
        self.owner, self.friend, other = (Account(service, uuid.uuid4().hex) for _ in range(3))
        self.ids = {"memory": "mem_0", "document": "doc_0", "friend": self.friend.name}
        self.owner.send(*SHARED)
        self.ids["share"] = share(self.owner, self.friend)["id"]
        other.send(project("blog"), session("own", project=stable_id("blog")))
        other.send(message("kiwi fig", "own"))
        Assistant(other).save("I like fig jam and kiwi.")
        if "teammate" in role:
            given = share(self.owner, other, "knowledge" if "knowledge" in role else "sessions")
        if role == "invited":
            offer(self.owner, other.name)
        self.friend.send(hive := project("hive"))
        self.ids["offer"] = offer(self.friend, self.owner.name, project=hive.id)["id"]
        if role == "former teammate":
            self.owner.http.delete(f"/v1/shares/{given['id']}").raise_for_status()
        self.caller = self.owner.http if role == "owner" else other.http
        if MAY_SEE[role] is None:
            self.caller = _without_a_valid_key(service, self.owner, role == "revoked key")

    def plant_private_words(self):
        self.owner.send(*PRIVATE)
        assistant = Assistant(self.owner)
        text = "My favourite fruit is the kiwi zyxfact."
        self.ids["document"] = assistant.save(text, title="zyxdocument", source_id="s")
        self.ids["memory"] = assistant.memories()[0]["id"]
        Assistant(self.owner, "zyxcontainer").save("I live in Oslo.")

    def link(self):
        self.owner.http.post("/v1/links", json=HOME | {"project": SHOP}).raise_for_status()

    def ask(self, http, name, ask):
        method, _, path = name.partition(" ")
        body = ask.body
        if name in TOOLS:
            method, path, call = "POST", "/mcp", {"name": name, "arguments": body}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        content = body is not None and msgspec.json.encode(body).decode()
        headers = {"Accept": "application/json, text/event-stream"}
        answer = http.request(
            method,
            (ask.path or path).format(**self.ids),
            content=content.replace("{friend}", self.friend.name) if content else None,
            headers=headers | {"Content-Type": "application/json"},
        )
        return answer.status_code, answer.text

    def read_all(self, http):
        return {
            (name, at): (ask, *self.ask(http, name, ask))
            for name, asks in READS.items()
            for at, ask in enumerate([*asks, *OWNERS_ALONE.get(name, [])])
        }


def _without_a_valid_key(service, owner, is_revoked):
    with database_of(service) as database:
        key, secret = api_keys.create(database, owner.name)
        api_keys.revoke(database, key.id)
    http = service.client(secret)
    if not is_revoked:
        del http.headers["Authorization"]
    return http


def planted(text):
    """A cursor is read decoded, since random base64 spells such a word now and then."""
    text = re.sub(r'"cursor":"([^"]+)"', lambda c: urlsafe_b64decode(c[1]).decode(), text)
    return set(re.findall(r"zyx([a-z]+)", text.lower()))


def test_the_owner_sees_every_word_and_each_write_takes_effect(service):
    world = World(service, "owner")
    world.plant_private_words()
    world.link()
    state = world.read_all(world.caller)
    for (name, _), (ask, _, text) in state.items():
        assert planted(text) == ask.shows, (name, ask)
    for name, ask in WRITES.items():
        _, text = world.ask(world.caller, name, ask)
        state, before = world.read_all(world.caller), state
        # The `source_id` of `add_memory` is taken, which only the owner may learn.
        assert "saved before" in text if name == "add_memory" else state != before, name


@pytest.mark.parametrize("role", [role for role in MAY_SEE if role != "owner"])
def test_another_caller_learns_only_what_is_shared_and_alters_nothing(service, role):
    world, may_see = World(service, role), MAY_SEE[role]
    before = world.read_all(world.caller)
    world.plant_private_words()
    # Not a status, an error, a score or a cursor tells that there is anything private.
    assert world.read_all(world.caller) == before

    world.link()  # which makes the owner's facts a page of the shared project
    for (name, _), (ask, status, text) in world.read_all(world.caller).items():
        assert planted(text) == _expected(name, ask, role), (name, ask)
        if name in OPEN or may_see is None:
            assert status == OPEN.get(name, 401), name

    owners = world.read_all(world.owner.http)
    for name, ask in WRITES.items():
        status, text = world.ask(world.caller, name, ask)
        assert not planted(text), name
        assert "saved before" not in text
        is_own = name in (
            "POST /v1/memories",
            "add_memory",
            "POST /v1/changes",
            "POST /v1/refusals",
        )
        assert status in ((401,) if may_see is None else (200, 202) if is_own else (404,)), name
    assert world.read_all(world.owner.http) == owners

    # Nor does it help to have a project with the same id, and a container linked to it.
    world.ask(world.caller, "POST /v1/links", Ask(body=HOME | {"project": SHOP}))
    for (name, _), (ask, _, text) in world.read_all(world.caller).items():
        assert planted(text) <= _expected(name, ask, role), (name, ask)


def _expected(name, ask, role):
    may_see = MAY_SEE[role] or set()
    if (role, name) == ("invited", "GET /v1/shares"):
        return {"name", "remote"}
    if name == "POST /v1/feed":
        return may_see and may_see | {"fact"}
    is_shared = "/v1/sessions" in name and ask not in OWNERS_ALONE.get(name, [])
    return ask.shows & may_see if is_shared and may_see >= SESSIONS else set()
