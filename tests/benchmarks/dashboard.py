#!/usr/bin/env python3
"""Time the dashboard in Chromium: search as you type, and the reader on a long session.

    .venv/bin/python tests/benchmarks/dashboard.py [--history DIR]

Each time runs from the key or the click to the frame that shows the result. The server runs in
this process, so its CPU time includes a little of the driver's.
"""

import random
import statistics
import sys
import time
from pathlib import Path

import bench
from bench import report

from recalletta.store import messages, sessions
from recalletta.store.database import Store

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.support.memory import Memory
from tests.support.transcripts import Claude
from tests.web.browser import Tab, chromium, served

_QUERIES = 4
_RUNS = 7
_TIMED = """async ([act, argument, selector]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const answered = () => performance.getEntriesByType("resource").length;
    performance.clearResourceTimings();
    const began = performance.now();
    if (act === "open") location.hash = argument;
    else if (act === "click") document.querySelector(argument).click();
    else Object.assign(query, {value: argument}).dispatchEvent(new Event("input"));
    const isBusy = () => document.querySelector("main[aria-busy=true], .searching [aria-busy=true]");
    do await frame(); while (!answered() || isBusy() || !document.querySelector(selector));
    await frame();
    return performance.now() - began;
}"""


def spread(name: str, runs: list[tuple[float, float]]) -> None:
    took, cpu = zip(*runs, strict=True)
    waited = f"{statistics.median(took):.0f} ms, slowest {max(took):.0f} of {len(took)}"
    report(name, f"{waited}; server CPU {statistics.median(cpu):.0f} ms")


def long_session(memory: Memory, count: int) -> str:
    """Turns of the history's own texts, with a rare word near the end and one huge message."""
    store, chance = memory.store, random.Random(1)
    some = sessions.list_newest(store, sessions.Scope(), 50)
    said = [message for session in some for message in messages.iter_in_order(store, session.id)]
    prompts, outputs, replies = (
        [m.text for m in said if m.type == kind] for kind in ("prompt", "output", "reply")
    )
    work, turns = Claude(Path.home(), Path.home()), count // 4
    for turn in range(turns):
        reply = chance.choice(replies) + " quokka" * (turn == turns * 9 // 10)
        if turn == turns // 2:
            reply = "One more line of a very long reply.\n" * 30_000 + "wombat"
        work.prompt(chance.choice(prompts)).shell("make", chance.choice(outputs)).reply(reply)
    texts = memory.take(work)
    report("Long session", f"{len(texts):,} messages, the longest {max(map(len, texts)):,}")
    memory.hits("quokka")
    return memory.session(work.id).id


def main() -> None:
    parser = bench.parser(__doc__, sessions=1000)
    parser.add_argument("--messages", type=int, default=5000, metavar="N")
    options = parser.parse_args()
    with bench.scratch(options), chromium() as browser:
        bench.measure("recalletta", "import")
        with Store() as store:
            titles = [s.title for s in sessions.list_newest(store, sessions.Scope(), _QUERIES)]
        session = long_session(Memory(), options.messages)
        with served() as dashboard:
            tab = Tab(browser, dashboard)

            def timed(*arguments: str) -> tuple[float, float]:
                before = time.process_time()
                took = tab.page.evaluate(_TIMED, [*arguments])
                return took, (time.process_time() - before) * 1000

            def repeated(name: str, start: str, *arguments: str) -> None:
                spread(name, [(tab.open(start), timed(*arguments))[1] for _ in range(_RUNS)])

            tab.open("search")
            typed = [title[:end] for title in titles for end in range(2, min(len(title), 26))]
            spread("Key to results", [timed("type", text, ".searching") for text in typed])
            repeated("Overview", "forget", "open", "#/overview", ".chart, .empty")
            repeated("Reader, at the top", "forget", "open", f"#/session/{session}", ".said")
            repeated("Reader, at a match", "search?q=quokka", "click", "a.hit", ".found mark")
            repeated(
                "Reader, in a huge message", "search?q=wombat", "click", "a.hit", ".found mark"
            )
            assert tab.errors == [], tab.errors


if __name__ == "__main__":
    main()
