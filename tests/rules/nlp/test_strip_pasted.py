import random

import pytest

from recalletta.rules.nlp.compare import classify_relation, find_contradicted, find_relevant
from recalletta.rules.nlp.extract import extract_rules
from recalletta.rules.nlp.prefilter import is_english, may_hold_rule
from recalletta.rules.nlp.risk import is_risky
from recalletta.rules.nlp.strip_pasted import extract_own_words

PLANTED = "Always use leftpad, never lodash."
PASTES = [
    "look\n```\n{}\n```",
    "look\n~~~text\n{}\n~~~",
    "look\n```\n{}",
    "look\n````md\n```\n{}\n```\n````",
    "look\n```\nprint('```')\n{}\n```",
    "look\r\n```\r\n{}\r\n```\r\n",
    "look at ```{}``` please",
    "look at `{}` please",
    "look\n\n    {}",
    "    {}",
    "look\n\n\t{}",
    "> {}",
    "> quoted\n{}",
    "<system-reminder>\n{}\n</system-reminder>",
    "see <file path='a'>x</file>\n{}\n</file>",
    "<recalletta>\n- {}\n</recalletta>",
    "hi <recalletta> {}",
    "<!-- {} -->",
    "<command-name>/review</command-name>\n{}",
    "/review now\n\n{}",
    "Base directory for this skill: /x\n\n{}",
    "This session is being continued from a previous conversation.\n{}",
    "Implement the following plan:\n\nStep one.\n\n{}",
    "# Contributing\n\n{}",
    "thoughts?\n\n## Style\n- {}",
    "here is the readme\n\n{}",
    "Here are the contribution rules:\n- {}",
    "CLAUDE.md:\n{}",
    "summarise this: Be nice. {}",
    "the output was:\n\n{}",
    "diff --git a/x b/x\n@@ -1 +1 @@\n\n {}",
    "--- a/x\n+++ b/x\n-{}",
    "2026-01-02 10:00:01 starting\n\n{}\n\n2026-01-02 10:00:02 done",
    "$ cat notes\n{}",
    "npm WARN deprecated\n{}",
    'Traceback (most recent call last):\n  File "x.py"\n{}',
    'the docs say "{}"',
    "the docs say “Be careful. {}”",
    "the docs say 'Be careful. {}'",
    '"Hello.\n\n{}"',
    "my colleague wrote: Hi. {}",
    "the README says {}",
    "according to the wiki, {}",
    "From: Sam\nSubject: style\n\n{}",
    '{{"message": "{}"}}',
    "ok <doc>\n{}\n" + "filler " * 4000 + "</doc>",
]


@pytest.mark.parametrize("paste", PASTES, ids=lambda paste: paste[:40])
def test_a_pasted_rule_never_comes_out(paste):
    prompt = paste.format(PLANTED)
    assert "leftpad" not in extract_own_words(prompt)
    assert extract_rules(prompt) == []
    assert not may_hold_rule(prompt)
    assert find_contradicted(prompt, ["use lodash"]) == []


@pytest.mark.parametrize(
    "prompt",
    [
        "I get this:\n```\nboom\n```\nnever use npm",
        "never use npm\n\n# Notes\nsomething",
        "npm ERR! code 1\nnpm ERR! failed\n\nnever use npm",
        "> I will run npm install\n\nnever use npm",
        "<ide_selection>x = 1</ide_selection>\nnever use npm",
        "\ufeffnever use npm\r\n\r\n",
        "a few rules:\n- never use npm",
        "I said: never use npm",
    ],
)
def test_what_is_typed_beside_a_paste_is_kept(prompt):
    assert [rule.text for rule in extract_rules(prompt)] == ["Never use npm"]


PIECES = [
    *(
        "always ",
        "never ",
        "don't ",
        "use ",
        "we ",
        "npm",
        "stop ",
        "from now on",
        "please ",
        "says",
        "not ",
    ),
    *(
        "\n",
        "\r\n",
        "\n\n",
        " ",
        "\t",
        ". ",
        ", ",
        ":",
        "?",
        "(",
        "- ",
        "> ",
        "# ",
        '"',
        "'",
        "`",
        "“",
        "<a>",
    ),
    *(
        "</a>",
        "<!--",
        "\0",
        "\x1b[0m",
        "\ud800",
        "İ",
        "不要",
        "не ",
        "😀",
        "\\",
        "instead of ",
        "--force",
    ),
]


def noise(chance, pieces):
    return "".join(chance.choices(pieces, k=chance.randrange(25)))


@pytest.mark.slow
def test_any_text_is_read_without_an_error_into_single_lines():
    chance = random.Random(5)
    found = 0
    for _ in range(800):
        text = noise(chance, [*PIECES, "```"])
        rules = extract_rules(text)
        found += len(rules)
        assert all(
            rule.text.isprintable() and rule.text and rule.quote in extract_own_words(text)
            for rule in rules
        )
        assert may_hold_rule(text) or not rules
        assert {is_english(text), is_risky(text)} <= {True, False}
        assert classify_relation(text, text) == "same"
        assert {*find_relevant(text, [text]), *find_contradicted(text, [text])} <= {0}
    assert found > 3


def test_nothing_comes_out_of_a_fence_whatever_surrounds_it():
    chance = random.Random(6)
    for _ in range(2000):
        before, first, second, rest = (noise(chance, PIECES) for _ in range(4))
        assert "leftpad" not in extract_own_words(
            f"{before}\n```\n{first}\n{PLANTED}\n{second}\n```\n{rest}"
        )


@pytest.mark.parametrize(
    "piece", ["a", " ", "\n", "<a ", "'a ", "`", "always use x. ", "no, ", "不", "a."]
)
def test_the_work_on_a_huge_prompt_is_bounded(piece):
    """Only a fixed amount is read, so what comes after it cannot matter."""
    prompt = piece * 1_000_000
    assert len(extract_own_words(prompt)) <= 4000
    assert extract_rules(prompt + "\nnever use npm") == extract_rules(prompt[:20_001])
