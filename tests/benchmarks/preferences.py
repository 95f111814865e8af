"""Count how many labelled preferences `recalletta import` proposes, among how many candidates.

DATA holds the files that `labelled.py` describes, and `SET.preferences.jsonl`: `session`, `quote`,
`rule`, and `also`, the other sessions that say it.

A candidate proposes a preference if both of these hold, and it counts for one preference only:

- Its text has two words of the labelled quote or rule. So "Commit this" does not count for
  "commit this, push and open a draft PR".
- It has a quote from the labelled session that overlaps the labelled quote by half the words of
  the shorter, or a quote from a session in `also` that has two of those words.

Words are compared by their stems, without stop words.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import labelled

from recalletta.model import stable_id
from recalletta.search import tokenizer
from recalletta.search.stopwords import STOP_WORDS

_STOP_STEMS = set(tokenizer.STEMS.analyze(" ".join(STOP_WORDS)))


def words(text):
    return set(tokenizer.STEMS.analyze(text)) - _STOP_STEMS


def stored_id(label):
    return stable_id("claude", labelled.own_id(label))


def proposes(candidate, label):
    quoted = words(label["quote"])
    meant = quoted | words(label["rule"])
    others = set(map(stored_id, label["also"]))

    def supports(evidence):
        said = words(evidence["quote"])
        if evidence["session"] == stored_id(label["session"]):
            return 2 * len(said & quoted) >= min(len(said), len(quoted)) > 0
        return evidence["session"] in others and len(said & meant) >= 2

    return len(words(candidate["text"]) & meant) >= 2 and any(map(supports, candidate["evidence"]))


def import_candidates(groups, home):
    """What `confirm` lists after the real command has imported these groups into an empty HOME."""
    for session in (session for group in groups for session in group.sessions):
        path = home / ".claude" / "projects" / "all" / f"{labelled.own_id(session['id'])}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        records = labelled.transcript(session, f"/projects/{session['group']}")
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    environment = {"HOME": str(home), "RECALLETTA_NO_DAEMON": "1", "PATH": "/usr/bin:/bin"}

    def run(*arguments):
        command = [sys.executable, "-m", "recalletta", *arguments]
        return subprocess.check_output(command, env=environment, cwd=home, text=True)

    print(run("import"), end="")
    return json.loads(run("confirm", "--json"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--show", action="store_true", help="list the candidates and the misses")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.preferences.jsonl"))
    if not files:
        parser.error(f"{arguments.data} has no SET.preferences.jsonl")
    labels = [json.loads(line) for file in files for line in file.read_text().splitlines() if line]
    sets = {file.name.partition(".")[0] for file in files}
    with tempfile.TemporaryDirectory() as home:
        groups = [group for group in labelled.read(arguments.data) if group.set in sets]
        candidates = import_candidates(groups, Path(home))
    missed = list(labels)
    for candidate in candidates:
        label = next((label for label in missed if proposes(candidate, label)), None)
        if label:
            missed.remove(label)
        if arguments.show:
            print(
                f"{'labelled' if label else 'other':8} {candidate['sessions']:3}  {candidate['text']}"
            )
    for label in missed if arguments.show else []:
        print(f"missed        {label['rule']}")
    found = len(labels) - len(missed)
    print(f"proposed {found} of {len(labels)} labelled preferences ({found / len(labels):.0%})")
    print(f"candidates {len(candidates)}")


if __name__ == "__main__":
    main()
