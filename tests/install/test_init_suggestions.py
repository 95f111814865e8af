"""`init` offers a scan and a model provider, and `doctor` tells of the provider."""

import io

import pytest

from recalletta import config, credentials
from recalletta.cli import init_suggestions
from recalletta.maintenance import token_budget
from recalletta.store.database import Store

KEY = "sk-dummy-for-tests"


@pytest.fixture
def developer(user, machine, monkeypatch):
    """In a repository with a rule, and with a provider's key in the environment."""
    monkeypatch.chdir(machine.repository())
    user.write("src/shop/AGENTS.md", "- Always name branches after birds.\n")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(init_suggestions.daemon_control, "wake", lambda: None)
    return user


def answer(monkeypatch, typed):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    monkeypatch.setattr(init_suggestions.output, "is_interactive", lambda: True)


def test_yes_accepts_no_offer_even_on_a_terminal(developer, monkeypatch):
    answer(monkeypatch, "")
    said = developer.run("init", "--yes", "--no-import", "--no-monitor").output
    assert "`recalletta scan`" in said and "credentials set openai" in said
    assert "[y/N]" not in said and KEY not in said
    assert config.load().maintenance_provider == "none" and developer.json("list") == []


def test_offers_that_are_accepted_are_carried_out_and_not_made_again(developer, monkeypatch):
    answer(monkeypatch, "y\ny\ny\n")
    assert init_suggestions.suggest_next_steps(interactive=True) == []
    (rule,) = developer.json("list")
    assert "birds" in rule["text"] and rule["status"] == "active"
    assert (config.load().maintenance_provider, credentials.load("openai")) == ("openai", KEY)
    assert init_suggestions.suggest_next_steps(interactive=False) == []


@pytest.mark.parametrize("typed", ["\n\n", "n\nn\n", ""])
def test_enter_no_and_the_end_of_input_all_decline(developer, monkeypatch, typed):
    answer(monkeypatch, typed)
    assert init_suggestions.suggest_next_steps(interactive=True) == []
    assert config.load().maintenance_provider == "none" and developer.json("list") == []


def test_nothing_is_offered_outside_a_repository_and_without_a_key(user):
    assert init_suggestions.suggest_next_steps(interactive=False) == []


def test_doctor_notes_an_unused_key_and_then_the_providers_last_error(developer):
    developer.run("install-hooks", "--yes", "--trust")
    assert "maintenance.provider openai" in developer.run("doctor").stdout
    config.save("maintenance.provider", "openai")
    with Store() as store:
        token_budget.set_failure(
            store, token_budget.ProviderFailure("openai", "openai answered 500.", None, 0, 1)
        )
    said = developer.run("doctor").stdout
    assert "openai answered 500." in said and "not used" not in said
