"""Prints the service's speed on generated sessions: `python -m tests.service.benchmark`."""

import random
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from recalletta.model import Tombstone, stable_id
from recalletta.redact import make_scrub
from tests.service.account import Account, message, session
from tests.support.service import Service

SESSIONS, MESSAGES, WORDS, BATCH = 1000, 40, 150, 500


def timed(label, action):
    start = time.perf_counter()
    action()
    print(f"{label}: {time.perf_counter() - start:.3f} s")


def main():
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(30_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    changes = []
    for name in map(str, range(SESSIONS)):
        changes.append(session(name))
        for number in range(MESSAGES):
            text = " ".join(chance.choices(words, cum_weights=zipf, k=WORDS))
            changes.append(message(text, name, number, type="output" if number % 4 else "reply"))
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        user = Account(service, "alice")
        batches = [changes[start : start + BATCH] for start in range(0, len(changes), BATCH)]
        timed(f"upload {len(changes):,} changes", lambda: [user.send(*each) for each in batches])
        print(f"database: {service.database.stat().st_size / 1e6:.0f} MB")
        timed("search, a rare word", lambda: user.hits(words[-1]))
        timed("search, the five commonest words", lambda: user.hits(" ".join(words[:5])))
        timed("tombstone", lambda: user.send(Tombstone(id=stable_id("0"))))
        timed("scrub", lambda: user.send(make_scrub(words[-1])))


if __name__ == "__main__":
    main()
