"""The fault campaign: kill our processes at work, amid other faults, and compare what is left.

Transcripts of Claude Code, Codex, Gemini CLI and pi grow in pieces that may end inside a line, and a
fifth of their messages hold a secret. Meanwhile:

- the daemon, hooks, `import` and the service get SIGKILL: in a transaction, just after one, while
  they write the index, or at any moment;
- the disks of the data folder and the service fill up;
- a proxy loses a fifth of the exchanges and delays another fifth;
- the clock jumps by 90 seconds to 400 days, either way;
- the index is deleted or damaged between two writes, and the store is damaged and rebuilt.

After every 50 kills the programs catch up. Then the store, the index and the service must hold each
message once and in order, no secret may be in any file or request, and no program may have printed
a traceback. The seed fixes the random choices, but not how the processes interleave.

It needs Linux, `unshare` and `ip`, and takes about 5 minutes for 500 kills. On any finding it keeps
its files and exits with 1.
"""

import argparse
import math
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.faults import audit
from tests.faults.killing import MOMENTS, Killer
from tests.faults.rig import Disk, Rig, isolated_folder
from tests.faults.settling import settle
from tests.faults.weather import Weather
from tests.faults.workload import AGENTS, Workload

_VICTIMS = ("daemon", "hook", "importer", "service", "daemon", "hook", "importer", "daemon")
_ROUND_KILLS = 50
_ROUND_SECONDS = 600  # only keeps a failure from hanging


class Campaign:
    """It compares after every round, since the next may rebuild something and so hide a loss."""

    def __init__(self, rig, disks, seed):
        self._rig, self._chance = rig, random.Random(seed)
        self._workload = Workload(rig)
        self._weather = Weather(rig, disks, self._new_chance())
        self._killer = Killer(rig, self._workload, self._weather.uploading)

    def _new_chance(self):
        return random.Random(self._chance.random())

    def run(self, kills, rounds):
        """What the first bad comparison found, or nothing."""
        began, victims = time.monotonic(), [_VICTIMS[n % len(_VICTIMS)] for n in range(kills)]
        for number in range(1, rounds + 1):
            due = victims[: kills * number // rounds]
            if number % 3 == 2:
                self._workload.delete_some(self._chance)
                if found := self._weather.damage_store(self._take_turn):
                    return found
            self._storm({v: due.count(v) for v in _VICTIMS}, harms_index=number % 2 == 0)
            if found := self._compare():
                return found
            print(f"{len(due)} kills, {time.monotonic() - began:.0f} s: all agree", file=sys.stderr)
        return []

    def _take_turn(self):
        session = self._workload.grow(self._chance, "watched")
        stdin = self._workload.payload(self._chance, session, "turn-end")
        self._rig.spawn("recalletta-hook", session.transcript.agent, stdin=stdin).wait()

    def _storm(self, quotas, *, harms_index):
        is_over, deadline = threading.Event(), time.monotonic() + _ROUND_SECONDS

        def kill(victim, chance):
            while self._killer.count(victim) < quotas[victim] and not is_over.is_set():
                assert time.monotonic() < deadline, f"no {victim} could be found at work"
                getattr(self._killer, victim)(chance)

        def talk(chance):
            while not is_over.wait(chance.expovariate(3)):
                self._workload.grow(chance, "watched")

        def blow(chance):
            """Every spell comes at least once, however short the round."""
            while not is_over.is_set():
                for spell in self._weather.spells(harms_index=harms_index):
                    with spell():
                        is_over.wait(chance.uniform(0.5, 2.5))
                    is_over.wait(chance.uniform(0, 1))

        with self._weather.bad_network(), ThreadPoolExecutor(len(quotas) + 2) as pool:
            beside = [pool.submit(job, self._new_chance()) for job in (talk, blow)]
            try:
                for lane in [pool.submit(kill, victim, self._new_chance()) for victim in quotas]:
                    lane.result()
            finally:
                is_over.set()
            for job in beside:
                job.result()

    def _compare(self):
        found = [*audit.secrets_in_files(self._rig)]  # while what the dead left still lies about
        found += settle(self._rig, self._workload, self._chance)
        found += audit.everything(self._rig, self._workload.sessions)
        return found + ["secret: in a request to the service"] * bool(self._weather.leaks)

    def report(self):
        kills, sessions = self._killer.kills, self._workload.sessions
        yield f"{'killed':<10}{'all':>6}" + "".join(f"{moment:>13}" for moment in MOMENTS)
        for victim in dict.fromkeys(_VICTIMS):
            counts = "".join(f"{kills[victim, moment]:>13}" for moment in MOMENTS)
            yield f"{victim:<10}{self._killer.count(victim):>6}{counts}"
        yield from (f"{name}: {n}" for name, n in sorted(self._weather.faults.items()))
        yield (
            f"{kills.total()} kills, {sum(len(s.messages) for s in sessions):,} messages in "
            f"{len(sessions)} sessions, {self._workload.secrets:,} secrets"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help=f"one for every {_ROUND_KILLS} kills by default")
    parser.add_argument("--patch", action="append", default=[], help="a module in patches/")
    options = parser.parse_args()
    with Rig(isolated_folder("tests.faults.campaign"), options.patch) as rig:
        folders = rig.machine.data, rig.service.database.parent
        disks = [rig.enter_context(Disk(folder)) for folder in folders]
        rig.connect()
        campaign = Campaign(rig, disks, options.seed)
        rig.run("monitor", *AGENTS)
        rounds = options.rounds or math.ceil(options.kills / _ROUND_KILLS)
        found = campaign.run(options.kills, rounds)
        print(*campaign.report(), *found, sep="\n")
    print("FAILED" if found else "None lost, none doubled, no secret written.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
