"""Choosing a provider, and where its key comes from."""

import stat

import pytest

from recalletta import config
from recalletta.errors import RecallettaError
from recalletta.maintenance import provider_settings
from tests.support.maintenance import ENGLISH, FOUND, RULE
from tests.support.providers import KEY, PROVIDERS, Provider

pytestmark = pytest.mark.slow

SET = ("maintenance", "credentials", "set")


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_key_in_the_environment_counts_only_once_its_provider_is_chosen(
    shop, machine, monkeypatch, name
):
    with Provider(name) as server:
        monkeypatch.setenv(provider_settings.KEY_VARIABLES[name], KEY)
        if name == "azure":
            monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.endpoint}/")
            monkeypatch.setenv("AZURE_OPENAI_DEPLOYMENT", "small")
        else:
            config.save(f"maintenance.{name}_endpoint", server.endpoint)
        shop.say()
        assert machine.json("maintenance", "dispatch")["waiting"] == 1 and server.requests == []
        (advice,) = provider_settings.list_warnings(shop.store, config.load())
        assert advice.fix == f"recalletta config set maintenance.provider {name}"

        config.save("maintenance.provider", name)
        server.script += [FOUND]
        shop.dispatch()
    assert shop.rules() == [(RULE, "candidate")]


def test_a_key_from_stdin_is_stored_for_its_owner_used_and_cleared(shop, machine):
    with Provider("azure") as azure:
        flags = "--endpoint", azure.endpoint, "--deployment", "small", "--api-version", "2025-04-01"
        done = machine.run(*SET, "azure", *flags, stdin=f"\ufeff{KEY}\r\n")
        assert KEY not in done.stdout + done.stderr + config.path().read_text()
        assert stat.S_IMODE((machine.data / "azure.key").stat().st_mode) == 0o600

        first, _ = shop.say(), shop.say()
        planned = machine.json("maintenance", "dispatch", "--dry-run", "--max", 1)["tasks"]
        assert [task["id"] for task in planned] == [first.id] and azure.requests == []
        azure.script += [FOUND]
        assert machine.json("maintenance", "dispatch", "--max", 1)["done"] == [first.id]

    assert machine.json("maintenance", "usage", "--since", "today")["today"] == 120
    assert [row["state"] for row in machine.json("maintenance", "stats")["tasks"]] == [
        "done",
        "pending",
    ]
    assert machine.run("maintenance", "list").stdout.split()[2] == "pending"
    assert machine.json("maintenance", "credentials", "clear", "azure") == {"provider": "none"}
    assert machine.traces(KEY) == []


@pytest.mark.parametrize(
    "arguments", [(KEY,), ("openai", KEY), ("azure", "--key", KEY), ("openai",)]
)
def test_a_wrong_command_shows_no_key_and_chooses_nothing(shop, machine, arguments):
    done = machine.run(*SET, *arguments, code=2)
    assert KEY not in done.stdout + done.stderr and config.load().maintenance_provider == "none"


def test_the_environment_does_not_redirect_a_stored_key(shop, monkeypatch):
    with Provider("azure") as ours, Provider("azure") as other:
        shop.use(ours)
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", other.endpoint)
        assert provider_settings.load_chosen(config.load()).endpoint == ours.endpoint
        with pytest.raises(RecallettaError, match="No key"):
            provider_settings.choose(shop.store, "azure", endpoint=other.endpoint)


def test_a_key_meant_for_another_base_url_is_not_offered(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert provider_settings.find_in_environment(config.Config()) == {"openai": "OPENAI_API_KEY"}
    with Provider("openai") as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.endpoint)
        assert provider_settings.find_in_environment(config.Config()) == {}


def test_dispatch_falls_back_on_the_extractor_when_the_provider_fails(shop, openai, machine):
    shop.say(ENGLISH), shop.say(ENGLISH)
    openai.script += [lambda h: h.refuse(404, "The model `small` does not exist")]
    done = machine.run("maintenance", "dispatch", code=1)
    assert "does not exist" in done.stdout and shop.states() == ["done", "done"]


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_key_in_the_environment_is_not_taken_for_another_company(shop, monkeypatch, name):
    elsewhere = "https://models.invalid/v1"  # only stored: nothing is dispatched
    monkeypatch.setenv(provider_settings.KEY_VARIABLES[name], KEY)
    assert provider_settings.choose(shop.store, name, endpoint=elsewhere).key == ""
    assert provider_settings.load_chosen(config.load()).key == ""
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", elsewhere)
    assert provider_settings.load_chosen(config.load()).key == KEY


def test_azures_version_is_also_read_from_the_variable_of_openais_library(shop, monkeypatch):
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-04-01-preview")
    chosen = provider_settings.choose(shop.store, "azure", KEY, "https://shop.example", "small")
    assert chosen.api_version == "2025-04-01-preview"
