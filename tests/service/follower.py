"""A client of the feed that insists on what the protocol promises, and more ready-made changes."""

import msgspec

from recalletta.model import Entry, Erased, Mail, Pin, Quote, Rule, Tombstone, Version, stable_id

SHOP, DIARY = stable_id("shop"), stable_id("diary")
REMOTE, OTHER_REMOTE = "remote:example.com/acme/shop", "remote:example.com/ann/diary"
_PARENTS = {
    "session": ("project", "project"),
    "rule": ("project", "project"),
    "entry": ("project", "project"),
    "message": ("session", "session"),
    "version": ("entry", "entry"),
}


def rule(name="tabs", **fields):
    usual = {"project": SHOP, "text": name, "status": "active", "source": "user", "confirmed_at": 1}
    return Rule(id=stable_id(name), **usual | fields)


def candidate(name, *sessions, **fields):
    evidence = [quote(f"{name} in {each}", each) for each in sessions]
    return rule(name, status="candidate", confirmed_at=None, evidence=evidence, **fields)


def quote(text, of="one"):
    return Quote(stable_id(of), text, 1)


def entry(name="setup", **fields):
    return Entry(id=stable_id(name), **{"project": SHOP, "path": f"{name}.md"} | fields)


def version(text, of="setup", **fields):
    usual = {"author": "user", "at": 1}
    return Version(id=stable_id(of, text), entry=stable_id(of), text=text, **usual | fields)


def pin(name):
    return Pin(id=stable_id(name), pinned=True, revision=1)


def mail(text, to="one", **fields):
    usual = {"machine": "m", "number": 1, "sent_at": 1, "recipient": stable_id(to)}
    return Mail(id=stable_id("mail", text), text=text, **usual | fields)


def forget(name="one"):
    return Tombstone(id=stable_id(name))


def erase(name, of="entry"):
    return Erased(id=stable_id(name), of=of)


def offer(owner, name, scope="sessions", project=SHOP):
    asked = {"project": project, "user": name, "scope": scope}
    return owner.http.post("/v1/shares", json=asked).raise_for_status().json()["share"]


def accept(reader, offered):
    return reader.http.post(f"/v1/shares/{offered['id']}/accept")


def share(owner, reader, scope="sessions", project=SHOP):
    offered = offer(owner, reader.name, scope, project)
    return accept(reader, offered).raise_for_status().json()["share"]


def shares(account, side="given"):
    return account.http.get("/v1/shares").raise_for_status().json()[side]


def upload(account, *changes, **fields):
    body = msgspec.json.encode({"changes": changes, **fields})
    receipt = account.http.post("/v1/changes", content=body).raise_for_status().json()
    assert all(result["status"] == "ok" for result in receipt["results"])
    return receipt


class Follower:
    """`copies` has, for None and for each share, the latest form of all that it was given."""

    def __init__(self, account, origin=None):
        self.account, self.origin = account, origin
        self.cursor, self.copies, self.last = None, {None: {}}, None

    def page(self, **fields):
        asked = {"cursor": self.cursor, "origin": self.origin} | fields
        page = self.account.http.post("/v1/feed", json=asked).raise_for_status().json()
        self.cursor, self.last = page["cursor"], page
        listed = [None, *(each["id"] for each in page["shares"])]
        self.copies = {name: self.copies.get(name, {}) for name in listed}
        for group in page["groups"]:
            _take(self.copies[group["share"]], group)
        return page

    def pull(self):
        """The changes that are new, repeats of parents among them."""
        pages = [self.page()]
        while pages[-1]["more"]:
            pages.append(self.page())
        groups = [group for page in pages for group in page["groups"]]
        self.withdrawn = [id for group in groups for id in group["withdrawn"]]
        return [change for group in groups for change in group["changes"]]

    def kinds(self):
        return [change["kind"] for change in self.pull()]

    def shared(self):
        """All that it has of other users, once it has caught up."""
        self.pull()
        return {key: c for name, copy in self.copies.items() if name for key, c in copy.items()}

    def texts(self):
        return sorted(change["text"] for change in self.shared().values() if "text" in change)


def _take(copy, group):
    for key, change in list(copy.items()):
        names = [change["id"], change.get("entry"), change.get("session")]
        if any(name in group["withdrawn"] for name in names):
            del copy[key]
    in_page = set()
    for change in group["changes"]:
        field, kind = _PARENTS.get(change["kind"], ("", ""))
        assert change.get(field) is None or (kind, change[field]) in in_page, (
            "its parent is not ahead"
        )
        in_page.add(key := (change["kind"], change["id"]))
        copy[key] = change
