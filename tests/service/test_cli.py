import json
import re

import pytest

from tests.service.account import Account, on_sqlite, places_holding, session
from tests.service.in_process import run

pytestmark = pytest.mark.slow


@pytest.fixture
def on_service(service, monkeypatch):
    monkeypatch.setenv("RECALLETTA_SERVICE_DATABASE", str(service.database))


def test_a_key_is_shown_once_and_shares_its_users_data(alice, service, on_service):
    created = run("keys", "create", alice.name)
    assert re.fullmatch(r"rcl_[A-Za-z0-9]{40}\n", created.stdout)
    key = created.stdout.strip()
    alice.send(session())
    assert service.client(key).get("/v1/sessions/one").json()["session_id"] == "one"
    listing = run("keys", "list").stdout
    assert f"rcl_••••{key[-4:]}" in listing
    assert key not in listing + created.stderr + run("keys", "revoke", key + "x", code=1).stderr
    assert places_holding(service, key) == set()


@on_sqlite
def test_revoking_takes_effect_at_once(alice, bob, service, on_service):
    accounts = [alice, *(Account(service, alice.name) for _ in range(3)), bob]

    def working():
        return [account.http.get("/v1/whoami").is_success for account in accounts]

    listing = json.loads(run("keys", "list", "--json").stdout)
    [first] = (key for key in listing if key["key"] == f"rcl_••••{alice.key[-4:]}")
    run("keys", "revoke", first["id"])
    assert working() == [False, True, True, True, True]
    run("keys", "revoke", accounts[1].key[-4:])
    assert working() == [False, False, True, True, True]
    assert len(json.loads(run("keys", "revoke", alice.name, "--json").stdout)) == 2
    assert working() == [False, False, False, False, True]
    assert "Nothing was revoked" in run("keys", "revoke", alice.name, code=1).stderr


def test_the_database_is_owner_only_wherever_it_is(home, monkeypatch):
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(home / "data"))
    run("keys", "create", "alice")
    run("keys", "create", "alice", "--database", "sqlite:///near.db")
    for path in ("data/service/service.db", "near.db"):
        assert (home / path).stat().st_mode & 0o777 == 0o600


def test_an_unusable_database_is_explained(home):
    refused = run("keys", "list", "--database", "mysql://ann:hunter2@/db", code=2)
    assert "not in mysql" in refused.stderr
    assert "hunter2" not in refused.stderr
    (home / "notes").write_text("not a database " * 20)
    assert "is damaged" in run("keys", "list", "--database", "notes", code=1).stderr


@on_sqlite
def test_a_port_in_use_is_explained(service, machine, monkeypatch):
    port = service.url.rpartition(":")[2]
    monkeypatch.setenv("RECALLETTA_SERVICE_PORT", port)
    done = machine.run("run", program="recalletta-service", code=1)
    assert f"Port {port} on 127.0.0.1 is already in use" in done.stderr


@on_sqlite
def test_a_leaked_key_is_revoked_by_pasting_it(machine, service):
    leaked, kept = service.create_key("dev"), service.create_key("dev")
    arguments = "keys", "revoke", leaked, "--database", service.database
    done = machine.run(*arguments, program="recalletta-service")
    assert leaked not in done.stdout + done.stderr
    assert service.client(leaked).get("/v1/whoami").status_code == 401
    assert service.client(kept).get("/v1/whoami").status_code == 200


@pytest.mark.parametrize(
    "command", ["keys list", "keys revoke alice", "backup copy.db", "move --to other.db"]
)
def test_a_mistyped_database_is_not_taken_for_an_empty_one(command, home):
    assert "no database at" in run(*command.split(), "--database", "typo.db", code=1).stderr
    assert list(home.iterdir()) == []
