#!/usr/bin/env python3
"""Fit the weights of the hint threshold, and see how they do on a project that they have not seen.

    .venv/bin/python tests/benchmarks/silence.py DATA [--stores DIR]

A hint should come where the best excerpts hold the fact or name a relevant session, and not for
another project's questions or a generic prompt. Each project is also dealt into stores of 5 and 36
sessions. The weights are a logistic regression, with the constant set so that 5% of foreign
questions pass. They are fitted once without each project, and then on all for `hint_threshold.py`.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import labelled
import numpy
import quality
from labelled import Group

from recalletta.search import hint_threshold, query_parser, ranker
from recalletta.search.boosts import WorkContext
from recalletta.search.recall import Recall
from recalletta.store import sessions
from recalletta.store.sessions import Scope

FOREIGN_SHARE = 0.05
WANTED = ("fact", "commit")  # all other kinds should get silence
IMPORTANCE = {"fact": 3.0, "foreign fact": 3.0, "commit": 0.7}
SMALL_STORES = {5: 3, 36: 2}  # how many of each size


class Example(NamedTuple):
    project: str
    kind: str
    is_small: bool
    signs: list[hint_threshold.Signs]  # of each exchange that was judged


def measure(folder: Path, project: str, group: Group, foreign_facts: list) -> Iterator[Example]:
    """Yield the signs of each question in a group's store. Those with no right match are left out."""
    ids = {labelled.own_id(session["id"]) for session in group.sessions}
    asked = [("fact", q) for q in group.facts] + [("foreign fact", q) for q in foreign_facts]
    asked += [(q["category"], q) for q in group.questions if q["category"] != "follow-up"]
    asked += [("foreign", q) for q in group.foreign]
    with labelled.imported(folder, [group], []) as (store, index):
        searcher = index.searcher()
        scope = Scope(
            next(s.project for i in ids for s in sessions.select(store, "session_id = ?", i))
        )
        for kind, question in asked:
            relevant = {labelled.own_id(label) for label in question.get("relevant", ())} & ids
            if kind in WANTED and not relevant:
                continue
            query = query_parser.parse_query(question["question"][:2000])
            found = []
            if query.subjects:
                ranking = ranker.rank_sessions(store, searcher, query, scope, 6, WorkContext(None))
                found = Recall(store, searcher, query, scope).rank_exchanges(ranking, 1)[:8]
            is_right = any(each.owner.session.session_id in relevant for each in found[:3])
            if is_right or kind not in WANTED:
                signs = hint_threshold.measure_signs(searcher, query, found) if found else []
                yield Example(project, kind, group.name != project, signs)


def weigh(example: Example, weights: numpy.ndarray) -> float:
    return max(numpy.array(example.signs) @ weights) if example.signs else -numpy.inf


def fit(examples: list[Example]) -> numpy.ndarray:
    """Fit to each example's strongest exchange, which is chosen anew as the weights change."""
    matched = [example for example in examples if example.signs]
    wanted = numpy.array([example.kind in WANTED for example in matched])
    importance = numpy.array([IMPORTANCE.get(example.kind, 1.0) for example in matched])
    weights = numpy.zeros(len(hint_threshold.WEIGHTS))
    shrink = 0.3 * numpy.diag([1] * (len(weights) - 1) + [0])
    for _ in range(15):
        rows = numpy.array([max(e.signs, key=lambda signs: weights @ signs) for e in matched])
        chance = 1 / (1 + numpy.exp(-rows @ weights))
        curvature = (rows.T * (importance * chance * (1 - chance))) @ rows + shrink
        slope = rows.T @ (importance * (chance - wanted)) + shrink @ weights
        weights -= numpy.linalg.solve(curvature, slope)
    foreign = [weigh(e, weights) for e in examples if e.kind == "foreign" and not e.is_small]
    weights[-1] -= numpy.quantile(foreign, 1 - FOREIGN_SHARE, method="higher")
    return weights


def show(title: str, examples: list[Example], weights: numpy.ndarray) -> None:
    passed = defaultdict(list)
    for example in examples:
        passed[example.is_small, example.kind].append(weigh(example, weights) >= 0)
    print(title)
    for (is_small, kind), results in sorted(passed.items()):
        where = "small stores" if is_small else "whole project"
        print(f"  {where}, {kind}: a hint for {numpy.mean(results):.1%} of {len(results)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=lambda text: Path(text).resolve(), metavar="DATA")
    parser.add_argument("--stores", type=lambda text: Path(text).resolve(), metavar="DIR")
    options = parser.parse_args()
    groups = [group for group in labelled.read(options.data) if group.facts]
    examples = []
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, TZ="UTC")
        for group in groups:
            others = [fact for other in groups if other is not group for fact in other.facts]
            parts = [
                part
                for size, count in SMALL_STORES.items()
                if size < len(group.sessions)
                for part in quality.split(group, size)[:count]
            ]
            for part in (group, *parts):
                folder = (options.stores or Path(home)) / f"{part.set}-{part.name}"
                examples += measure(folder, group.name, part, others if part is group else [])
        corrections = labelled.among(groups[-1], labelled.CORRECTIONS)
        folder = (options.stores or Path(home)) / corrections.name
        examples += measure(folder, corrections.name, corrections, [])
    for group in (*groups, corrections):
        weights = fit([example for example in examples if example.project != group.name])
        unseen = [example for example in examples if example.project == group.name]
        show(f"{group.name}, with weights fitted without it", unseen, weights)
    show("All, with the product's weights", examples, numpy.array(hint_threshold.WEIGHTS))
    weights = fit(examples)
    show(f"All, with {hint_threshold.Signs(*weights.round(2).tolist())}", examples, weights)


if __name__ == "__main__":
    main()
