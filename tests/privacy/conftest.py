import json
from contextlib import nullcontext

import pytest

from tests.support.replicas import Hub


@pytest.fixture(autouse=True)
def no_daemon(home, monkeypatch):
    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")


@pytest.fixture
def uploaded(memory, tmp_path, monkeypatch):
    """Logs in and uploads to the service's real code. Returns all that it was ever sent, as text."""
    from recalletta.sync import account, uploader

    hub = Hub(tmp_path)
    monkeypatch.setattr(account, "connect", lambda *_, **__: nullcontext(hub))

    def push():
        if not account.get_current(memory.store):
            known = account.Account(hub.url, "alice", hub.database.epoch(), "")
            account.log_in(memory.store, known, hub.key)
        assert not uploader.upload(memory.store).error
        return json.dumps(hub.uploads)

    push.hub = hub
    yield push
    hub.database.close()
