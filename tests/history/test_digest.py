import re

import pytest

from recalletta.history import digest
from tests.support.transcripts import Claude

ENDING = """Fixed the rounding by summing cents before the conversion.

```python
# we decided to use floats here
```

## Next steps
- Backfill the invoices of March
"""


def of(memory, transcript):
    memory.take(transcript)
    return digest.get_or_build(memory.store, memory.session(transcript.id).id)


@pytest.fixture
def session(home):
    session = Claude(home, home).prompt("The invoice totals are off by a cent")
    session.shell("pytest -q", "Exit code 1\n2 passed\nAssertionError: 10.01 != 10.0", failed=True)
    session.reply("Let me look. The root cause is that invoice lines are rounded one by one.")
    session.prompt("Use integer cents instead of floats. Should we use Decimal?")
    return session.edit("money.py").shell("pytest -q", "3 passed").reply(ENDING)


def test_a_digest_is_made_of_the_sessions_own_sentences(memory, session):
    made = of(memory, session)
    assert made.topics[0] in ("invoice", "cents")
    assert made.decisions == ["Use integer cents instead of floats."]
    assert (made.tools, made.files) == ({"Bash": 2, "Write": 1}, ["money.py"])
    assert made.failed == [
        "`pytest -q`: AssertionError: 10.01 != 10.0",
        "The root cause is that invoice lines are rounded one by one.",
    ]
    assert made.fixed == [
        "`pytest -q` passed after edits to money.py",
        "Fixed the rounding by summing cents before the conversion.",
    ]
    assert made.left == ["Backfill the invoices of March"]


def test_a_digest_follows_its_session(memory, session):
    assert of(memory, session).left
    assert of(memory, session.turn("backfill them", "All of it is done now.")).left == []


def test_show_prints_it_and_start_uses_it(machine, session):
    machine.run("import")
    shown = machine.json("show", "last")
    assert shown["digest"]["decisions"] == ["Use integer cents instead of floats."]
    assert shown["learnings"]["left"] == ["Backfill the invoices of March"]
    assert re.search("^Left +Backfill", machine.run("show", "last").stdout, re.MULTILINE)
    assert "Failed: The root cause is that invoice" in machine.run("start").stdout


@pytest.mark.parametrize("erase", [["last"], ["--text"]])
def test_erased_text_leaves_the_digest_too(erase, machine, session):
    machine.run("import")
    machine.run("show", "last")
    assert machine.sql("SELECT count(*) FROM digests") == [(1,)]
    machine.run("forget", *erase, "--yes", stdin="Backfill")
    assert machine.traces("backfill") == []
