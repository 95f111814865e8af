"""The machines of the team benchmark: what each one writes, and what it must end up with."""

import os
import random
import time
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from recalletta import config
from recalletta.model import Message, Project, Session, stable_id
from recalletta.protocol import FeedRequest
from recalletta.store import messages, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.sync import account, puller, uploader
from recalletta.sync.service_client import ServiceClient

_CHANCE = random.Random(1)
WORDS = ["".join(_CHANCE.choices("abcdefghilmnoprstu", k=6)) for _ in range(30_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
_TURN = {"prompt": 30, "call": 20, "output": 250, "reply": 100}  # words, on average
_ROUNDS = 10
_PATIENCE = 600


def words(chance, count):
    return " ".join(chance.choices(WORDS, cum_weights=_ZIPF, k=count))


def project_of(user, name):
    alias = f"remote:example.com/user{user}/{name}"
    return Project(id=stable_id("project", alias), name=f"{name}{user}", aliases=[alias])


def conversation(user, number, turns):
    """A session, and its messages. The first holds its name, which no other session does."""
    name = f"session{number}"
    chance, id = random.Random(name), stable_id("codex", name)
    project = project_of(user, chance.choice(("shared", "private")))
    at = 1_700_000_000_000 + number * 60_000
    said = [
        Message(
            id=stable_id(id, str(ordinal)),
            session=id,
            type=kind,
            text=("" if ordinal else f"{name} ") + words(chance, chance.randint(1, 2 * length)),
            at=at + ordinal,
            ordinal=ordinal,
            revision=(1, 1, ordinal + 1),
        )
        for ordinal, (kind, length) in enumerate([*_TURN.items()] * turns)
    ]
    fields = {"project": project.id, "started_at": at, "updated_at": said[-1].at}
    return Session(id=id, agent="codex", session_id=name, **fields), said


def facts(session, said):
    """What must be alike everywhere. A counter shows what is doubled as well as what is lost."""
    return Counter((session.session_id, m.ordinal, m.type, m.at, m.text) for m in said)


@dataclass(frozen=True)
class Team:
    """Each user has two machines. Every fourth shares one project's sessions with the next."""

    folder: Path
    users: int
    sessions: int
    turns: int

    @property
    def machines(self):
        return 2 * self.users

    @property
    def shares(self):
        """The owner for each reader."""
        return {owner + 1: owner for owner in range(0, self.users - 1, 4)}

    def written_on(self, machine):
        for number in range(machine, self.sessions, self.machines):
            yield conversation(machine // 2, number, self.turns)

    def written_by(self, user):
        return [*self.written_on(2 * user), *self.written_on(2 * user + 1)]

    def log_in(self, machine, url, key):
        with self._store(machine) as store, ServiceClient(url, key) as service:
            who = service.whoami()
            account.log_in(
                store, account.Account(url, who.user, who.epoch, account.mask_key(key)), key
            )
            redaction.load(store, config.load())  # as before any capture
            for name in ("shared", "private"):
                projects.save(store, project_of(machine // 2, name))

    def work(self, machine):
        """Write and sync in rounds. Returns counts of the changes, and of the errors met."""
        written, seen = list(self.written_on(machine)), Counter()
        step = len(written) // _ROUNDS + 1
        with self._store(machine) as store:
            for start in range(0, len(written), step):
                for session, said in written[start : start + step]:
                    messages.save(store, session, said, None)
                seen += _sync(store)
            while not (self.folder / "crashed").exists():  # a small run can get ahead of the faults
                time.sleep(0.1)
            return seen + _sync(store)

    def catch_up(self, machine):
        with self._store(machine) as store:
            return _sync(store)

    def wait(self, machine, seconds):
        """What an idle daemon does."""
        with self._store(machine) as store, account.connect(store) as service:
            service.feed(FeedRequest(cursor=account.get_position(store).cursor, wait=seconds))

    def compare(self, machine):
        """How many messages it should have, lacks, and has too many."""
        expected = self.written_by(user := machine // 2)
        if (owner := self.shares.get(user)) is not None:
            shared = project_of(owner, "shared").id
            expected += [each for each in self.written_by(owner) if each[0].project == shared]
        with self._store(machine) as store:
            stored = sessions.select(store, "TRUE")
            return differences(expected, [(s, messages.iter_in_order(store, s.id)) for s in stored])

    def _store(self, machine):
        home = self.folder / f"machine{machine}"
        home.mkdir(exist_ok=True)
        os.environ.update(HOME=str(home), RECALLETTA_DATA_DIR=str(home / "data"))
        return Store()


def differences(expected, found):
    wanted, present = Counter(), Counter()
    for total, conversations in ((wanted, expected), (present, found)):
        for session, said in conversations:
            total.update(facts(session, said))
    return Counter(
        compared=wanted.total(), lost=(wanted - present).total(), extra=(present - wanted).total()
    )


def _sync(store):
    seen, deadline = Counter(), time.monotonic() + _PATIENCE
    while True:
        pushed, pulled = uploader.upload(store), puller.pull(store)
        errors = [report.error for report in (pushed, pulled) if report.error]
        seen.update(f"error {error.status or 'of connection'}" for error in errors)
        seen.update(sent=pushed.sent, received=pulled.received)
        seen.update(restored=pushed.restored + pulled.restored)
        if not errors:
            return seen
        if time.monotonic() > deadline:
            raise RuntimeError(errors[0].explain())
        time.sleep(max(errors[0].retry_after, 0.5))
