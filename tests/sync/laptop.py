"""One of a user's several machines. What is done most often needs no command."""

import os
from contextlib import contextmanager
from unittest import mock

from recalletta.store import erasure, sessions
from recalletta.store.database import Store
from recalletta.sync import account, puller, service_client, uploader
from tests.support.machine import Machine
from tests.support.memory import Memory
from tests.support.transcripts import Claude


class Laptop(Machine):
    def __init__(self, home):
        super().__init__(home)
        self.repo = self.repository()

    @contextmanager
    def opened(self):
        with mock.patch.dict(os.environ, self.env), Store() as store:
            yield store

    def join(self, url, key):
        with self.opened() as store, service_client.ServiceClient(url, key) as service:
            who = service.whoami()
            account.log_in(
                store, account.Account(url, who.user, who.epoch, account.mask_key(key)), key
            )
        return self

    def talk(self, *prompts, session=None):
        """Store a session with these prompts, or add them to one."""
        session = session or Claude(self.home, self.repo)
        for prompt in prompts:
            session.prompt(prompt)
        with mock.patch.dict(os.environ, self.env), (memory := Memory()).store:
            memory.take(session)
        return session

    def forget(self, session):
        with self.opened() as store:
            erasure.erase_sessions(store, [sessions.resolve(store, session.id).id])

    def push(self):
        with self.opened() as store:
            return uploader.upload(store)

    def pull(self):
        with self.opened() as store:
            return puller.pull(store)

    def sync(self):
        """Returns whether a restore was noticed."""
        reports = [self.push(), self.pull(), self.push()]
        assert [report.error for report in reports] == [None] * 3
        assert not self.sql("SELECT 1 FROM outbox") and not self.sql("SELECT * FROM set_aside")
        return any(report.restored for report in reports)

    def has(self):
        return sorted(self.stored())
