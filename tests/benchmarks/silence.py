#!/usr/bin/env python3
"""Fit the weights of the evidence for a hint, and see how they do on a project that they have not seen.

    .venv/bin/python tests/benchmarks/silence.py DATA [--stores DIR]

A hint should quote the exchange that holds a fact, or one of a relevant session, and stay silent on
another project's question or a generic prompt. Each project is also dealt into stores of 5 and 36
sessions, and mixed with the corrections in `data/`. The model is a choice among the exchanges and
silence (a conditional logit), with the constant set so that 5% of foreign questions pass. It is
fitted once without each project, and then on all for `evidence.py`.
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

from recalletta.search import evidence, query_parser, ranker
from recalletta.search.boosts import WorkContext
from recalletta.search.recall import Recall
from recalletta.store import sessions
from recalletta.store.sessions import Scope

FOREIGN_SHARE = 0.05
WANTED = ("fact", "commit", "correction")  # all other kinds should get silence
IMPORTANCE = {"fact": 4.0, "foreign fact": 4.0, "foreign": 2.0, "correction": 1.5, "commit": 0.5}
SMALL_STORES = {5: 3, 36: 2}  # how many of each size
SHRINKAGE = 0.15


class Example(NamedTuple):
    project: str
    store: str  # its kind
    kind: str
    signs: numpy.ndarray  # a row for each exchange
    is_right: numpy.ndarray  # likewise; none is, where silence is wanted


def measure(
    folder: Path, project: str, store_kind: str, group: Group, asked: list[tuple[str, dict]]
) -> Iterator[Example]:
    """Yield the signs of each question in a group's store. Those with no right match are left out."""
    ids = {labelled.own_id(session["id"]) for session in group.sessions}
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
                found = Recall(store, searcher, query, scope).rank_exchanges(ranking, 1)
            is_right = [each.owner.session.session_id in relevant for each in found]
            texts = (" ".join(excerpt.text for excerpt in each.excerpts) for each in found)
            holding = [kind == "fact" and labelled.holds(t, question["answers"]) for t in texts]
            if any(is_right) or kind not in WANTED:
                signs = numpy.array(evidence.measure_signs(searcher, query, found))
                right = numpy.array(holding if any(holding) else is_right)
                yield Example(project, store_kind, kind, signs, right)


def gather(groups: list[Group], stores: Path) -> Iterator[Example]:
    """Yield the examples of each project: whole, in small stores, and among short sessions."""
    for group in groups:
        own = [("fact", q) for q in group.facts]
        own += [(q["category"], q) for q in group.questions if q["category"] != "follow-up"]
        foreign = [
            ("foreign fact", q) for other in groups if other is not group for q in other.facts
        ]
        foreign += [("foreign", q) for q in group.foreign]
        folder = stores / f"{group.set}-{group.name}"
        yield from measure(folder, group.name, "whole project", group, own + foreign)
        for size, count in SMALL_STORES.items():
            for part in quality.split(group, size)[:count] if size < len(group.sessions) else ():
                asked = [pair for pair in own if pair[0] != "generic" or pair[1] in part.questions]
                asked += [("foreign", q) for q in part.foreign]
                folder = stores / f"{part.set}-{part.name}"
                yield from measure(folder, group.name, "small stores", part, asked)
        for number, path in enumerate(sorted(labelled.CORRECTIONS.parent.glob("*.jsonl"))):
            mixed = labelled.among(group, path)
            asked = [("correction", q) for q in mixed.facts] + foreign[number::2]
            folder = stores / f"{group.name}-{mixed.name}"
            yield from measure(folder, group.name, "with corrections", mixed, asked)


def weigh(example: Example, weights: numpy.ndarray) -> float:
    return max(example.signs @ weights) if len(example.signs) else -numpy.inf


def balance(examples: list[Example]) -> list[float]:
    """Return each example's importance, such that hints and silence weigh the same in each store.

    Otherwise the fit learns which of these stores has more right answers.
    """
    sides = [(e.project, e.store, e.kind in WANTED) for e in examples]
    own = [IMPORTANCE.get(example.kind, 1.0) for example in examples]
    totals = defaultdict(float)
    for side, importance in zip(sides, own, strict=True):
        totals[side] += importance
    return [
        importance * (totals[(*side[:2], not side[2])] / totals[side]) ** 0.5
        for side, importance in zip(sides, own, strict=True)
    ]


def fit(examples: list[Example]) -> numpy.ndarray:
    """Return the weights under which the right exchanges, or else silence, are likeliest."""
    weights = numpy.zeros(len(evidence.WEIGHTS))
    shrink = SHRINKAGE * numpy.diag([1] * (len(weights) - 1) + [0])
    matched = [example for example in examples if len(example.signs)]
    for _ in range(40):
        slope, curvature = shrink @ weights, shrink.copy()
        for example, importance in zip(matched, balance(matched), strict=True):
            odds = numpy.exp(example.signs @ weights)
            chances, right = odds / (1 + odds.sum()), odds * example.is_right
            expected = chances @ example.signs
            slope += importance * (expected - right @ example.signs / (right.sum() or 1))
            spread = (example.signs.T * chances) @ example.signs - numpy.outer(expected, expected)
            curvature += importance * spread
        step = numpy.linalg.solve(curvature, slope)
        weights -= step / max(1, abs(step).max())  # a full step overshoots while far away
    is_foreign = (e for e in examples if e.kind.startswith("foreign") and e.store != "small stores")
    foreign = [weigh(example, weights) for example in is_foreign]
    weights[-1] -= numpy.quantile(foreign, 1 - FOREIGN_SHARE, method="higher")
    return weights


def show(title: str, examples: list[Example], weights: numpy.ndarray) -> None:
    passed = defaultdict(list)
    for example in examples:
        passed[example.store, example.kind].append(weigh(example, weights) >= 0)
    print(title)
    for (where, kind), results in sorted(passed.items()):
        print(f"  {where}, {kind}: a hint for {numpy.mean(results):.1%} of {len(results)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=lambda text: Path(text).resolve(), metavar="DATA")
    parser.add_argument("--stores", type=lambda text: Path(text).resolve(), metavar="DIR")
    options = parser.parse_args()
    groups = [group for group in labelled.read(options.data) if group.facts]
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, TZ="UTC")
        examples = list(gather(groups, options.stores or Path(home)))
    for group in groups:
        weights = fit([example for example in examples if example.project != group.name])
        unseen = [example for example in examples if example.project == group.name]
        show(f"{group.name}, with weights fitted without it", unseen, weights)
    show("All, with the product's weights", examples, numpy.array(evidence.WEIGHTS))
    weights = fit(examples)
    show(f"All, with {evidence.Signs(*weights.round(2).tolist())}", examples, weights)


if __name__ == "__main__":
    main()
