"""Search by meaning, with the real all-MiniLM-L6-v2."""

import json
import shutil
import socket
import sqlite3
import sys
from contextlib import closing, suppress

import psutil
import pytest

from recalletta import config, times
from recalletta.capture import refresh_derived
from recalletta.search import engine
from recalletta.search.embeddings import model_files, vectors
from recalletta.store import erasure, sessions
from recalletta.store.sessions import Scope
from tests.mcp.agent import Agent
from tests.support.hooks import fire
from tests.support.hub import NETWORK
from tests.support.machine import eventually
from tests.support.readonly import ReadOnlyMachine
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

pytest.importorskip("onnxruntime", reason="needs the embeddings extra")
pytest.importorskip("numpy", reason="needs the embeddings extra")

from recalletta.search.embeddings import backfill, model  # noqa: E402

NO_DAEMON = {"RECALLETTA_NO_DAEMON": "1"}
# No query shares a word with its text.
TOPICS = {
    "customers billed double": "Shoppers get charged twice when the payment request is retried.",
    "cannot sign in": "The login page rejects a correct password, so users are locked out.",
    "website loads sluggishly": "Our home page is slow, and takes ten seconds to render.",
}
BILLING, LOGIN, SPEED = TOPICS


@pytest.fixture
def machine(machine):
    machine.starts = "forked"  # Hugging Face's client reads its variables when it is imported
    return machine


@pytest.fixture
def folder(fetched, home):
    """The model in a folder of the user's, laid out as sentence-transformers does."""
    folder, original = home / "My Model", fetched.data / "models" / model_files.DEFAULT_MODEL
    (folder / "onnx").mkdir(parents=True)
    shutil.copy(original / "tokenizer.json", folder)
    (folder / "onnx/model.onnx").symlink_to(original / "onnx/model_quantized.onnx")
    return folder


@pytest.fixture
def past(home, memory, folder):
    """A session on each topic, by its query, with the model set up and nothing embedded."""
    config.save("embeddings.model", str(folder))
    written = {query: Claude(home, home / "shop").turn(text) for query, text in TOPICS.items()}
    for transcript in written.values():
        memory.take(transcript)
    return written


def fill(memory, extent="new"):
    return backfill.embed_pending(
        memory.store, model_files.configured_model(config.load()), extent, lambda *_: None
    )


def verify(memory):
    with vectors.open_vectors(memory.store) as held:
        return tuple(held.verify(model_files.configured_model(config.load()).fingerprint))


def found(memory, query, limit=10, **scope):
    assert memory.index.update(memory.store, 30)
    where = memory.store, memory.index, query, Scope(**scope), limit
    return [hit.session.session_id for hit in engine.search(*where, config=config.load())]


def stored_vectors(memory, transcript):
    key = sessions.primary_key(memory.store, memory.session(transcript.id).id)
    with closing(sqlite3.connect(vectors.path())) as db:
        return [row[0] for row in db.execute("SELECT vector FROM vectors WHERE session = ?", [key])]


def embedders(daemon):
    found = []
    for child in daemon.children():
        with suppress(psutil.Error):
            found += [child] * ("recalletta.daemon.workers.embeddings" in child.cmdline())
    return found


def vector_bytes(machine):
    return b"".join(path.read_bytes() for path in machine.data.glob("vectors.db*"))


def test_setup_fetches_the_model_by_name_and_leaves_no_telemetry(fetched):
    facts = fetched.json("embeddings", "info")
    assert (facts["enabled"], facts["model"], facts["dimensions"]) == (
        True,
        model_files.DEFAULT_MODEL,
        384,
    )
    assert not [path for path in fetched.home.rglob("*") if "onnxruntime" in path.name]


def test_a_session_is_found_in_other_words(memory, past):
    assert [found(memory, query) for query in TOPICS] == [[], [], []]
    fill(memory)
    assert [found(memory, query)[:1] for query in TOPICS] == [[past[q].id] for q in TOPICS]


def test_nonsense_and_other_subjects_find_nothing(home, memory, past):
    for text in ("see qzv7f xkcdq 9f8e7d6c zzkw", "closes POL-359", "修复数据库连接"):
        memory.take(Claude(home, home / "shop").prompt(text))
    fill(memory)
    for query in (
        "xqzzv wkfjq",
        "growing tomatoes on a balcony",
        "ABC-358",
        "天气",
        "",
        "?!\0\ud800",
    ):
        assert found(memory, query) == [], query


def test_an_exact_word_or_name_comes_first(home, memory, past):
    old = Claude(home, home / "shop", "2020-03-01T10:00:00.000Z").turn("Water the plants.")
    new = Claude(home, home / "shop").turn("Give the buyer the money back. Ask Xiuhcoatl.")
    memory.take(old.shell("cat notes", "refund, see POL-358")), memory.take(new)
    fill(memory)
    assert found(memory, "refund")[:2] == [old.id, new.id]
    assert found(memory, f"{BILLING} in POL-358")[:2] == [old.id, past[BILLING].id]
    assert found(memory, f"{BILLING} xiuhcoatl")[:2] == [new.id, past[BILLING].id]


def test_meaning_beats_one_word_that_is_shared_by_chance(home, memory, past):
    for text in ("Use double quotes in the YAML file.", "Sort the customers table by name."):
        memory.take(Claude(home, home / "shop").turn(text))
    fill(memory)
    assert len(memory.found(BILLING)) == 2
    assert found(memory, BILLING)[0] == past[BILLING].id


def test_search_start_and_mcp_show_what_matched_by_meaning(home, machine, memory, past):
    fill(memory)
    assert machine.json("search", BILLING)[0]["snippet"].startswith(TOPICS[BILLING])
    assert machine.json("start", LOGIN)["sessions"][0]["session_id"] == past[LOGIN].id
    with Agent(machine, env=NO_DAEMON) as agent:
        assert f"Matched: {TOPICS[SPEED]}" in agent.greet().search(SPEED)


@pytest.mark.parametrize(
    ("fault", "problem"),
    [("unset", "not set up"), ("off", "disabled"), ("deleted", "no model"), ("bare", "extra")],
)
def test_without_embeddings_words_work_and_nothing_is_loaded(
    home, machine, memory, past, folder, fault, problem
):
    fill(memory)
    env = {"RECALLETTA_EMBEDDINGS_DISABLED": "1"} if fault == "off" else {}
    if fault == "unset":
        config.save("embeddings.model", "")
    elif fault == "deleted":
        shutil.rmtree(folder)
    elif fault == "bare":
        (home / "sitecustomize.py").write_text("import sys; sys.modules['tokenizers'] = None")
        env = {"PYTHONPATH": str(home)}
    machine.starts = "as users do"
    traced = env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = machine.run("search", f"{BILLING} password", "--json", env=traced)
    assert [hit["session_id"] for hit in json.loads(done.stdout)] == [past[LOGIN].id]
    assert "tantivy" in done.stderr and "numpy" not in done.stderr
    assert ("embeddings" in done.stderr) == (fault != "unset")
    assert problem in machine.json("embeddings", "info", env=env)["problem"]


def test_every_part_of_a_scope_applies_before_the_limit(home, memory, past):
    text = "Some invoices list the same charge two times."
    other = Claude(home, home / "till", "2020-03-01T10:00:00.000Z").prompt(text).edit("src/till.py")
    codex = Codex(home, home / "desk").prompt(text + " Why?")
    memory.take(other), memory.take(codex)
    fill(memory)
    query, best = "customers billed double for purchases", memory.session(past[BILLING].id)
    project, desk = memory.session(other.id).project, memory.session(codex.id).project
    assert found(memory, query, 1) == [past[BILLING].id]
    assert found(memory, query, 1, agent="codex") == [codex.id]
    for scope in (
        {"project": project},
        {"hidden_projects": (best.project, desk)},
        {"hidden_sessions": (best.id, memory.session(codex.id).id)},
        {"when": times.parse_span("2020-03-01")},
        {"ended_before": times.parse_span("2021-01-01")[0]},
        {"file": "src/till.py"},
    ):
        assert found(memory, query, 1, **scope) == [other.id], scope


def test_what_a_subagent_said_counts_for_its_parent(home, memory, past):
    parent = past[SPEED]
    child = Claude(home, parent.cwd)
    child.id, child.path = parent.id, parent.path.with_suffix("") / "subagents/agent-a1.jsonl"
    child.path.parent.mkdir(parents=True)
    task = "Find out why the kitten refuses to eat its food."
    child.add(child.record("user", task, isSidechain=True, agentId="a1"))
    memory.read("claude", child.path)
    fill(memory)
    assert found(memory, "cat not hungry") == [parent.id]
    assert found(memory, "cat not hungry", hidden_sessions=(memory.session(parent.id).id,)) == []


def test_only_new_conversation_is_embedded(home, memory, past, monkeypatch):
    session = Claude(home, home / "shop").turn(" ".join(f"step {n}" for n in range(300)))
    memory.take(session)
    fill(memory)
    embedded, real = [], model.EmbeddingModel.embed_as_bytes
    monkeypatch.setattr(
        model.EmbeddingModel, "embed_as_bytes", lambda m, t: embedded.append(t) or real(m, t)
    )
    memory.take(session.shell("make", "tool output").reply("It builds."))
    assert verify(memory)[1:] == (1, 1)
    fill(memory)
    assert len(embedded) == 1 and embedded[0].endswith("Done. It builds.")
    assert verify(memory)[1:] == (0, 0)


@pytest.mark.parametrize("how", ["session", "text", "pattern"])
def test_forgetting_erases_vectors_even_while_they_are_disabled(machine, memory, past, how):
    fill(memory)
    (gone,), (kept,) = (stored_vectors(memory, past[query]) for query in (BILLING, LOGIN))
    assert gone in vector_bytes(machine)
    command = {
        "session": ["forget", past[BILLING].id, "--yes"],
        "text": ["forget", "--text", "--yes"],
        "pattern": ["config", "set", "redact.patterns", "charged tw[a-z]+"],
    }[how]
    disabled = NO_DAEMON | {"RECALLETTA_EMBEDDINGS_DISABLED": "1"}
    machine.run(*command, stdin="charged twice", env=disabled)
    assert gone not in vector_bytes(machine) and kept in vector_bytes(machine)


def test_text_forgotten_while_it_is_being_embedded_leaves_no_vector(memory, past, monkeypatch):
    real = model.EmbeddingModel.embed_as_bytes

    def forget_meanwhile(loaded, text):
        if text.startswith(TOPICS[BILLING]):
            erasure.erase_sessions(memory.store, [memory.session(past[BILLING].id).id])
            assert refresh_derived.refresh(memory.store, config.load(), memory.index, wait=30)
        return real(loaded, text)

    monkeypatch.setattr(model.EmbeddingModel, "embed_as_bytes", forget_meanwhile)
    assert fill(memory) == 2


def test_the_vectors_of_another_model_are_stale_and_never_used(memory, past, folder):
    fill(memory)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert (verify(memory), found(memory, BILLING)) == ((0, 3, 3), [])
    fill(memory)  # by this pooling even unrelated texts are alike, which must not make them match
    assert (verify(memory), found(memory, "growing tomatoes on a balcony")) == ((3, 0, 0), [])
    assert found(memory, BILLING)[:1] == [past[BILLING].id]


def test_the_vectors_of_a_replaced_store_are_erased(home, machine, memory, past):
    fill(memory)
    (old,) = stored_vectors(memory, past[BILLING])
    memory.store.close()
    for name in ("store.db", "safeguards", "index/meta.json"):
        (machine.data / name).unlink(missing_ok=True)
    memory.__init__()
    for _ in TOPICS:
        memory.take(Claude(home, home / "shop").turn("Water the plants."))
    assert found(memory, BILLING) == memory.found(BILLING) == []
    assert old not in vector_bytes(machine)


@pytest.mark.parametrize(
    ("at", "junk"), [(0, b"not a database" * 1000), (47, b"\x09")], ids=["all", "format"]
)
def test_damaged_vectors_are_passed_over_and_made_again(memory, past, at, junk):
    fill(memory)
    with vectors.path().open("r+b") as file:
        file.seek(at)
        file.write(junk)
    assert found(memory, "password") == [past[LOGIN].id]
    with pytest.raises(vectors.UnusableVectors):
        verify(memory)
    assert fill(memory) == 3


def test_a_damaged_store_is_reported_as_such_and_costs_no_vectors(machine, memory, past):
    fill(memory)
    memory.store.run("UPDATE messages SET body = x'ff' WHERE pk = 1")
    said = machine.run("embeddings", "bootstrap", code=1).stderr
    assert "store.db is damaged" in said and "doctor --fix" in said
    with vectors.open_vectors(memory.store) as held:
        assert held.count() > 0


def test_verify_finds_what_bootstrap_and_rebuild_mend(machine, memory, past, folder):
    assert machine.json("embeddings", "setup", folder.name)["model"] == str(folder)
    assert machine.json("embeddings", "bootstrap") == {"vectors": 3}
    with closing(sqlite3.connect(vectors.path())) as db, db:
        db.execute("DELETE FROM vectors WHERE rowid = 1")
        db.execute("UPDATE vectors SET session = 99 WHERE rowid = 2")
    assert machine.json("embeddings", "verify", code=1) == {"current": 1, "missing": 2, "stale": 1}
    machine.run("embeddings", "bootstrap")
    assert machine.json("embeddings", "verify") == {"current": 3, "missing": 0, "stale": 0}
    right = stored_vectors(memory, past[LOGIN])
    with closing(sqlite3.connect(vectors.path())) as db, db:
        db.execute("UPDATE vectors SET vector = zeroblob(384)")
    machine.run("embeddings", "rebuild-index")
    assert stored_vectors(memory, past[LOGIN]) == right


def test_the_daemon_embeds_in_a_child_and_hooks_load_no_model(home, machine, memory, past):
    machine.run("daemon", "start")
    eventually(lambda: verify(memory) == (3, 0, 0))
    (daemon,), running = machine.daemons(), Claude(home, home / "shop")
    eventually(lambda: not embedders(daemon))
    assert fire(machine, running, "start")
    assert fire(machine, running, "prompt", prompt=BILLING) == ""
    if sys.platform == "linux":
        assert not [part.path for part in daemon.memory_maps() if "onnxruntime" in part.path]


def test_the_child_ends_with_a_killed_daemon(home, machine, memory, past):
    session = Claude(home, home / "shop")
    for turn in range(500):
        session.turn(f"Turn {turn}: " + "please make the tests pass again " * 150)
    fill(memory)
    memory.take(session)
    machine.run("daemon", "start")
    (child,) = eventually(lambda: embedders(machine.daemons()[0]))
    eventually(lambda: stored_vectors(memory, session))
    assert child.nice() == 19
    machine.kill_daemon()
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: child.status() == "zombie")
    assert verify(memory)[1] > 0


def test_a_model_that_cannot_be_had_is_explained_and_not_chosen(home, machine, folder):
    (home / "empty").mkdir()
    (folder / "onnx/model.onnx").unlink()
    (folder / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}"}
        for name, env, said in (
            (model_files.DEFAULT_MODEL, offline, "Cannot fetch"),
            ("Xenova/no-such-model", NETWORK, "offers no model"),
            ("../no such/folder", offline, "neither a folder nor"),
            ("empty", offline, "There is no model in"),
            (folder, offline, "cannot be run"),
        ):
            error = machine.run("embeddings", "setup", name, env=env, code=1).stderr
            assert said in error and "Next: " in error
    assert machine.json("embeddings", "info")["model"] is None


def test_meaning_counts_where_the_data_folder_is_read_only(past, memory, home):
    fill(memory)
    assert ReadOnlyMachine(home).found(BILLING)[0] == past[BILLING].id
