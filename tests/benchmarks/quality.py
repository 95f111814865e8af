#!/usr/bin/env python3
"""Does the right session come back, and does the prompt hint stay silent otherwise?

    .venv/bin/python tests/benchmarks/quality.py DATA [--stores DIR] [--embeddings FOLDER]

Sessions go through the product's import, and questions through its search and its hint.
Each group is a project in a store of its own. A follow-up sees only the sessions that ended before
it was asked, and that time is "now"; for other questions, age does not count.

R@k is the share of questions with a relevant session in the top k, All@5 the share with all of them
in the top 5, and MRR the mean of 1/rank of the first. "Kept" is the share of top-5 hits that get a
hint. Generic prompts and other projects' questions should get none. `labelled.py` has the format.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

import labelled
from bench import report
from labelled import Group, Json

from recalletta import times
from recalletta.config import Config
from recalletta.context import hint
from recalletta.search import engine
from recalletta.search.boosts import WorkContext
from recalletta.search.index import Index
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

DEPTH = 10
OWN_ROWS = ("commit", "follow-up")  # categories that are reported apart from their set
TARGETS = {
    "locomo R@5": "95",
    "commit R@5": "82",
    "follow-up R@5": "80",
    "coding generic injected": "at most 2",
    "coding foreign injected": "at most 6",
}


@dataclass
class Results:
    """For each row and measure, a number from 0 to 1 for each question."""

    values: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, row: str, **measures: float) -> None:
        for name, value in measures.items():
            self.values[row, name].append(value)

    def print(self) -> None:
        for row, name in sorted(self.values, key=lambda key: key[0]):
            values, label = self.values[row, name], f"{row} {name}"
            figure = f"{mean(values):.3f}" if name == "MRR" else f"{100 * mean(values):.1f}%"
            report(label, f"{figure} of {len(values)}", TARGETS.get(label, ""))


def ask(store: Store, index: Index, group: Group, results: Results, config: Config) -> None:
    ids = [labelled.own_id(session["id"]) for session in group.sessions]
    project = next(s.project for own in ids for s in sessions.select(store, "session_id = ?", own))

    def hinted(question: Json, before: int | None = None) -> list[str]:
        scope = Scope(project, ended_before=before)
        hits = hint.find_matches(store, index, question["question"], scope, WorkContext(before))
        return [hit.session.session_id for hit in hits]

    for question in group.foreign:
        results.add(f"{group.set} foreign", injected=bool(hinted(question)))
    for question in group.questions:
        if (category := question["category"]) == "generic":
            results.add(f"{group.set} generic", injected=bool(hinted(question)))
            continue
        relevant = {labelled.own_id(label) for label in question["relevant"]}.intersection(ids)
        before = times.from_iso(question.get("before"))
        scope = Scope(project, ended_before=before)
        hits = engine.search(
            store, index, question["question"], scope, DEPTH, WorkContext(before), config
        )
        found = [hit.session.session_id for hit in hits]
        rank = next((n for n, own in enumerate(found, 1) if own in relevant), float("inf"))
        row = category if category in OWN_ROWS else group.set
        results.add(row, **{f"R@{k}": rank <= k for k in (1, 5, 10)})
        results.add(row, **{"All@5": relevant.issubset(found[:5]), "MRR": 1 / rank})
        if rank <= 5:
            named = hinted(question, before)
            for name in {row, group.set}:
                results.add(name, kept=bool(named))
                if named:
                    results.add(name, **{"hint right": not relevant.isdisjoint(named)})


def split(group: Group, size: int) -> list[Group]:
    """The group dealt into parts of `size` sessions, each with the questions that it can answer."""
    chance = random.Random(group.name)
    dealt = chance.sample(group.sessions, len(group.sessions))
    count = max(1, len(dealt) // size)
    generic = [q for q in group.questions if q["category"] == "generic"]
    parts = []
    for number in range(count):
        chosen = dealt[number * size : (number + 1) * size]
        labels = {session["id"] for session in chosen}
        own = [q for q in group.questions if labels.intersection(q["relevant"])]
        part = replace(group, name=f"{group.name}-{number}-of-{size}", sessions=chosen)
        part.questions, part.foreign = own + generic[number::count], group.foreign[number::count]
        parts.append(part)
    return parts


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def path(text: str) -> Path:
        return Path(text).resolve()

    parser.add_argument("data", type=path, metavar="DATA")
    parser.add_argument(
        "--stores", type=path, metavar="DIR", help="keep this data's stores here for the next run"
    )
    parser.add_argument(
        "--embeddings", type=path, metavar="FOLDER", help="search by meaning too, with this model"
    )
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument(
        "--split", type=int, metavar="N", help="deal each group into stores of N sessions"
    )
    shape.add_argument(
        "--together",
        type=path,
        nargs="*",
        metavar="DIR",
        help="put all groups in one store, with the transcripts in these folders",
    )
    return parser.parse_args()


def main() -> None:
    chosen, results = options(), Results()
    if not (groups := labelled.read(chosen.data)):
        sys.exit(f"{chosen.data} holds no SET.sessions.jsonl.gz.")
    if chosen.split:
        groups = [part for group in groups for part in split(group, chosen.split)]
    stores = {f"{group.set}-{group.name}": [group] for group in groups}
    if chosen.together is not None:
        stores = {"-".join(["together", *(path.name for path in chosen.together)]): groups}
    config = Config(embeddings_model=str(chosen.embeddings or ""))
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, TZ="UTC", GIT_CONFIG_NOSYSTEM="1")
        time.tzset()
        for name, members in stores.items():
            folder = (chosen.stores or Path(home)) / name
            with labelled.imported(folder, members, chosen.together or []) as (store, index):
                if chosen.embeddings:
                    from recalletta.search.embeddings import backfill, model_files

                    backfill.embed_pending(
                        store, model_files.configured_model(config), "new", lambda done, total: None
                    )
                for group in members:
                    ask(store, index, group, results, config)
    results.print()


if __name__ == "__main__":
    main()
