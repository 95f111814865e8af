"""Privacy choices between real machines: the commands, the daemon and the wire."""

import json
import shutil

import pytest

from recalletta.store.recovery import choices_backup
from tests.support.invokers import AGENT
from tests.support.machine import eventually, git
from tests.support.providers import KEY, Provider
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

NO_DAEMON = {"RECALLETTA_NO_DAEMON": "1"}


@pytest.fixture
def wire(network):
    """Returns all that has been sent to the service so far."""
    bodies = []

    def record(body, forward):
        bodies.append(body)
        return forward()

    network.fault = record
    return lambda: b"\n".join(bodies).decode()


def is_local_only(machine):
    return machine.json("project", "show", machine.repo)["local_only"]


def test_a_second_machine_obeys_choices_from_before_either_logged_in(laptop, network, key, wire):
    first, second = laptop(), laptop()
    first.run("project", "set", first.repo, "--local-only")
    assert "sent to the service" in first.run("config", "set", "redact.patterns", "quo.ka").stderr
    login = ("login", network.url, "--key", key)
    assert "sent to the service" in first.run(*login, env=NO_DAEMON).stderr
    first.run("sync")

    second.talk("The walrus")
    second.talk("The quokka came", session=Claude(second.home, second.repository("blog")))
    assert second.json(*login, env=NO_DAEMON)["projects"] == ["acme/blog"]
    second.run("sync")
    assert "[REDACTED:custom] came" in wire()
    assert not any(word in wire() for word in ("walrus", "quokka", "shop"))
    assert second.json("config", "patterns") == [
        {"pattern": "quo.ka", "source": "account", "scope": "account", "valid": True}
    ]

    first.run("project", "set", first.repo, "--no-local-only")
    first.run("config", "set", "redact.patterns", "[]")
    first.run("sync")
    second.run("sync")
    assert "The walrus" in wire() and second.json("config", "patterns") == []


def test_a_copy_of_a_repository_without_a_remote_stays_until_it_is_released(a, b, wire):
    notes = a.repository("notes", remote=None)
    (notes / "README.md").write_text("Another history than the shop's")
    git(notes, "commit", "-qa", "--amend", "-m", "Notes")
    a.run("project", "set", notes, "--local-only")
    a.sync()
    copy = shutil.copytree(notes, b.home / "notes")
    b.talk("The walrus", session=Claude(b.home, copy))
    b.talk("Hello")
    b.sync()
    assert "Hello" in wire() and "walrus" not in wire() and "notes" not in wire()
    b.run("project", "set", copy, "--no-local-only")
    b.sync()
    a.sync()
    assert "walrus" in wire() and a.json("project", "show", notes)["local_only"]


def test_a_provider_gets_nothing_that_another_machine_has_kept_local(a, b, network):
    b.talk("No uses npm, usa siempre pnpm en este proyecto.")
    with Provider("openai") as provider:
        env = {
            "OPENAI_API_KEY": KEY,
            "RECALLETTA_MAINTENANCE_PROVIDER": "openai",
            "RECALLETTA_MAINTENANCE_OPENAI_ENDPOINT": provider.endpoint,
        }
        provider.script.append('{"rules": []}')
        a.run("project", "set", a.repo, "--local-only")
        a.sync()
        network.fault = lambda *_: (500, b"", {})
        assert "privacy choices" in b.run("maintenance", "dispatch", env=env, code=1).stderr
        network.route = "none"
        b.run("maintenance", "dispatch", env=env)
        assert provider.requests == [] and is_local_only(b)


def test_the_daemon_sends_a_pattern_that_is_added_or_removed_by_hand(a, b):
    def listed():
        b.pull()
        return [entry["pattern"] for entry in b.json("config", "patterns")]

    a.run("daemon", "start")
    (a.config / "config.toml").write_text('[redact]\npatterns = ["quo.ka"]\n')
    eventually(lambda: listed() == ["quo.ka"])
    (a.config / "config.toml").write_text('[redact]\nlocal_patterns = ["quo.ka"]\n')
    eventually(lambda: listed() == [])


def test_patterns_from_0_1_0_are_sent_only_once_the_user_has_been_told(a, wire):
    a.sql("DELETE FROM meta WHERE key = 'patterns_announced'")  # as 0.1.0 left a login
    (a.config / "config.toml").write_text('[redact]\npatterns = ["quo.ka"]\n')
    assert "config patterns --send" in a.run("sync").stderr
    assert "config patterns --send" in a.run("status").stdout
    a.run("config", "patterns", "--send", env=AGENT, code=1)
    a.run("config", "set", "redact.patterns", "quo.ka", "wal.us", env=AGENT)
    a.sync()
    assert "redact_pattern" not in wire()
    a.run("config", "patterns", "--send")
    a.sync()
    assert json.dumps([*b"quo.ka"], separators=(",", ":")) in wire()


def test_choices_outlast_a_rebuild_without_the_service(a, b, service):
    a.run("project", "set", a.repo, "--local-only")
    a.run("config", "set", "redact.patterns", "quo.ka")
    a.sync()
    b.sync()
    b.run("logout")
    assert choices_backup.load(b.data)
    (b.data / "store.db").write_bytes(b"damaged" * 1000)
    assert b.json("doctor", "--fix", code=None)["rebuilt"]["safeguards"]
    b.talk("The quokka came")
    assert is_local_only(b) and b.has() == ["The [REDACTED:custom] came"]


def test_an_export_carries_local_only_but_no_pattern(a, laptop, tmp_path):
    a.talk("Hello")
    a.run("project", "set", a.repo, "--local-only")
    a.run("config", "set", "redact.patterns", "quo.ka")
    a.run("export", "-o", export := tmp_path / "export.jsonl")
    assert "redact_pattern" not in export.read_text()
    (other := laptop()).run("import", export)
    assert is_local_only(other)


def test_an_agent_can_tighten_but_not_loosen(a, network, key):
    blog = a.repository("blog")
    a.run("project", "set", blog, "--no-isolated", env=AGENT)
    a.run("project", "set", a.repo, "--local-only", "--isolated", env=AGENT)
    a.run("config", "set", "redact.patterns", "quo.ka", env=AGENT)
    before = a.json("project", "list")
    for command in (
        ("project", "set", a.repo, "--no-local-only", "--yes"),
        ("project", "set", a.repo, "--no-isolated", "--yes"),
        ("project", "merge", a.repo, blog, "--yes"),
        ("project", "merge", blog, a.repo, "--yes"),
        ("project", "link", a.repo, blog, "--yes"),
        ("config", "patterns", "--remove", "quo.ka"),
        ("login", network.url, "--key", key, "--yes"),
        ("logout",),
    ):
        refusal = a.run(*command, env=AGENT, code=1).stderr
        assert "Only the user can" in refusal and key not in refusal
    assert a.json("project", "list") == before and a.json("status")["service"]
