"""Finding rules by their keys gives what comparing all pairs gives, with few comparisons."""

import random

import pytest
from msgspec.structs import replace

from recalletta import config
from recalletta.maintenance import cleanup as maintenance
from recalletta.model import new_id
from recalletta.rules import conflicts, health, lifecycle, lookup
from recalletta.rules.nlp import compare
from recalletta.rules.nlp.match_keys import MatchIndex
from recalletta.store import maintenance_journal, rule_keys, rules
from recalletta.store.database import Store

THINGS = """npm|pnpm|yarn|uv|pip|tabs|spaces|2 spaces|4 spaces|four spaces|80 columns|100 columns|
rule 7|rule 8|8|mocks|the tests|npm 8|pnpm 9 scripts|pnpm scripts|2 tabs|npm or yarn|it|Straße|STRASSE"""
SHAPES = """Use {}|Always use {}.|use {}|Never use {}|Don't use {} or {}|Use {}, not {}|Prefer {} over {}|
Use {} in CI|Avoid {} in CI|Use {}; use {}|Switch from {} to {}|Nunca uses {}|{}|Use {} before {}|
Forget what I said about {}|Forget the {} rule|Lint with `{} lint`|Run the tests with `{} test`|
Never run `{} install`|Use {} as the package manager"""


def make_texts(seed, count):
    chance = random.Random(seed)
    things, shapes = (each.replace("\n", "").split("|") for each in (THINGS, SHAPES))
    texts = [chance.choice(shapes).format(*chance.choices(things, k=2)) for _ in range(count)]
    return [*texts, "Use npm " * 60, "use NPM " * 60]


def save(store, text, project=None, status="active", source="correct", file=None):
    return rules.save(store, rules.RuleRow(new_id(), project, text, status, source, file=file))


def fill(store, seed, count):
    chance = random.Random(seed)
    with store.transaction():
        for text in make_texts(seed, count):
            project = chance.choice((None, "one", "one", "two"))
            status = chance.choice(("active", "active", "active", "candidate", "rejected"))
            source = chance.choice(("correct", "scan"))
            rule = save(store, text, project, status, source, chance.choice((None, "Makefile")))
            if chance.random() < 0.5:
                rules.add_evidence(store, rule.id, rules.Evidence(new_id(), text, 1))


@pytest.fixture
def store():
    with Store() as opened:
        yield opened


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("relation", ["same", "opposite"])
def test_the_index_in_memory_finds_what_all_pairs_find(seed, relation):
    texts = make_texts(seed, 250)
    index = MatchIndex(relation, texts)
    expected = [
        [n for n, other in enumerate(texts) if compare.classify_relation(text, other) == relation]
        for text in texts
    ]
    assert [index.find(text) for text in texts] == expected
    assert sum(map(len, expected)) > len(texts)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_stored_keys_find_what_all_pairs_find(store, seed, monkeypatch):
    def find_all():
        return [
            (
                conflicts.find_opposites(store, r),
                lifecycle._find_duplicates(store, r.text, r.project),
            )
            for r in rules.list_all(store)
        ]

    fill(store, seed, 120)
    found = find_all()
    monkeypatch.setattr(rule_keys, "_MATCHES", "? IS NOT NULL")  # every rule is compared
    assert found == find_all()
    assert sum(len(opposites) for opposites, _ in found) > 50


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_cleanup_journals_every_change_although_it_reads_few_rules(store, seed, monkeypatch):
    def read_journal():
        store.run("SAVEPOINT trial")
        maintenance._merge_and_age_out(store, maintenance._find_duplicates(store), [])
        changed = store.rows("SELECT rule, text, earlier, later FROM journal_rules")
        counts = store.rows("""SELECT count(*) FROM journal, json_tree(links)
            GROUP BY journal.pk ORDER BY journal.pk""")
        store.run("ROLLBACK TO trial")
        store.run("RELEASE trial")
        return changed, counts

    fill(store, seed, 150)
    narrow = read_journal()
    read = maintenance_journal._read_rules
    monkeypatch.setattr(maintenance_journal, "_read_rules", lambda store, _: read(store, None))
    assert narrow == read_journal()
    assert len(narrow[0]) > 10


def test_keys_follow_a_rewording_a_new_version_and_a_removal(store, monkeypatch):
    rule = save(store, "Never use mocks")
    assert lookup.list_possible_duplicates(store, "Use pnpm", None) == []
    rule = rules.save(store, replace(rule, text="Always use pnpm"))
    assert lookup.list_possible_duplicates(store, "Use pnpm", None) == [rule]
    assert lookup.list_possible_duplicates(store, "Never use mocks", None) == []

    store.run("UPDATE rule_keys SET key = key + 1")  # as other code would have made them
    monkeypatch.setattr(lookup, "VERSION", "later")
    assert lookup.list_possible_duplicates(store, "Use pnpm", None) == [rule]

    rules.delete(store, rule.id)
    assert store.rows("SELECT * FROM rule_keys") == []


def test_rules_that_only_share_words_are_not_compared(store, monkeypatch):
    compared = []
    classify = compare.classify_relation
    monkeypatch.setattr(
        compare, "classify_relation", lambda *pair: compared.append(pair) or classify(*pair)
    )
    settings = config.load()
    for number in range(100):
        lifecycle.correct(store, settings, f"Never edit migration {number}", None)
        lifecycle.correct(store, settings, f"Always test migration {number}", None)
    assert health.find_problems(store, settings, rules.list_all(store)) == []
    assert maintenance.run(store, settings).duplicates == []
    assert compared == []
