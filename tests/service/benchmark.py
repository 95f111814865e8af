"""Prints the service's speed on generated sessions: `python -m tests.service.benchmark [SESSIONS]`."""

import json
import random
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import accumulate
from pathlib import Path

import psutil

from recalletta.model import Tombstone, stable_id
from recalletta.protocol import MAX_WAIT_SECONDS
from recalletta.redact import make_scrub
from recalletta_service.http import api_keys
from recalletta_service.storage import open_database
from tests.service.account import Account, message, project, session
from tests.service.follower import Follower
from tests.support.service import Service

MESSAGES, WORDS, BATCH, WAITING = 40, 150, 500, 1000


def timed(label, action):
    start = time.perf_counter()
    action()
    print(f"{label}: {time.perf_counter() - start:.3f} s")


def idle_polls(service):
    """The service's CPU time while many users wait, and for one round of their polls."""

    def cpu():
        return sum(process.cpu_times()[:2])

    [process] = psutil.Process().children()
    with closing(open_database(str(service.database))) as database:
        secrets = [api_keys.create(database, f"idle-{number}")[1] for number in range(WAITING)]
    with ExitStack() as opened:
        polls, start = [], cpu()
        for secret in secrets:
            polls.append(poll := HTTPConnection(service.url.removeprefix("http://")))
            opened.callback(poll.close)
            body = json.dumps({"wait": MAX_WAIT_SECONDS})
            poll.request("POST", "/v1/feed", body, {"Authorization": f"Bearer {secret}"})
        time.sleep(10)
        settled = cpu()
        time.sleep(10)
        print(f"{WAITING:,} users waiting: {(cpu() - settled) * 10:.1f}% of a core")
        assert all(poll.getresponse().status == 200 for poll in polls)
        print(f"a whole round of their polls: {cpu() - start:.1f} s of CPU")


def main(sessions=1000):
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(30_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    changes = [project()]
    for name in map(str, range(sessions)):
        changes.append(session(name))
        for number in range(MESSAGES):
            text = " ".join(chance.choices(words, cum_weights=zipf, k=WORDS))
            changes.append(message(text, name, number, type="output" if number % 4 else "reply"))
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        user = Account(service, "alice")
        batches = [changes[start : start + BATCH] for start in range(0, len(changes), BATCH)]
        timed(f"upload {len(changes):,} changes", lambda: [user.send(*each) for each in batches])
        print(f"database: {service.database.stat().st_size / 1e6:.0f} MB")
        timed("download them", Follower(user).pull)
        timed("search, a rare word", lambda: user.hits(words[-1]))
        timed("search, the five commonest words", lambda: user.hits(" ".join(words[:5])))
        timed("tombstone", lambda: user.send(Tombstone(id=stable_id("0"))))
        timed("scrub", lambda: user.send(make_scrub(words[-1])))
        idle_polls(service)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
