"""Each provider, against a server that keeps to its contract. No task is lost or applied twice."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from recalletta import config, times
from recalletta.maintenance import dispatcher, provider_settings, token_budget
from recalletta.store import maintenance_journal, meta, tasks
from recalletta.store.database import Store
from tests.support.machine import BIN, eventually
from tests.support.maintenance import FOUND, RULE
from tests.support.providers import Provider

pytestmark = pytest.mark.slow

FAULTS = {
    "rate limit": lambda h: h.refuse(429, headers={"Retry-After": 600}),
    "no money": lambda h: h.refuse(429, code="insufficient_quota"),
    "timeout": lambda h: h.hold(FOUND),
    "hang-up": lambda h: None,
    "bad request": lambda h: h.refuse(400),
    "web page": lambda h: h.send(200, "<html>Sign in</html>"),
    "cut off": lambda h: h.answer(FOUND, is_cut=True),
    "prose": "Sure! The rule is to use pnpm.",
    "wrong shape": {"rules": [RULE]},
}


def assert_applied_once(shop):
    assert shop.states() == ["done"] and shop.rules() == [(RULE, "candidate")]
    assert len(maintenance_journal.list_changes(shop.store, 9)) == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_task_outlasts_a_fault_and_is_applied_once(shop, provider, fault):
    config.save("maintenance.timeout_seconds", 0.2 if fault == "timeout" else 30)
    shop.say()
    provider.script += [FAULTS[fault], FOUND]
    assert len(shop.dispatch().failed) == 1
    assert shop.states() == ["pending"] and shop.rules() == []
    assert provider_settings.list_warnings(shop.store, config.load())

    config.save("maintenance.timeout_seconds", 30)
    assert len(shop.dispatch().done) == 1
    provider.released.set()
    shop.dispatch()
    assert_applied_once(shop)
    assert len(provider.requests) == 2 and not provider_settings.list_warnings(
        shop.store, config.load()
    )


def test_a_short_wait_is_sat_out_and_only_the_answer_is_counted(shop, provider):
    shop.say()
    provider.script += [
        lambda h: h.refuse(429, headers={"retry-after-ms": 20, "retry-after": 600}),
        lambda h: h.refuse(
            529 if provider.name == "anthropic" else 503, headers={"retry-after": 0.01}
        ),
        FOUND,
    ]
    shop.dispatch()
    assert_applied_once(shop)
    (row,) = token_budget.summarize_usage(shop.store, 0)
    assert list(row.values()) == [provider.name, tasks.EXTRACT, 1, 100, 20, 0]


@pytest.mark.parametrize("is_date", [False, True])
def test_a_long_wait_stops_the_run_and_is_remembered(shop, openai, is_date):
    shop.say(), shop.say()
    until = times.now() + 2 * times.HOUR
    header = formatdate(until / 1000, usegmt=True) if is_date else 7200
    openai.script += [lambda h: h.refuse(429, headers={"Retry-After": header})]
    assert "429" in str(shop.dispatch().stopped_by)
    assert len(openai.requests) == 1 and token_budget.is_backing_off(shop.store, config.load())
    assert abs(token_budget.get_failure(shop.store, config.load()).retry_at - until) < times.MINUTE


def test_a_refused_key_keeps_the_task_and_is_shown_nowhere(shop, provider, machine):
    key, provider.key = provider.key, "another"
    shop.say()
    done = machine.run("maintenance", "dispatch", code=1)
    assert f"credentials set {provider.name}" in done.stderr and shop.states() == ["pending"]
    assert key not in done.stdout + done.stderr
    assert machine.traces(key) == [f"{provider.name}.key"]
    assert token_budget.count_tokens_today(shop.store) == 0


def test_an_old_azure_version_gets_the_older_name_of_the_limit(shop):
    with Provider("azure") as azure:
        shop.use(azure, version="2024-06-01")
        shop.say()
        azure.script += [FOUND]
        shop.dispatch()
    assert_applied_once(shop)
    assert "max_tokens" in azure.requests[-1]


def test_a_local_model_needs_no_key_and_may_think_aloud(shop):
    with Provider("openai") as local:
        local.key = None
        shop.use(local)
        shop.say()
        answer = str(FOUND).replace("'", '"')
        local.script += [f"<think>{{hm}}</think>Here:\n```json\n{answer}\n```"]
        shop.dispatch()
    assert_applied_once(shop)


def test_two_dispatchers_send_a_task_once(shop, openai):
    task = shop.say()
    openai.script += [FOUND, FOUND]

    def dispatch(_):
        with Store() as store:
            return len(dispatcher.run(store, config.load(), [task]).done)

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(dispatch, range(2))) == 1
    assert len(openai.requests) == 1
    assert_applied_once(shop)


def test_a_late_answer_to_an_expired_claim_changes_nothing(shop, openai):
    task = shop.say()
    other = {"rules": [{"text": "Always write tests.", "quote": "usa siempre"}]}

    def overtaken(handler):
        assert shop.complete(task, FOUND) == 0
        handler.answer(other)

    openai.script += [overtaken]
    assert shop.dispatch().done == []
    assert_applied_once(shop)


def test_a_killed_dispatchers_task_is_done_once_its_claim_runs_out(shop, openai, machine):
    shop.say()
    openai.script += [lambda h: h.hold(FOUND), FOUND]
    command = [BIN / "recalletta", "maintenance", "dispatch"]
    with subprocess.Popen(command, env=machine.environment()) as process:
        eventually(lambda: len(openai.script) == 1)
        process.kill()
    assert shop.dispatch().done == [] and shop.states() == ["claimed"]
    assert token_budget.count_tokens_today(shop.store) > 0

    shop.store.run("UPDATE tasks SET due_at = ?", times.now())
    shop.dispatch()
    assert_applied_once(shop)


def test_the_daily_cap_stops_a_request_before_it_is_made(shop, openai):
    config.save("maintenance.daily_tokens", 10_000)
    token_budget.reserve(shop.store, config.load(), tasks.SUMMARISE, 9000, 0)
    shop.say()
    assert "cap" in str(shop.dispatch().stopped_by)
    assert openai.requests == [] and shop.states() == ["pending"]

    shop.store.run("UPDATE usage SET at = at - ?", 2 * times.DAY)
    openai.script += [FOUND]
    shop.dispatch()
    assert_applied_once(shop)


@pytest.mark.parametrize("choice", ["local-only", "excluded", "paused", "no model for prompts"])
def test_a_queued_task_is_not_sent_once_the_user_says_no(shop, openai, choice):
    shop.say()
    {
        "local-only": lambda: shop.mark(local_only=True),
        "excluded": lambda: config.save("capture.exclude", [str(shop.folder)]),
        "paused": lambda: meta.Key("paused_until", None).set(shop.store, times.MAX_TIME),
        "no model for prompts": lambda: config.save("llm.capture_disabled", True),
    }[choice]()
    shop.dispatch()
    assert openai.requests == [] and shop.states() == ["pending"]


def test_a_local_model_is_reached_without_the_proxy(shop, openai, monkeypatch):
    shop.say()
    openai.script += [FOUND]
    with Provider("openai") as proxy:
        for name in ("http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.endpoint)
        shop.dispatch()
    assert (len(openai.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize(
    "said",
    [
        "Your credit balance is too low to access the Anthropic API.",
        "You have reached your specified workspace API usage limits.",
    ],
)
def test_an_empty_anthropic_account_stops_the_run_though_it_says_bad_request(shop, said):
    with Provider("anthropic") as anthropic:
        shop.use(anthropic)
        shop.say(), shop.say()
        anthropic.script += [lambda h: h.refuse(400, said)] * 2
        assert "out of credit" in str(shop.dispatch().stopped_by)
    assert len(anthropic.requests) == 1 and token_budget.is_backing_off(shop.store, config.load())


def test_a_request_is_not_repeated_at_once_if_the_provider_says_not_to(shop, openai):
    shop.say()
    openai.script += [lambda h: h.refuse(500, headers={"x-should-retry": "false"}), FOUND]
    assert shop.dispatch().stopped_by and len(openai.requests) == 1


@pytest.mark.parametrize("path", ["/openai", "/openai/v1/"])
def test_azure_takes_the_addresses_that_its_portal_shows(shop, path):
    with Provider("azure") as azure:
        azure.endpoint += path
        shop.use(azure)
        shop.say()
        azure.script += [FOUND]
        shop.dispatch()
    assert_applied_once(shop)
