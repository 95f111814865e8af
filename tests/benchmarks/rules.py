#!/usr/bin/env python3
"""What storing, checking and injecting rules costs as their number grows.

    .venv/bin/python tests/benchmarks/rules.py [--rules N ...]

The rules share common words, as real ones do, and some repeat or contradict others. Times are CPU
time in this process, without imports. A command starts with no rule analysed; the hooks are warm,
as in the daemon.
"""

import io
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import bench
from msgspec.structs import replace

from recalletta import cli, config
from recalletta.actions.rules import add_candidate, add_rule
from recalletta.context import rules as context
from recalletta.context.delivery_log import DeliveryLog
from recalletta.model import new_id
from recalletta.rules.nlp.normalize import normalize_rule
from recalletta.rules.nlp.risk import is_risky
from recalletta.store import projects, rules
from recalletta.store.database import Store

VERBS = "run check test update format document review log validate cache rename sort mock pin"
NOUNS = """test file branch migration config schema error query handler module fixture endpoint import
    comment release script client server index token worker queue report template cache route"""
SHAPES = (
    "Always {verb} the {a} {b}",
    "Never {verb} the {a} {b}",
    "Don't {verb} {a} {b}s",
    "Always {verb} the {a} before you edit the {b}",
    "Prefer a {a} {b} over a {c}",
    "Use {tool} to {verb} the {a} {b}",
    "Never {verb} a {a} in the {b} {c}",
)
COMMANDS = ("list", "compile", "confirm", "quality", "health", "maintenance cleanup --apply")
PROMPT = "The release script fails on the schema migration. From now on never mock the queue client"


def make_texts(seed: int) -> Iterator[str]:
    """Rules from a few dozen words."""
    chance = random.Random(seed)
    while True:
        a, b, c = chance.sample(NOUNS.split(), 3)
        verb, tool = chance.choice(VERBS.split()), chance.choice(("npm", "pnpm", "uv", "make"))
        yield chance.choice(SHAPES).format(verb=verb, a=a, b=b, c=c, tool=tool)


def fill(store: Store, project: str, count: int, seed: int) -> None:
    """Store rules: a fifth as candidates, and one in twenty twice, as two machines might."""
    settings = config.load()
    for number, text in zip(range(count), make_texts(seed), strict=False):
        if number % 5 == 0:
            add_candidate(store, settings, text, project, "review")
            continue
        rule = add_rule(store, settings, text, project).rule
        if number % 20 == 1:
            rules.save(store, replace(rule, id=new_id()))


def run_command(line: str) -> None:
    """Run a command in this process, with no rule analysed yet, and drop its output."""
    normalize_rule.cache_clear()
    is_risky.cache_clear()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        cli.load_command(line.split()[0])(line.split(), standalone_mode=False)


def answer_prompt(store: Store, project: str) -> None:
    """Do the prompt hook's work on rules."""
    audience = context.Audience(project, prompt=PROMPT, session="bench")
    in_force = context.list_in_force(store, project)
    context.waive_contradicted(store, audience, in_force, DeliveryLog("bench"))
    context.build_for_prompt(store, audience, in_force, (), None)


def time_call(call: Callable[[], object]) -> float:
    began = time.process_time()
    call()
    return time.process_time() - began


def measure(count: int, seed: int) -> dict[str, float]:
    """The seconds of each step, in a new store with so many rules."""
    os.environ["RECALLETTA_DATA_DIR"] = str(Path.home() / f"data-{count}")
    settings = config.load()
    with Store() as store:
        project = projects.register_folder(store, projects.inspect_folder(settings, os.getcwd())).id
        seconds = {"Storing all": time_call(partial(fill, store, project, count, seed))}
        normalize_rule.cache_clear()
        one_more = partial(add_rule, store, settings, "Never log the audit trail", project)
        seconds["Storing one more"] = time_call(one_more)
        start = partial(context.build_for_start, store, settings, context.Audience(project))
        prompt = partial(answer_prompt, store, project)
        for name, hook in (("Start hook's share", start), ("Prompt hook's share", prompt)):
            seconds[name] = min(time_call(hook) for _ in range(4))
    return seconds | {line: time_call(partial(run_command, line)) for line in COMMANDS}


def main() -> None:
    parser = bench.parser(__doc__, sessions=1)
    parser.add_argument("--rules", type=int, nargs="+", default=[500, 1000, 5000], metavar="N")
    options = parser.parse_args()
    with bench.scratch(options), chdir(Path.home()):
        measure(5, options.seed)  # loads the modules and compiles the patterns
        results = [measure(count, options.seed) for count in options.rules]
    print(f"{'Rules':<28}", *(f"{count:>12,}" for count in options.rules))
    for name in results[0]:
        print(f"{name:<28}", *(f"{each[name] * 1000:>9,.1f} ms" for each in results))


if __name__ == "__main__":
    main()
