"""Labelled sessions and questions, written as Claude Code transcripts and imported.

A data folder holds two files of JSON lines for each set:

- `SET.sessions.jsonl.gz`: `id`, `group`, `date`, optional `end`, and `turns` of `role` (`user`,
  `assistant`, `tool` or a speaker's name) and `text`.
- `SET.questions.jsonl`: `group`, `question`, `relevant` (session ids), `category` (`commit`,
  `follow-up`, `generic` or any other) and optional `before`.
- Optionally `SET.facts.jsonl`: `group`, `question`, `relevant` and `answers`, the strings of which
  a text must have one to hold the fact. With `superseded`, it must not have those alone.
"""

import gzip
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recalletta import config, times
from recalletta.capture import importer, refresh_derived
from recalletta.search.index import Index
from recalletta.store.database import Store

Json = dict[str, Any]
CORRECTIONS = Path(__file__).with_name("data") / "corrections.jsonl"
_FILE_TOOLS = ("Read", "Edit", "Write")


@dataclass
class Group:
    """One project or one conversation. `foreign` are the questions of the next group."""

    set: str
    name: str
    sessions: list[Json] = field(default_factory=list)
    questions: list[Json] = field(default_factory=list)
    foreign: list[Json] = field(default_factory=list)
    facts: list[Json] = field(default_factory=list)


def read(folder: Path) -> list[Group]:
    found = []
    for path in sorted(folder.glob("*.sessions.jsonl.gz")):
        name, groups = path.name.partition(".")[0], dict[str, Group]()
        for session in _records(gzip.decompress(path.read_bytes())):
            key = session["group"]
            groups.setdefault(key, Group(name, key)).sessions.append(session)
        for question in _records((folder / f"{name}.questions.jsonl").read_bytes()):
            groups[question["group"]].questions.append(question)
        if (facts := folder / f"{name}.facts.jsonl").exists():
            for fact in _records(facts.read_bytes()):
                groups[fact["group"]].facts.append(fact)
        ordered = list(groups.values())
        for group, following in zip(ordered, ordered[1:] + ordered[:1], strict=True):
            if following is not group:
                group.foreign = [q for q in following.questions if q["category"] != "generic"]
        found += ordered
    return found


def among(group: Group, corrections: Path) -> Group:
    """A group whose facts are these corrections, with their sessions among those of `group`.

    Each line has `sessions` (lists of turns, in order), the `report` that needs the `final`
    decision, and the `superseded` one. Those in `data/` are model-written.
    """
    mixed = Group(group.set, corrections.stem, list(group.sessions))
    for number, case in enumerate(_records(corrections.read_bytes())):
        labels = [f"{case['id']}-{n}" for n in range(len(case["sessions"]))]
        for month, (label, turns) in enumerate(zip(labels, case["sessions"], strict=True), 2):
            hour = f"2026-{month:02}-{1 + number % 27:02}T{10 + number % 10}"
            span = {"date": f"{hour}:00:00", "end": f"{hour}:40:00"}
            mixed.sessions.append({"id": label, "group": group.name, "turns": turns} | span)
        asked = {"question": case["report"], "relevant": labels, "answers": case["final"]}
        mixed.facts.append(asked | {"superseded": case["superseded"]})
    return mixed


def holds(text: str, answers: list[str]) -> bool:
    """Whether a text has one of the answers, ignoring case, spacing, backticks and asterisks."""

    def plain(text: str) -> str:
        return " ".join(text.lower().replace("`", "").replace("*", "").split())

    return any(plain(answer) in plain(text) for answer in answers)


def own_id(label: str) -> str:
    """The agent's id for the session with this label."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, label))


@contextmanager
def imported(folder: Path, groups: list[Group], more: list[Path]) -> Iterator[tuple[Store, Index]]:
    """A store in `folder` with each group as a project, and the transcripts below `more`."""
    os.environ["RECALLETTA_DATA_DIR"] = str(folder / "data")
    for group in groups:
        for session in group.sessions:
            path = folder / "transcripts" / f"{own_id(session['id'])}.jsonl"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                records = transcript(session, f"/projects/{session['group']}")
                path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    with Store() as store:
        index, settings = Index(), config.load()
        jobs = importer.list_jobs(store, [folder / "transcripts", *more])
        importer.run_jobs(store, jobs, importer.ImportSummary(), lambda _: None)
        refresh_derived.refresh(store, settings, index, wait=60)
        yield store, index


def _records(data: bytes) -> list[Json]:
    return [json.loads(line) for line in data.splitlines() if line.strip()]


def transcript(session: Json, cwd: str) -> Iterator[Json]:
    """Turns are spread evenly over the session. Of two named speakers, the first is the user."""
    turns = session["turns"]
    start = times.from_iso(session["date"]) or 0
    length = (times.from_iso(session.get("end")) or start) - start
    for number, turn in enumerate(turns):
        role, text, key = turn["role"], turn["text"], own_id(f"{session['id']} {number}")
        if role == "tool":
            role, part = "assistant", _call(key, text)
        elif role in ("user", "assistant"):
            part = {"type": "text", "text": text}
        else:
            part = {"type": "text", "text": f"{role}: {text}"}
            role = "user" if role == turns[0]["role"] else "assistant"
        yield {
            "type": role,
            "uuid": key,
            "sessionId": own_id(session["id"]),
            "cwd": cwd,
            "timestamp": times.to_iso(start + length * number // max(1, len(turns) - 1)),
            "message": {"role": role, "content": [part]},
        }


def _call(key: str, line: str) -> Json:
    tool, _, subject = line.partition(" ")
    arguments = {"file_path": subject} if tool in _FILE_TOOLS else {"command": subject}
    return {"type": "tool_use", "id": key, "name": tool, "input": arguments}
