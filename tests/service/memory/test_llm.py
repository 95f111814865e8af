"""The queue and the model, in this process, against servers that hold it to each API's contract."""

import threading
from contextlib import closing

import pytest

from recalletta import times
from recalletta.errors import UsageError
from recalletta.redact import make_scrub
from recalletta_service.http import api_keys
from recalletta_service.memory import answers, erasure, extraction_worker, kb_entries, llm, search
from recalletta_service.memory.documents import (
    SaveRequest,
    require_document,
    save_document,
)
from recalletta_service.storage import documents, memories, open_database
from recalletta_service.sync import apply
from tests.service.account import Account, on_sqlite
from tests.service.memory.assistant import Assistant
from tests.support.machine import eventually
from tests.support.providers import KEY, PROVIDERS, Provider
from tests.support.service import Service

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
BEES = {"facts": [{"fact": "Keeps bees", "kind": "static", "quote": "I keep bees"}]}


@pytest.fixture
def model(request, monkeypatch):
    with Provider(getattr(request, "param", "openai")) as server:
        settings = {"": server.name, "_KEY": KEY, "_ENDPOINT": server.endpoint, "_MODEL": "small"}
        for suffix, value in settings.items():
            monkeypatch.setenv(f"RECALLETTA_SERVICE_PROVIDER{suffix}", value)
        llm.get_model.cache_clear()
        yield server
        llm.get_model.cache_clear()


class Local:
    def __init__(self, database):
        self.database = database
        self.user = api_keys.find_user(database, api_keys.create(database, "ada")[1])

    def save(self, content, **options):
        return save_document(self.database, self.user, SaveRequest(content=content), **options).id

    def facts(self):
        """Once the queue is read."""
        while extraction_worker.process_queued(self.database):
            pass
        with self.database.reading(self.user) as records:
            everything = memories.get_container(records, "default").list_memories()
            return [memory.fact for memory in everything if memory.state == "current"]

    def ask(self, question):
        with self.database.reading(self.user) as records:
            found = search.search_container(records, "default", question, 20, "none")
        return answers.answer_question(question, found)


@pytest.fixture
def local(database_url, model):
    with closing(open_database(database_url)) as database:
        yield Local(database)


@on_sqlite
@pytest.mark.parametrize("model", PROVIDERS, indirect=True)
def test_a_model_finds_facts_and_answers_from_redacted_text(local, model):
    invented = {"fact": "Is a king", "quote": "I am a king"}
    goats = {"fact": "Keeps goats", "kind": "dynamic", "quote": "goats now", "replaces": [1, 9]}
    model.script += [{"facts": [*BEES["facts"], invented]}, {"facts": [goats]}]
    model.script.append({"answer": "Goats [1].", "covered": True, "refs": [1]})
    local.save(f"Owner: I keep bees, see {TOKEN}\nPalui: Splendid.")
    assert local.facts() == ["Keeps bees"]
    local.save("No more bees: goats now.")
    assert local.facts() == ["Keeps goats"]
    said = local.ask("What animals do I keep?")
    assert (said.answer, said.covered, said.model) == ("Goats [1].", True, "small")
    assert [citation.text for citation in said.citations] == ["Keeps goats"]
    assert TOKEN not in str(model.requests)
    assert "Splendid" not in str(model.requests)
    assert (local.ask("What is my car?").covered, len(model.requests)) == (False, 3)


@on_sqlite
def test_a_failing_or_nonsensical_model_loses_nothing(local, model, caplog):
    failures = [
        lambda handler: handler.refuse(401),
        lambda handler: handler.send(200, "<html>"),
        lambda handler: handler.answer(BEES, is_cut=True),
        "I would rather not.",
        {"facts": "none", "answer": 7},
        {"facts": [{"fact": "Is a king", "quote": "king"}], "answer": "No", "covered": True},
        {"facts": [{"fact": " ", "quote": "own"}], "answer": "No", "covered": True, "refs": [99]},
    ]
    for number, failure in enumerate(failures):
        model.script += [failure, failure]
        local.save(fact := f"I own boat{number}.")
        assert local.facts()[-1] == fact
        said = local.ask(f"Do I own boat{number}?")
        assert (said.answer, said.covered, said.model) == (f"{fact} [1]", True, None)
    model.script += [{"facts": []}] * 2
    local.save("I am yawning.")
    local.save("Keeps bees", is_explicit=True)
    assert local.facts()[len(failures) :] == ["Keeps bees"]
    assert "boat" not in caplog.text


def test_what_is_erased_while_the_model_works_stays_erased(local, model):
    """Each step writes as the same user, so it also shows that no transaction is open."""

    def scrub(handler):
        with local.database.writing(local.user) as records:
            erasure.propagate(records, apply.apply_changes(records, [make_scrub("wombatplum")]))
        handler.answer({"facts": [{"fact": "Says WOMBATPLUM", "quote": "wombatplum"}]})

    def delete(handler):
        with local.database.writing(local.user) as records:
            documents.delete(require_document(records, id)[0], id)
        handler.answer(BEES)

    def forget(handler):
        with local.database.writing(local.user) as records:
            container = memories.get_container(records, "default")
            kb_entries.delete_memories(records, container, container.list_memories()[-1:])
        handler.answer(BEES)

    model.script += [scrub, delete, BEES, forget]
    local.save("My word is wombatplum.")
    assert local.facts() == (left := ["My word is [REDACTED:forgotten]."])
    id = local.save("I keep bees.")
    assert local.facts() == left
    for _ in range(2):
        local.save("I keep bees.")
    assert local.facts() == left


def test_one_process_holds_a_document_until_its_lease_runs_out(local, model, monkeypatch):
    model.script += [lambda h: h.hold({"facts": [{"fact": "Late", "quote": "bees"}]}), BEES]
    local.save("I keep bees.")
    first = threading.Thread(target=extraction_worker.process_queued, args=(local.database,))
    first.start()
    eventually(lambda: model.requests)
    assert local.facts() == []
    later = times.now() + times.HOUR
    monkeypatch.setattr(times, "now", lambda: later)
    assert local.facts() == ["Keeps bees"]
    model.released.set()
    first.join()
    assert (local.facts(), len(model.requests)) == (["Keeps bees"], 2)


@on_sqlite
def test_a_queued_document_survives_a_crash_and_no_profile_asks_the_model(model, tmp_path, engine):
    model.script += [lambda handler: handler.hold(BEES), BEES]
    with Service(tmp_path) as service:
        palui = Assistant(Account(service, "ada"))
        id = palui.post("I keep bees.").json()["id"]
        eventually(lambda: model.requests)
        assert palui.profile(q="bees")["searchResults"] == []
        service.kill()
        with (
            closing(open_database(str(service.database))) as database,
            database.transaction() as db,
        ):
            db.execute("UPDATE documents SET leased_until = 0")  # as if minutes had passed
        service.start()
        palui.settled(id)
        assert (palui.profile(q="bees")["static"], len(model.requests)) == ("Keeps bees.", 2)


@pytest.mark.parametrize(
    ("suffix", "value"), [("", "gpt"), ("_ENDPOINT", "https://a:secret@host"), ("_KEY", "a secret")]
)
def test_a_bad_setting_is_named_and_not_quoted(model, monkeypatch, suffix, value):
    monkeypatch.setenv(name := f"RECALLETTA_SERVICE_PROVIDER{suffix}", value)
    with pytest.raises(UsageError, match=f"{name} must") as refused:
        llm.get_model()
    assert value not in str(refused.value)
