"""A team's load on two service processes and one PostgreSQL: `python -m tests.benchmarks.team`.

Each client is a process with a store of its own, and the real uploader and puller. A service process
is killed a third of the way in, and PostgreSQL crashes at two thirds. Then every message on every
client and on the service is compared with what was generated. A turn is a prompt, a tool call, its
output and a reply, with 400 words in all. Clients run at a lower priority, as they share the cores.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

from recalletta_service.http import api_keys
from recalletta_service.storage import open_database, session_search
from recalletta_service.storage.model import SessionFilter
from tests.benchmarks.bench import MIB, report
from tests.benchmarks.team_clients import WORDS, Team, conversation, differences, project_of, words
from tests.benchmarks.team_cluster import Cluster
from tests.service.account import Account
from tests.service.follower import share


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--users", type=int, default=25, help="each has two machines")
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=5, help="in each session")
    parser.add_argument("--samples", type=int, default=200, help="of each kind of timed request")
    parser.add_argument("--idle", type=float, default=20, help="seconds to watch idle clients")
    options = parser.parse_args()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="recalletta-team-")))
        environment = {
            "HOME": str(folder),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        running.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        team = Team(folder, options.users, options.sessions, options.turns)
        clients = multiprocessing.get_context("fork").Pool(team.machines, os.nice, (10,))
        running.enter_context(clients)
        run = Run(team, clients, Cluster(folder, running), running)
        run.load()
        is_right = run.compare()
        run.time_searches(options.samples)
        run.time_idling(options.idle)
        run.time_turns(options.samples)
    sys.exit(0 if is_right else "The copies differ.")


class Run:
    def __init__(self, team, clients, cluster, running):
        self.team, self.clients, self.cluster = team, clients, cluster
        self.database = running.enter_context(closing(open_database(cluster.database)))
        self.users = [Account(cluster.services[0], f"user{n}") for n in range(team.users)]
        self.chance = random.Random(1)
        for reader, owner in team.shares.items():
            self.users[owner].send(project := project_of(owner, "shared"))
            share(self.users[owner], self.users[reader], project=project.id)
        made = [api_keys.create(self.database, f"user{n // 2}")[1] for n in range(team.machines)]
        clients.starmap(team.log_in, [(n, cluster.url, key) for n, key in enumerate(made)])

    def load(self):
        team, cluster = self.team, self.cluster
        began, cpu = time.perf_counter(), cluster.cpu_seconds()
        working = self._on_each(team.work)
        self._await_sessions(team.sessions // 3, working)
        cluster.kill_service()
        cluster.add_service()
        self._await_sessions(team.sessions * 2 // 3, working)
        cluster.crash_postgres()
        (team.folder / "crashed").touch()
        time.sleep(1)
        cluster.postgres.start()
        seen = sum(working.get(), Counter()) + sum(self._on_each(team.catch_up).get(), Counter())
        seconds, sent, received = time.perf_counter() - began, seen["sent"], seen["received"]
        errors = ", ".join(f"{n} × {name}" for name, n in seen.items() if name.startswith("error"))
        report("Load", f"{team.machines} clients, {team.sessions:,} sessions, {seconds:.0f} s")
        report("Uploaded", f"{sent:,} changes, {sent / seconds:,.0f} a second")
        report("Pulled meanwhile", f"{received:,} changes, {received / seconds:,.0f} a second")
        report("Clients met", f"{errors or 'no errors'}; {seen['restored']} restores")
        self._report_cpu("CPU per change, with pulls", cpu, sent)
        report("Largest service process", f"{cluster.largest_service() / MIB:.0f} MiB")

    def compare(self):
        comparing, on_service, text = self._on_each(self.team.compare), Counter(), 0
        for number, user in enumerate(self.users):
            written = self.team.written_by(number)
            text += sum(len(message.text) for _, said in written for message in said)
            with self.database.reading(api_keys.find_user(self.database, user.key)) as records:
                stored = session_search.list_newest(
                    records.db, records.user.id, SessionFilter(), 2**31
                )
                found = [
                    (session, records.iter_session_messages(session.id, 0, 2**31))
                    for session in stored
                ]
            on_service.update(differences(written, found))
        on_clients = sum(comparing.get(), Counter())
        for name, found in (("On the service", on_service), ("On the clients", on_clients)):
            counts = found["compared"], found["lost"], found["extra"]
            report(name, "{:,} messages, {} lost, {} doubled or stray".format(*counts))
        size = self._value("SELECT pg_database_size(current_database())")
        report("Database", f"{size / MIB:,.0f} MiB, for {text / MIB:,.0f} MiB of text")
        return not any(
            each[fault] for each in (on_service, on_clients) for fault in ("lost", "extra")
        )

    def time_searches(self, samples):
        """One at a time, on an otherwise idle service."""
        cpu, kinds = self.cluster.cpu_seconds(), {"rare word": [], "3 words": [], "commonest 5": []}
        for _ in range(samples):
            number = self.chance.randrange(self.team.sessions)
            user = self.users[number % self.team.machines // 2]
            queries = f"session{number}", words(self.chance, 3), " ".join(WORDS[:5])
            for times, query in zip(kinds.values(), queries, strict=True):
                began = time.perf_counter()
                found = user.found(query)
                times.append(time.perf_counter() - began)
                assert found == [query] or not query.startswith("session"), f"{query} is not found"
        for kind, times in kinds.items():
            report(f"Search, {kind}", _percentiles(times))
        self._report_cpu("CPU per search", cpu, samples * len(kinds))

    def time_idling(self, seconds):
        cpu = self.cluster.cpu_seconds()
        self._on_each(self.team.wait, seconds).get()
        self._report_cpu("CPU per idle client-minute", cpu, self.team.machines * seconds / 60)

    def time_turns(self, samples):
        """Everyday uploads are small, and so cost more for each change than a backlog does."""
        cpu, times = self.cluster.cpu_seconds(), []
        for number in range(self.team.sessions, self.team.sessions + samples):
            session, said = conversation(user := number % self.team.users, number, 1)
            began = time.perf_counter()
            self.users[user].send(session, *said)
            times.append(time.perf_counter() - began)
        report("Upload of one turn", _percentiles(times))
        self._report_cpu("CPU per turn", cpu, samples)

    def _on_each(self, action, *arguments):
        calls = [(machine, *arguments) for machine in range(self.team.machines)]
        return self.clients.starmap_async(action, calls, chunksize=1)

    def _await_sessions(self, count, working):
        while self._value("SELECT count(*) FROM sessions") < count and not working.ready():
            time.sleep(0.2)

    def _value(self, statement):
        with self.database.snapshot() as db:
            return db.execute(statement).fetchone()[0]

    def _report_cpu(self, name, before, count):
        spent = {part: total - before[part] for part, total in self.cluster.cpu_seconds().items()}
        report(name, ", ".join(f"{part} {1000 * s / count:.2f} ms" for part, s in spent.items()))


def _percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    return f"p50 {1000 * cuts[9]:.0f} ms, p95 {1000 * cuts[18]:.0f} ms"


if __name__ == "__main__":
    main()
