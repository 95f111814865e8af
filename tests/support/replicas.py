"""Several machines' stores and the service's real code, all in the test's own process."""

import os
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path

import msgspec

from recalletta import config, times
from recalletta.model import Message, Session, stable_id
from recalletta.protocol import FeedPage
from recalletta.rules import conflicts
from recalletta.store import (
    erasure,
    kb,
    messages,
    meta,
    outbox,
    projects,
    redaction,
    sessions,
    sync_state,
)
from recalletta.store.database import Store
from recalletta.store.replication import serialize
from recalletta.sync import account, puller, uploader
from recalletta.sync.service_client import Receipt, ServiceError
from recalletta_service.http import api_keys
from recalletta_service.http.operation import ApiCall
from recalletta_service.storage import open_database
from recalletta_service.sync import feed, upload


class Hub:
    """The service, as `Remote` shows it to a client."""

    url = "http://hub"

    def __init__(self, folder):
        self.start(folder / "service.db")
        self.uploads = []
        self.replies = None  # how many more it gives; it still takes the batch after those

    def start(self, path):
        self.database = open_database(str(path))
        self.key = api_keys.create(self.database, "alice")[1]
        self.user = api_keys.find_user(self.database, self.key)

    def whoami(self):
        pass

    def send(self, bodies, origin, mark):
        batch = upload.Batch([*map(msgspec.json.decode, bodies)], origin, mark)
        self.uploads += batch.changes
        receipt = upload.OPERATIONS[0].handler(ApiCall(self.database, self.user, {}, batch))
        if self.replies == 0:
            raise ServiceError("The reply was lost.", "try again")
        self.replies = self.replies and self.replies - 1
        return msgspec.json.decode(msgspec.json.encode(receipt), type=Receipt)

    def feed(self, request):
        with self.database.reading(self.user) as records:
            page = feed.read(records, request)[0]
        return msgspec.json.decode(msgspec.json.encode(page), type=FeedPage)


class Replica:
    """Use it as a context, which makes its data folder and its clock the present ones."""

    def __init__(self, fleet, name, skew):
        self.fleet, self.hub, self.skew = fleet, fleet.hub, skew
        self.folder, self.work = fleet.folder / name, Path("/nowhere", name)
        with self:
            self.store = Store()
            meta.Key("machine", None).set(self.store, name)
            self.store.machine = name
            known = account.Account(self.hub.url, "alice", self.hub.database.epoch(), "")
            account.log_in(self.store, known, self.hub.key)

    def __enter__(self):
        os.environ["RECALLETTA_DATA_DIR"] = str(self.folder / "data")
        self.fleet.skew = self.skew
        return self

    def __exit__(self, *_):
        self.fleet.skew = 0

    def push(self, batches=None):
        with self:
            self.hub.replies = batches
            report = uploader.upload(self.store)
            assert batches is not None or not report.error

    def pull(self, pages=None):
        left = iter(range(10**6 if pages is None else pages))
        with self:
            report = puller.pull(self.store, should_continue=lambda _: next(left, None) is not None)
            assert not report.error and not sync_state.list_failed(self.store)
            conflicts.reconcile_pulled(self.store)
            redaction.redact_stored_text(self.store, redaction.load(self.store, config.load()))

    def queued(self):
        return [item.kind for item in outbox.list_pending(self.store, 10**6)]

    def project(self, name="shop", remote=True):
        """As the first session in a clone, or in a plain folder, of that name would find it."""
        folder = str(self.work / name)
        remote = f"example.com/acme/{name}" if remote is True else remote or None
        with self:
            return projects.register_folder(
                self.store, projects.WorkingFolder(folder, folder, remote, None)
            )

    def say(self, name, text, project=None, at=None, parent=None):
        """Add a prompt to the session of that name, and return its id. None if it is forgotten."""
        store, id = self.store, stable_id("tool", name)
        with self:
            at = at or times.now()
            session = sessions.get(store, id) or Session(
                id=id,
                agent="tool",
                session_id=name,
                project=(project or self.project()).id,
                cwd=str(self.work / (project.name.split("/")[-1] if project else "shop")),
                started_at=at,
                parent=parent,
                relation=parent and "subagent",
            )
            session.updated_at = max(session.updated_at, at)
            if sessions.is_forgotten(store, session):
                return None
            rules = redaction.load(store, config.load())
            message = Message(
                id=stable_id(id, text),
                session=id,
                type="prompt",
                text=rules.text(text),
                at=at,
                ordinal=at,
                revision=(1, rules.level, 1),
            )
            messages.save(store, session, [message], None)
        return id

    def write(self, path, text, project=None):
        with self:
            text = redaction.load(self.store, config.load()).text(text)
            return kb.add_version(self.store, project and project.id, path, text, "user", None)

    def entries(self):
        return {entry.path: entry for entry in kb.select(self.store, "TRUE")}

    def texts(self, session):
        return [message.text for message in messages.iter_in_order(self.store, session)]

    def holds(self, text):
        """Whether any byte of the store still has the text, once it has been purged."""
        assert erasure.purge(self.store)
        files = Path(self.store.path).parent.glob("store.db*")
        return any(text.encode() in file.read_bytes() for file in files)

    def view(self):
        """All that must be alike on every machine."""
        store = self.store
        every = sessions.select(store, "TRUE ORDER BY id")
        entries = sorted(kb.select(store, "TRUE"), key=lambda entry: entry.id)
        return {
            "projects": [
                (p.id, p.name, p.isolated, sorted(projects.list_remotes(p)))
                for p in projects.select(store)
            ],
            "sessions": every,
            "messages": [
                [(m.id, m.text, m.at) for m in messages.iter_in_order(store, s.id)] for s in every
            ],
            "rules": sorted(serialize.select_rules(store, "TRUE"), key=lambda rule: rule.id),
            "entries": entries,
            "versions": [kb.list_versions(store, entry) for entry in entries],
            "pins": store.column("SELECT id FROM pins WHERE pinned ORDER BY id"),
            "mail": sorted(serialize.select_mail(store, "TRUE"), key=lambda mail: mail.id),
        }


class Fleet:
    def __init__(self, folder):
        self.folder, self.hub, self.replicas, self.skew = folder, Hub(folder), [], 0
        self._ticks = count(1_790_000_000_000)

    def now(self):
        return next(self._ticks) + self.skew

    def add(self, skew=0):
        self.replicas.append(Replica(self, f"machine-{len(self.replicas)}", skew))
        return self.replicas[-1]

    def sync(self):
        """Until nobody has anything to say, which must be soon."""
        for _ in range(6):
            for replica in self.replicas:
                replica.push()
            for replica in self.replicas:
                replica.pull()
            if not any(replica.queued() for replica in self.replicas):
                return
        raise AssertionError("the machines keep answering each other")

    def agreed(self):
        self.sync()
        first, *others = (replica.view() for replica in self.replicas)
        for other in others:
            for part in first:
                ours, theirs = first[part], other[part]
                odd = [item for item in [*ours, *theirs] if (item in ours) != (item in theirs)]
                assert ours == theirs, "\n".join([f"{part} differ:", *map(repr, odd)])
        return first


@contextmanager
def fleet(folder, monkeypatch):
    fleet = Fleet(folder)
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(folder / "data"))
    monkeypatch.setattr(times, "now", fleet.now)
    monkeypatch.setattr(account, "connect", lambda *_: nullcontext(fleet.hub))
    try:
        yield fleet
    finally:
        for replica in fleet.replicas:
            replica.store.close()
        fleet.hub.database.close()
