import pytest
from msgspec.structs import replace

from recalletta.store import sessions
from tests.support.transcripts import Claude


def within(memory, file):
    return {s.title for s in sessions.list_newest(memory.store, sessions.Scope(file=file), 10)}


@pytest.mark.parametrize(
    ("file", "titles"),
    [
        ("src/tax/rate.py", {"rate"}),
        ("rate.py", {"rate"}),
        ("src/tax/", {"rate"}),
        ("src", {"rate", "pirate"}),
        ("%", set()),
    ],
)
def test_a_file_fits_by_whole_names(file, titles, home, memory):
    memory.take(Claude(home, home).prompt("rate").edit("src/tax/rate.py"))
    memory.take(Claude(home, home).prompt("pirate").edit("src/pirate.py"))
    assert within(memory, file) == titles


def test_the_files_of_a_subagent_count_for_the_session_above_it(home, memory):
    chain = [Claude(home, home).prompt(title) for title in ("top", "middle", "bottom")]
    chain[-1].edit("rate.py")
    above = None
    for transcript in chain:
        memory.take(transcript)
        session = memory.session(transcript.id)
        if above:
            sessions.save(memory.store, replace(session, parent=above.id, relation="subagent"))
        above = session
    assert within(memory, "rate.py") == {"top"}
