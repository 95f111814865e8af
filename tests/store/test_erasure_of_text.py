"""How `forget --text` matches, what its preview shows, and who may run it."""

import json
import unicodedata
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.cli import forget, output
from recalletta.model import Scrub
from recalletta.redact import Redactor
from recalletta.redact.forgotten import make_scrubs
from recalletta.store import kb, pins, rules
from tests.support.invokers import AGENT, below
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

GONE = "[REDACTED:forgotten]"
SAID = "Ask Mark about Markdown, then tell MARK"


def forgetting(text, any_case=True):
    return Redactor(scrubs=make_scrubs(text, any_case=any_case))


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("Mark", "Markdown, Denmark, Markë and 3mark9", None),
        ("Mark", "Mark's Mark_id _mark_ (MARK) mark@x.org", "§'s §_id _§_ (§) §@x.org"),
        ("Mark", r'"Hi\nMark" q=to%20Mark', r'"Hi\n§" q=to%20§'),
        ("Mark", "请联系Mark先生", "请联系§先生"),
        ("Mark Lee", "MARK LEE, Mark Leeds, Denmark Lee", "§, Mark Leeds, Denmark Lee"),
        ("O'Neil", "O'Neil and O'Neill", "§ and O'Neill"),
        ("Марк", "МАРК и маркер", "§ и маркер"),
        ("Rene", unicodedata.normalize("NFD", "René"), None),
        ("René", unicodedata.normalize("NFD", "RENÉ, Renée"), "§, Rene\u0301e"),
        ("Strauß", "STRAUSS", "§"),
        ("İpek", "ipek, İPEK", "§, §"),
        ("Νίκος", "ΝΊΚΟΣ, νίκος", "§, §"),
        ("山田太郎", "これは山田太郎さんです", "これは§さんです"),
        ("สมชาย", "คุณสมชายมา", "คุณ§มา"),
        ("hunter2", "xhunter2y HUNTER2", "x§y §"),
        ("kQzRwPxv", "0kQzRwPxv0", "0§0"),
        ("Forgotten", "forgotten in [REDACTED-forgotten].md", "§ in [REDACTED-forgotten].md"),
    ],
)
def test_a_plain_word_matches_whole_and_another_string_anywhere(text, before, after):
    assert forgetting(text)(before) == (after or before).replace("§", GONE)


@given(st.text("abßİıé日 _'9\n", min_size=4, max_size=8), st.text("abSSİié日 _'9\n", max_size=20))
def test_a_string_that_stands_alone_never_survives(text, around):
    redact = forgetting(text)
    cleaned = redact(f"{around}.{text}.{around}")
    assert f".{text}." not in cleaned and redact(cleaned) == cleaned


def test_a_scrub_from_the_first_release_still_matches_anywhere_in_its_own_case():
    digest = sha256(f"{'7' * 32}Mark".encode()).hexdigest()
    old = Scrub(id="7" * 32, length=4, ends="Mk", digest=digest)
    assert Redactor(scrubs=[old])("Markdown MARK") == f"{GONE}down MARK"


@pytest.mark.parametrize("any_case", [True, False])
def test_the_first_release_finds_no_match_for_a_word_but_still_finds_a_secret(any_case):
    def matches_there(text, found):
        scrubs = make_scrubs(text, any_case=any_case)
        return any(sha256((s.id + found).encode()).hexdigest() == s.digest for s in scrubs)

    assert not matches_there("Mark", "Mark") and not matches_there("mark", "mark")
    assert matches_there("Hunter2", "Hunter2")


def test_a_name_goes_in_every_case_now_and_later_and_longer_words_stay(home, machine, memory):
    memory.take(work := Claude(home, home).prompt(SAID))
    shown = machine.run("forget", "--text", "--dry-run", stdin="Mark").stdout
    assert SAID in shown and "Other letter cases: MARK (1)" in shown
    machine.run("forget", "--text", "--yes", stdin="Mark")
    work.prompt("A bookmark for mark")
    machine.run("import")
    assert machine.texts(work.id) == [
        f"Ask {GONE} about Markdown, then tell {GONE}",
        f"A bookmark for {GONE}",
    ]


def test_the_other_letter_cases_can_be_declined(home, machine, memory, monkeypatch):
    memory.take(work := Claude(home, home).prompt(SAID))
    monkeypatch.setattr(output, "is_interactive", lambda: True)
    monkeypatch.setattr(forget.getpass, "getpass", lambda _: "Mark")
    monkeypatch.setattr(output, "ask", lambda question: "n" if "letter cases" in question else "y")
    forget.forget(text=True)
    assert machine.texts(work.id) == [f"Ask {GONE} about Markdown, then tell MARK"]


def test_an_excerpt_shows_what_surrounds_a_password_but_not_the_password(home, machine, memory):
    memory.take(Claude(home, home).prompt(f"Use wombat-91 {'x' * 35} WOMBAT-91 today"))
    for flags in ([], ["--json"]):
        shown = machine.run("forget", "--text", "--dry-run", *flags, stdin="wombat-91").stdout
        assert "Use […]" in shown and "wom" not in shown.lower()


def test_a_string_goes_from_logs_and_from_notes_of_paths_that_are_gone(home, machine, memory):
    gone, there = f"{home}/quokka-77/.claude", str(home / ".claude")
    (machine.data / "daemon.log.1").write_bytes(b"\xff cannot watch /quokka-77\nstopped\n")
    (machine.data / "spool").mkdir()
    (machine.data / "spool/abc").write_text(f"claude-code\n{gone}/a.jsonl")
    setup = {"setups": [], "files": {gone: {}}, "folders": [gone, there]}
    (machine.data / "setup.json").write_text(json.dumps(setup))
    machine.run("forget", "--text", "--yes", stdin="quokka-77")
    assert machine.traces("quokka") == []
    assert (machine.data / "daemon.log.1").read_bytes().endswith(f"/{GONE}\nstopped\n".encode())
    assert json.loads((machine.data / "setup.json").read_text())["folders"] == [there]


def test_an_agent_cannot_erase_or_alter_rules_or_pinned_text(home, machine, memory):
    repo, store = machine.repository(), memory.store
    memory.take(pinned := Claude(home, repo).prompt("The walrus plan"))
    memory.take(Claude(home, repo).prompt("The token is newt42"))
    session = memory.session(pinned.id)
    rule = rules.RuleRow("d" * 32, session.project, "Never deploy", "active", "correct")
    rules.save(store, rule)
    entry = kb.add_version(store, None, "steps.md", "Check the backup", "user", terms="")
    for target in (entry.id, session.id):
        pins.set_pin(store, target, True)
    for arguments, text in (
        (["--text"], "never"),
        (["--text"], "backup"),
        (["--text"], "walrus"),
        ([pinned.id], ""),
        (["-r", repo, "--all"], ""),
    ):
        done = machine.run("forget", *arguments, "--yes", stdin=text, env=AGENT, code=1)
        assert "Only the user" in done.stderr
    assert not machine.sql("SELECT 1 FROM scrubs UNION SELECT 1 FROM tombstones")
    machine.run("forget", "--text", "--yes", stdin="newt42", env=AGENT)
    assert machine.traces("newt42") == []
    assert below(machine, "gemini", "forget", "-r", repo, "--all", "--yes", typed="y\n")[0] == 0
    assert rules.get(store, rule.id) is None


def test_an_agent_is_shown_nothing_of_a_private_project(home, machine, memory):
    repo = machine.repository("zyxclient")
    memory.take(work := Claude(home, repo).prompt("Tell Mark and MARK of the zyxmerger"))
    machine.run("project", "set", "--local-only", cwd=repo)
    kb.add_version(
        memory.store, memory.session(work.id).project, "zyxdeal.md", "Hi", "user", terms=""
    )
    for what in (["--text"], ["-r", repo], ["-r", repo, "--all"], ["--before", "2999-01-01"]):
        for flags in (["--dry-run"], ["--dry-run", "--json"]):
            done = machine.run("forget", *what, *flags, stdin="Mark", env=AGENT, code=None)
            said = (done.stdout + done.stderr).replace(str(repo), "")  # its own words
            assert done.returncode == (what != ["--text"])
            assert "zyx" not in said and "MARK" not in said


def test_a_string_goes_also_where_json_has_escaped_it(home, machine, memory):
    session = (
        Claude(home, home).prompt("Ask José Müller").shell("cat a", json.dumps(["José Müller"]))
    )
    memory.take(session)
    machine.run("forget", "--text", "--yes", stdin="José Müller")
    assert memory.texts(session.id)[-1] == '["[REDACTED:forgotten]"]'


def test_a_fork_does_not_bring_back_a_forgotten_sessions_later_turns(home, machine, memory):
    memory.take(session := Claude(home, home).turn("Feed the quokka"))
    machine.run("forget", session.id, "--yes")
    memory.take(session.turn("And the okapi"))
    fork = Claude(home, home)
    fork.raw(session.path.read_bytes().replace(session.id.encode(), fork.id.encode()))
    assert memory.take(fork.turn("Now the lemur", "Fed.")) == ["Now the lemur", "Fed."]
