"""`forget` reaches what only the service or another machine has."""

import pytest

from tests.service.account import Account, places_holding
from tests.service.memory.assistant import Assistant

pytestmark = pytest.mark.slow

GONE = "[REDACTED:forgotten]"


@pytest.fixture
def assistant(service, key):
    return Assistant(Account(service, "dev"))


def test_a_string_that_is_only_elsewhere_goes_as_a_whole_word(a, b, assistant, service):
    assistant.save("My brother is ZYXMARK. I like Zyxmarkdown.")
    b.talk("Tell zyxmark's team about Zyxmarkdown")
    b.sync()
    (backup := b.data / "settings-backups/settings.json.first").parent.mkdir()
    backup.write_text('{"owner": "Zyxmark"}')
    assert a.json("forget", "--text", "--yes", stdin="Zyxmark")["service"] == "erased"
    assert assistant.facts() == [f"My brother is {GONE}.", "I like Zyxmarkdown."]
    for laptop in (b, a):
        laptop.run("sync")
        assert laptop.has() == [f"Tell {GONE}'s team about Zyxmarkdown"]
    assert not backup.exists()


@pytest.fixture
def project(a, assistant):
    """A project with one of everything. Its words begin with zyx."""
    work = a.talk("Plan the zyxsession")
    a.run("correct", "Always run zyxrule first", cwd=a.repo)
    a.run("correct", "--global", "Always answer briefly")
    a.run("kb", "add", "notes.md", stdin="The zyxentry steps", cwd=a.repo)
    a.run("pin", "notes.md", cwd=a.repo)
    a.sync()
    link = {"container": "home", "project": a.json("show", work.id)["project_id"]}
    assistant.http.post("/v1/links", json=link).raise_for_status()
    assistant.save("I live in Zyxoslo.")
    assistant.save("I moved to Zyxlisbon. Always push zyxrisky with --force.")
    Assistant(assistant.account, "other").save("I like tea.")
    a.sync()
    return a.repo


def test_forgetting_a_project_lists_what_stays_and_all_erases_it(a, b, project, assistant, service):
    b.sync()
    b.talk("Only the service has zyxelsewhere")
    b.sync()
    shown = a.run("forget", "-r", project, "--dry-run").stdout
    for part in ("1 rule (1 active)", "2 entries (1 pinned)", "3 memories", "notes.md", "--all"):
        assert part in shown
    stays = a.json("forget", "-r", project, "--yes")["stays"]
    assert [rule["text"] for rule in stays["rules"]] == ["Always run zyxrule first"]
    assert len(stays["only_on_service"]["sessions"]) == 1 and a.traces("zyxentry")
    assert "1 rule" in a.run("forget", "-r", project, "--yes", code=1).stderr

    assert a.json("forget", "-r", project, "--all", "--yes")["erased"] == stays
    b.run("sync")
    for word in ("zyxrule", "zyxentry", "zyxoslo", "zyxlisbon", "zyxrisky", "zyxelsewhere"):
        assert a.traces(word) == b.traces(word) == [] and not places_holding(service, word), word
    assert a.sql("SELECT text FROM rules") == [("Always answer briefly",)]
    assert Assistant(assistant.account, "other").facts() == ["I like tea."]
    assistant.save("I row on Sundays.")
    a.sync()
    assert assistant.facts() == ["I row on Sundays."]


def test_all_reaches_an_assistants_memories_once_the_service_is_back(a, project, service):
    service.stop()
    assert a.json("forget", "-r", project, "--all", "--yes")["service"] == "queued"
    service.start()
    a.run("sync")
    for word in ("zyxrule", "zyxentry", "zyxoslo", "zyxrisky"):
        assert not places_holding(service, word), word


@pytest.mark.parametrize("rest", [[], ["--text"], ["-r", ".", "--before", "2030-01-01"], ["last"]])
def test_all_needs_a_whole_project(rest, laptop):
    (machine := laptop()).talk("Still here")
    machine.run("forget", "--all", "--yes", *rest, cwd=machine.repo, code=2)
    assert machine.has() == ["Still here"]
