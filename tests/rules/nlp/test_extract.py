from collections import defaultdict
from pathlib import Path

import pytest

from recalletta.rules.nlp.extract import Statement, extract_rules
from recalletta.rules.nlp.prefilter import is_english, may_hold_rule

DATA = Path(__file__).parent / "data"


def labelled(name):
    prompts = defaultdict(list)
    for line in (DATA / name).read_text(encoding="utf-8").splitlines():
        label, prompt = line.split("\t")
        prompts[label].append(prompt)
    return prompts


@pytest.mark.parametrize("half", ["development", "held-out"])
def test_the_extractor_keeps_its_precision_and_recall(half):
    prompts = labelled(f"english-{half}.tsv")
    right, wrong = (
        sum(bool(extract_rules(text)) for text in prompts[label]) for label in ("rule", "none")
    )
    assert right / (right + wrong) >= 0.9
    assert right / len(prompts["rule"]) >= 0.8


def test_the_screen_passes_rules_in_eleven_languages_and_tells_english_apart():
    prompts = labelled("languages-development.tsv") | {
        "en": labelled("english-development.tsv")["rule"]
    }
    assert len(prompts) == 11
    for language, texts in prompts.items():
        assert sum(map(may_hold_rule, texts)) >= 0.9 * len(texts), language
        assert [text for text in texts if is_english(text) != (language == "en")] == []


@pytest.mark.parametrize(
    "prompt",
    [
        "fix the login bug",
        "yes, go ahead",
        "arregla el error del login",
        "修复登录错误",
        "почини тест",
        "",
    ],
)
def test_the_screen_skips_plain_requests(prompt):
    assert not may_hold_rule(prompt)


@pytest.mark.parametrize(
    ("prompt", "texts"),
    [
        ("no, please don't use npm, use pnpm!", ["Don't use npm, use pnpm"]),
        ("Don't use npm. Use pnpm.", ["Don't use npm, use pnpm"]),
        ("I told you, from now on run mypy first, thanks", ["Run mypy first"]),
        ("actually, use npm again", ["Use npm again"]),
        ("can you stop using em dashes?", ["Stop using em dashes"]),
        (
            "Fix the test, and from now on use tabs. Never push to main.",
            ["Use tabs", "Never push to main"],
        ),
        ("in frontend/, always use pnpm", ["In frontend/, always use pnpm"]),
        ("in tests, use pytest", ["In tests, use pytest"]),
        ("for go, use table tests", ["For go, use table tests"]),
        ("in tests, add a fixture", []),
        ("in this repo, never use npm", ["Never use npm"]),
        ("If a test fails, never delete tests", ["If a test fails, never delete tests"]),
        ('never add "Co-Authored-By" to commits', ['Never add "Co-Authored-By" to commits']),
        ("never run `git add -A`", ["Never run `git add -A`"]),
        (
            "the staging db is shared, never write to it",
            ["The staging db is shared, never write to it"],
        ),
        ("For next time, run the formatter first", ["Run the formatter first"]),
        ("lodash is banned", ["lodash is banned"]),
        ("From now on:\n- run mypy\n- sign commits\nfix the build", ["Run mypy", "Sign commits"]),
        ("For now:\n- never push to main", []),
        ("don't run the tests yet", []),
    ],
)
def test_a_rule_is_one_clean_line(prompt, texts):
    assert [rule.text for rule in extract_rules(prompt)] == texts


def test_a_rule_keeps_its_sentence_and_its_reach():
    assert extract_rules("Good. In all my projects, use tabs. Never use npm.") == [
        Statement("Use tabs", "In all my projects, use tabs.", True),
        Statement("Never use npm", "Never use npm.", False),
    ]
    assert extract_rules("Never use npm. That goes for every repo.")[0].everywhere
