"""Whatever three machines do, and however they sync meanwhile, they end up alike."""

import random
import secrets

import msgspec
import pytest
from msgspec.structs import replace

from recalletta import config, redact, times
from recalletta.model import stable_id
from recalletta.rules import lifecycle
from recalletta.store import erasure, kb, mail, messages, pins, projects, redaction, rules, sessions
from recalletta.store.database import Store
from recalletta.store.replication import serialize
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.sync import uploader
from recalletta_service.sync import feed_page

pytestmark = pytest.mark.slow

SEEDS = range(8)
RULES = ["Use pnpm, not npm", "Use npm, not pnpm", "Always run the tests", "Never run the tests"]
WORDS = ["walrus", "quokka", "marmot"]


class Actor:
    """Each `do_` method is one thing that a user or an agent may do on a machine."""

    def __init__(self, replica, chance):
        self.replica, self.store, self.chance = replica, replica.store, chance

    def any(self, rows):
        return self.chance.choice(sorted(rows, key=lambda row: row.id)) if rows else None

    def text(self):
        return f"{self.chance.choice(WORDS)} {self.chance.randrange(10**6)}"

    def project(self):
        name = self.chance.choice(["shop", "blog", "wiki"])
        return self.replica.project(name, remote=self.chance.random() < 0.6)

    def scope(self):
        return self.project() if self.chance.random() < 0.7 else None

    def session(self):
        return self.any(sessions.select(self.store, "TRUE"))

    def entry(self):
        return self.any(kb.select(self.store, "TRUE"))

    def path(self):
        return self.chance.choice(["a.md", "A.md", "b.md", "walrus.md"])

    def do_talk(self):
        number = self.chance.randrange(10)
        parent = stable_id("tool", f"s{number - 7}") if number >= 7 else None
        self.replica.say(f"s{number}", self.text(), self.project(), parent=parent)

    def do_retract(self):
        session = self.session()
        if session and (message := self.any([*messages.iter_in_order(self.store, session.id)])):
            parser, level, position = message.revision
            gone = messages.make_retraction(message, (parser, level, position + 1))
            messages.save(self.store, session, [gone], None)

    def do_forget(self):
        if self.chance.random() < 0.4 and (session := self.session()):
            erasure.erase_sessions(self.store, [session.id])

    def do_scrub(self):
        if self.chance.random() < 0.2:
            erasure.add_scrub(self.store, redact.make_scrub(self.chance.choice(WORDS)))
            redaction.redact_stored_text(self.store, redaction.load(self.store, config.load()))

    def do_write(self):
        path = self.path()
        if redaction.load(self.store, config.load()).text(path) == path:
            self.replica.write(path, self.text(), self.scope())

    def do_edit(self):
        if entry := self.entry():
            self.replica.write(entry.path, self.text(), projects.get(self.store, entry.project))

    def do_move(self):
        if entry := self.entry():
            kb.move(self.store, entry, entry.project, self.chance.choice(["a.md", "b.md"]))

    def do_erase(self):
        if self.chance.random() < 0.5 and (entry := self.entry()):
            kb.erase(self.store, entry)

    def do_pin(self):
        if target := self.chance.choice([self.entry, self.session])():
            pins.set_pin(self.store, target.id, self.chance.random() < 0.6)

    def do_correct(self):
        project = self.scope()
        lifecycle.correct(
            self.store, config.load(), self.chance.choice(RULES), project and project.id
        )

    def do_propose(self):
        if session := self.session():
            text = self.chance.choice(RULES)
            project = self.chance.choice([session.project, None])
            said = {"source": "prompt", "session": session.id, "quote": f"{text}, {self.text()}"}
            lifecycle.propose(self.store, config.load(), text, project=project, **said)

    def do_decide(self):
        if rule := self.any(rules.select(self.store)):
            self.chance.choice([lifecycle.confirm, lifecycle.reject])(self.store, rule)

    def do_delete_rule(self):
        if self.chance.random() < 0.3 and (rule := self.any(rules.select(self.store))):
            rules.delete(self.store, rule.id)

    def do_send(self):
        if (sender := self.session()) and (recipient := self.session()):
            text = redaction.load(self.store, config.load()).text(self.text())
            mail.add(self.store, sender.id, "tool", recipient.id, text)

    def do_deliver(self):
        if waiting := mail.select(self.store, "delivered_at IS NULL"):
            letter = self.chance.choice(waiting)
            mail.acknowledge(self.store, mail.lease(self.store, [letter], 1, False), times.now())

    def do_rename(self):
        if project := self.any(projects.select(self.store)):
            name = self.chance.choice(["alpha", "beta", "shop"])
            projects.save(self.store, replace(project, name=name))

    def do_isolate(self):
        if project := self.any(projects.select(self.store)):
            projects.save(self.store, replace(project, isolated=not project.isolated))

    def do_merge(self):
        source, target = (self.any(projects.select(self.store)) for _ in range(2))
        if source and source.id != target.id and self.chance.random() < 0.6:
            projects.merge(self.store, source, target)

    def do_push(self):
        self.replica.push(self.chance.choice([None, None, 0, 1, 2]))

    def do_pull(self):
        self.replica.pull(self.chance.choice([None, None, 1, 2, 3]))


ACTIONS = [name for name in vars(Actor) if name.startswith("do_")]
ACTIONS += ["do_talk", "do_write", "do_edit", "do_propose", "do_push", "do_pull"] * 2


@pytest.fixture
def played(fleet, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(secrets, "token_hex", lambda size: chance.randbytes(size).hex())
    monkeypatch.setattr(uploader, "_BATCH_ITEMS", 7)
    monkeypatch.setattr(feed_page, "MAX_ROWS", 7)
    actors = [Actor(fleet.add(days * times.DAY), chance) for days in (-9, 0, 9)]
    for _ in range(200):
        actor = chance.choice(actors)
        action = getattr(actor, chance.choice(ACTIONS))
        with actor.replica:
            action()
    for actor in actors:  # a project with nothing in it is not uploaded
        for project in projects.select(actor.store):
            actor.replica.write("last.md", "Goodbye", project)
    return chance


@pytest.mark.parametrize("seed", SEEDS)
def test_all_machines_end_up_alike_and_so_does_a_new_one(fleet, played):
    agreed = fleet.agreed()
    assert agreed["sessions"] and agreed["rules"] and agreed["entries"]
    fleet.add()
    assert fleet.agreed() == agreed
    assert [replica.store.rows("SELECT * FROM kept") for replica in fleet.replicas] == [[]] * 4


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_changes_may_come_in_any_order_and_any_number_of_times(fleet, played):
    agreed, late = fleet.agreed(), fleet.add()
    store = fleet.replicas[0].store
    dumped = [
        *serialize.export_changes(
            store, sessions.select(store, "TRUE"), is_whole=True, project=None
        )
    ]
    dumped = [*map(msgspec.to_builtins, [*dumped, *agreed["mail"]])] * 2
    played.shuffle(dumped)
    with late, Store() as store:
        for change in dumped:
            ChangeReceiver(store, config.load(), pulled=True).apply([change])
    assert late.view() == agreed
    assert late.queued() == []


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_one_machine_can_refill_a_service_that_has_lost_everything(fleet, played):
    agreed = fleet.agreed()
    fleet.hub.database.close()
    fleet.hub.start(fleet.folder / "empty.db")
    for gone in fleet.replicas[1:]:
        gone.store.close()
    del fleet.replicas[1:]
    fleet.add()
    assert fleet.agreed() == agreed
