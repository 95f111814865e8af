"""The benchmarks on labelled data count what they say, on data small enough to count by hand."""

import gzip
import json
import re

import pytest

from recalletta.search.embeddings import model_files
from tests.benchmarks.test_benchmarks import benchmark

pytestmark = pytest.mark.slow


def session(group, name, day, *turns):
    turns = [{"role": role, "text": text} for role, text in turns]
    times = {"date": f"2025-03-{day:02}T10:00:00", "end": f"2025-03-{day:02}T11:00:00"}
    return {"id": name, "group": group, "turns": turns} | times


def question(group, category, text, *relevant, **more):
    return {"group": group, "category": category, "question": text, "relevant": relevant} | more


SESSIONS = [
    session("shop", "early", 1, ("user", "verify the webhook signature"), ("tool", "Edit a.py")),
    session(
        "shop", "late", 9, ("user", "verify webhook signature"), ("assistant", "Webhook signature.")
    ),
    session("shop", "tax", 5, ("user", "round it"), ("tool", "Edit billing/invoice.py")),
    session("zoo", "walrus", 2, ("Ann", "The walrus enclosure leaks"), ("Bo", "Oh no")),
]
QUESTIONS = [
    question("shop", "commit", "invoice", "tax"),
    question("shop", "commit", "kubernetes", "tax"),
    question(
        "shop", "follow-up", "verify the webhook signature", "early", before="2025-03-08T00:00:00"
    ),
    question("shop", "generic", "yes, go ahead"),
    question("zoo", "single-hop", "What did Ann say of the walrus enclosure?", "walrus"),
]


@pytest.fixture
def data(tmp_path):
    def lines(records):
        return "".join(f"{json.dumps(record)}\n" for record in records)

    (tmp_path / "toy.sessions.jsonl.gz").write_bytes(gzip.compress(lines(SESSIONS).encode()))
    (tmp_path / "toy.questions.jsonl").write_text(lines(QUESTIONS))
    return tmp_path


@pytest.mark.parametrize("shape", [[], ["--together"], ["--split=3"]])
def test_quality_is_measured_through_import_search_and_hint(shape, home, data):
    done = benchmark("quality.py", data, "--stores", data / "stores", *shape)
    assert done.returncode == 0, done.stderr
    figures = dict(re.findall(r"^(.+?) +([\d.]+%? of \d+)", done.stdout, re.MULTILINE))
    assert figures["commit R@5"] == "50.0% of 2"
    assert figures["follow-up MRR"] == "1.000 of 1"  # the better match came after `before`
    assert figures["follow-up kept"] == figures["toy R@1"] == "100.0% of 1"
    assert figures["toy generic injected"] == "0.0% of 1"
    assert figures["toy foreign injected"] == "0.0% of 4"
    assert list(home.iterdir()) == []


def test_the_cost_of_embeddings_is_measured_on_the_vectors_asked_for(home, data, fetched):
    model = fetched.data / "models" / model_files.DEFAULT_MODEL
    done = benchmark("embeddings.py", data, model, "--set=toy", "--vectors=5000")
    assert done.returncode == 0, done.stderr
    assert re.search(r"Comparing with 5,000 +\d", done.stdout)
    assert re.search(r"Their file +2 MiB", done.stdout)  # 384 bytes each, and their keys
    assert list(home.iterdir()) == []


def test_facts_are_asked_through_the_hook_the_commands_and_mcp(home, data):
    asked = {"group": "shop", "question": "How do we verify the webhook signature?"}
    facts = [asked | {"answers": [answer], "relevant": ["late"]} for answer in ("webhook", "kafka")]
    (data / "toy.facts.jsonl").write_text("".join(f"{json.dumps(fact)}\n" for fact in facts))
    done = benchmark("facts.py", data)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"[\d.]+% of \d+", done.stdout) == ["50.0% of 2"] * 4
    assert list(home.iterdir()) == []


def test_fitted_weights_tell_a_project_s_facts_from_another_s(home, data):
    facts = [
        question(
            "shop", "", "How do we verify the webhook signature?", "late", answers=["webhook"]
        ),
        question("zoo", "", "Does the walrus enclosure still leak?", "walrus", answers=["leaks"]),
    ]
    (data / "toy.facts.jsonl").write_text("".join(f"{json.dumps(fact)}\n" for fact in facts))
    done = benchmark("silence.py", data)
    assert done.returncode == 0, done.stderr
    fitted = done.stdout.partition("All, with Signs(")[2]
    assert "whole project, fact: a hint for 100.0% of 2" in fitted
    assert "whole project, foreign fact: a hint for 0.0% of 2" in fitted
