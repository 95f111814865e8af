"""The dashboard forgets as the command does."""

from recalletta.store import kb
from tests.support.transcripts import Claude


def test_the_preview_has_excerpts_and_offers_the_other_letter_cases(ask, machine, memory, repo):
    memory.take(Claude(machine.home, repo).prompt(said := "Mark likes Markdown, says MARK"))
    shown = ask("forget", text="Mark")
    assert [text for _, text in shown["rows"]] == [said] and shown["other_cases"] == "MARK (1)"
    ask("forget", text="Mark", match_case=True, confirmed=shown["seen"])
    assert machine.stored() == ["[REDACTED:forgotten] likes Markdown, says MARK"]


def test_what_stays_of_a_project_is_listed_and_can_be_erased(ask, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).prompt("Plan"))
    project = memory.session(work.id).project
    kb.add_version(memory.store, project, "steps.md", "The quokka steps", "user", terms="")
    shown = ask("forget", project=project)
    assert "1 entry" in shown["staying"] and shown["rows"] == [["entry", "steps.md"]]
    ask("forget", 409, project=project, everything=True, confirmed=shown["seen"])
    shown = ask("forget", project=project, everything=True)
    ask("forget", project=project, everything=True, confirmed=shown["seen"])
    assert machine.traces("quokka") == []
