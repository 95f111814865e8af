import pytest

from recalletta.rules.nlp.compare import classify_relation, find_contradicted, find_relevant

SAME = """
    use pnpm, not npm | don't use npm, use pnpm
    use pnpm, not npm | prefer pnpm over npm
    use pnpm instead of npm | We use pnpm here.
    Use pnpm rather than npm | never use npm; always use `pnpm`
    never push to main | don't push directly to main
    never push to main | do not push to the main branch
    we don't use lodash | avoid lodash
    we don't use lodash | lodash is banned
    stop adding emojis | no emoji
    always run the tests before committing | before you commit, run tests
    use tabs | indent with tabs
    use tabs for indentation | use tabs, not spaces
    keep answers short | keep your replies brief
    never force-push | don't force push
    this project uses poetry | use poetry
    use pnpm, not npm | use pnpm for installs, not npm
    nunca uses npm | Nunca uses npm.
"""
OPPOSITE = """
    use npm again | use pnpm, not npm
    use npm again | Don't use npm, use pnpm
    go back to npm | use pnpm
    use yarn instead of pnpm | use pnpm, not npm
    switch from pnpm to bun | use pnpm
    never squash | always squash
    use tabs | use spaces
    use tabs | use 4 spaces for indentation
    use 2 spaces | use 4 spaces
    you can use lodash now | we don't use lodash
    it's fine to push to main now | never push to main
    stop using pnpm | use pnpm, not npm
    use npm in frontend/ | use pnpm in frontend/
    answer in English | answer in German
    use double quotes | use single quotes, not double
    use semicolons | no semicolons
    don't run the tests before committing | always run tests before you commit
    you don't need to ask before committing | ask me before committing
    keep lines under 120 characters | keep lines under 80 characters
"""
UNRELATED = """
    use pnpm in frontend/ | use npm for the docs site
    use pnpm in frontend/ | use pnpm
    never push to main | always push to a feature branch
    never push to main | never push to develop
    never force-push | always push
    run lint before tests | run tests before lint
    don't use npm | don't use yarn
    don't use npm | use pnpm, not npm
    use pnpm | use uv
    use tabs in Go | use spaces in Python
    never commit without asking | never commit
    always run the tests | never skip the tests
    always run the tests | don't write tests
    always write tests | always run tests
    use C++ | use C#
    use === | use ==
    use ruff for linting | use black for formatting
    use ruff | use black
    put tests in tests/ | put tests in src/
    convert tabs to spaces | convert spaces to tabs
    always merge main into feature | never merge feature into main
    never edit the changelog | never delete the changelog
    always update the docs | never update the lockfile
    不要用npm | 不要用yarn
    nunca uses npm | nunca uses yarn
    don't use npm, yarn or bun | use pnpm
    keep the comments | don't add comments
    use port 80 | use port 443
    usa pnpm, no npm | usa npm, no pnpm
"""


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (line.strip(), expected)
        for lines, expected in ((SAME, "same"), (OPPOSITE, "opposite"), (UNRELATED, None))
        for line in lines.strip().splitlines()
    ],
)
def test_rules_are_merged_or_superseded_only_when_it_is_clear(pair, expected):
    one, other = pair.split(" | ")
    assert classify_relation(one, other) == classify_relation(other, one) == expected


RULES = [
    "Use pnpm, not npm",
    "Never push to main",
    "Never edit a merged migration",
    "Keep answers short",
]


@pytest.mark.parametrize(
    ("prompt", "indexes"),
    [
        ("actually, use npm again", [0]),
        ("use npm", [0]),
        ("no, stop using pnpm. it's fine to push to main now", [0, 1]),
        ("forget the rule about pnpm", [0]),
        ("forget the pnpm rule", [0]),
        ("let's go back to npm", [0]),
        ("we don't use pnpm anymore", [0]),
        ("don't use npm", []),
        ("why don't we use npm?", []),
        ("npm is slow", []),
        ("use npm just this once", []),
    ],
)
def test_a_rule_is_contradicted_only_by_a_statement_against_it(prompt, indexes):
    assert find_contradicted(prompt, RULES) == indexes


@pytest.mark.parametrize(
    ("prompt", "indexes"),
    [
        ("add left-pad with npm", [0]),
        ("write a migration for the orders table", [2]),
        ("push the migration to main", [1, 2]),
        ("thanks, looks good", []),
        ("yes, go ahead", []),
        ("rename the parser", []),
    ],
)
def test_rules_that_bear_on_a_prompt_come_best_first(prompt, indexes):
    assert find_relevant(prompt, RULES) == indexes
