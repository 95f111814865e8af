"""How long `GET /v1/profile` takes with many memories in one container, on each engine.

    python -m tests.benchmarks.profile [--memories 100000] [--engine sqlite|postgres]

Memories are stored by the service's own code, a thousand to a document. Requests go over HTTP, one
at a time, to a service process. Exits 1 if a p95 is over the limit.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import accumulate
from pathlib import Path

from recalletta import times
from recalletta_service.http import api_keys
from recalletta_service.memory import documents, facts
from recalletta_service.memory.model import Fact
from recalletta_service.storage import open_database
from recalletta_service.storage.documents import DocumentRow
from tests.support.postgres import Postgres
from tests.support.service import Service

LIMIT_MS = 200
_BATCH = 1000
_OPENINGS = ("I like", "I work with", "My team uses", "I often visit", "We decided on", "I own")


class Language:
    """30,000 made-up words with Zipf's frequencies: the commonest is in half of all facts."""

    def __init__(self):
        self.chance = random.Random(1)
        syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
        made = ("".join(self.chance.choices(syllables, k=3)) + "k" for _ in range(33_000))
        self.words = list(dict.fromkeys(made))[:30_000]
        self._sums = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def some(self, count):
        return " ".join(self.chance.choices(self.words, cum_weights=self._sums, k=count))

    def common(self, count, among):
        return " ".join(self.chance.sample(self.words[:among], count))

    def fact(self):
        text = f"{self.chance.choice(_OPENINGS)} {self.some(self.chance.randint(4, 12))}."
        return Fact(text, self.chance.choice(("static", "static", "dynamic")))


def load(url, language, count):
    with closing(open_database(url)) as database:
        key = api_keys.create(database, "ada")[1]
        for start in range(0, count, _BATCH):
            now, found = times.now(), [language.fact() for _ in range(min(_BATCH, count - start))]
            document = DocumentRow(f"doc_{start}", None, None, None, "done", False, now, now)
            with database.writing(api_keys.find_user(database, key)) as records:
                facts.store_facts(
                    documents.get_or_create_container(records, "default"), document, found
                )
    return key


def measure(http, language, requests):
    queries = {
        "no q": lambda: "",
        "a message of 12 words": lambda: language.some(12),
        "8 of the commonest words": lambda: f"what do I like {language.common(8, 12)}",
        "2,000 characters": lambda: language.some(300)[:2000],
        "2,000 characters, commonest": lambda: language.common(260, 260)[:2000],
    }
    for name, query in queries.items():
        taken = []
        for _ in range(requests):
            asked, start = {"q": query()}, time.perf_counter()
            profile = http.get("/v1/profile", params=asked).raise_for_status().json()
            taken.append(1000 * (time.perf_counter() - start))
            assert profile["staticMemories"]
            assert not asked["q"] or profile["searchResults"]
        yield name, statistics.median(taken), statistics.quantiles(taken, n=20)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=100, help="of each kind")
    parser.add_argument("--engine", choices=("sqlite", "postgres"), help="else both")
    asked, worst = parser.parse_args(), 0.0
    for engine in [asked.engine] if asked.engine else ["sqlite", "postgres"]:
        with ExitStack() as stack:
            folder, language = Path(stack.enter_context(tempfile.TemporaryDirectory())), Language()
            url = str(folder / "service.db")
            if engine == "postgres":
                url = stack.enter_context(Postgres(settings=())).create_database()
            start = time.perf_counter()
            key = load(url, language, asked.memories)
            seconds = time.perf_counter() - start
            http = stack.enter_context(Service(folder, database=url)).client(key)
            [stored] = http.get("/v1/containers").json()["containers"]
            print(f"{engine}: {stored['memories']:,} memories, loaded in {seconds:.0f} s")
            for name, median, p95 in measure(http, language, asked.requests):
                print(f"  {name:30} p50 {median:6.1f} ms   p95 {p95:6.1f} ms", flush=True)
                worst = max(worst, p95)
    return int(worst > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
