"""Transcripts that grow, and the messages that each should give. No parser of ours is asked."""

import os
import re
import string
import threading
from datetime import UTC, datetime
from itertools import count

from tests.support import hooks
from tests.support.transcripts import Claude, Codex, Gemini, Pi

SECRET = re.compile(rb"canary", re.IGNORECASE)  # in every planted secret, and nowhere else
SHELLS = {Claude: "Bash", Codex: "exec_command", Gemini: "run_shell_command", Pi: "bash"}
AGENTS = [writer.agent for writer in SHELLS]
ROUTES = ("watched", "hooked", "imported")  # the monitor sees only the first

_WORDS = """basket order invoice retry cache token parser schema branch deploy worker queue index
    timeout migration fixture layout button session report café 注文 naïve größe""".split()  # noqa: SIM905
_FORMS = (  # the text around a secret, its beginning, and its label
    ("{}", "ghp_Canary", "github-token"),
    ("{}", "sk-ant-api03-Canary", "anthropic-key"),
    ("{}", "sk_live_Canary", "stripe-key"),
    ("DB_PASSWORD={}", "7Canary", "password"),
    ("postgres://app:{}@db.example.com/shop", "7Canary", "password"),
    ("Authorization: Bearer {}", "7Canary", "token"),
)
_LIVE = 4  # sessions on each route


def marker(text):
    """The word that only this message has."""
    return re.search(r"\bm\d{7}\b", text)[0]


class Session:
    """Its records wait in `_unwritten`, and reach the file in pieces that end anywhere."""

    def __init__(self, rig, writer, route, chance):
        self.route, self.messages, self.is_deleted = route, [], False
        self.turns_left = chance.randint(5, 150)
        self._rig, self._unwritten = rig, bytearray()
        self.shell = SHELLS[writer]
        buffered = type("Buffered", (writer,), {"raw": self._keep, "now": self._now})
        home = rig.machine.home / ("" if route == "watched" else route)
        self.transcript = buffered(home, chance.choice(rig.repositories))
        self.path = self.transcript.path

    def _keep(self, data):
        self._unwritten += data
        return getattr(self, "transcript", None)

    def _now(self):
        moment = datetime.fromtimestamp(self._rig.now() / 1e9, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, share=1):
        if size := round(len(self._unwritten) * share):
            with self.path.open("ab") as file:
                file.write(self._unwritten[:size])
            del self._unwritten[:size]
            if self._rig.clock_offset:
                os.utime(self.path, ns=(self._rig.now(),) * 2)


class Workload:
    def __init__(self, rig):
        self.sessions, self.secrets = [], 0
        self._rig, self._live = rig, {route: [] for route in ROUTES}
        self._numbers, self._lock = count(), threading.Lock()

    def grow(self, chance, route, turns=1):
        """Add to one of a route's sessions, and return it."""
        with self._lock:
            live = self._live[route]
            if len(live) < _LIVE:
                writers = list(SHELLS)
                begun = sum(session.route == route for session in self.sessions)
                live.append(Session(self._rig, writers[begun % len(writers)], route, chance))
                self.sessions.append(session := live[-1])
            else:
                session = chance.choice(live)
            for _ in range(turns):
                self._turn(chance, session)
            session.turns_left -= turns
            if session.turns_left <= 0:
                live.remove(session)
            session.write(chance.random() if session in live and chance.random() < 0.4 else 1)
            return session

    def finish_lines(self):
        for session in self.sessions:
            session.write()

    def delete_some(self, chance):
        """Agents clear old transcripts away. Then only the store and the service have them."""
        for session in self.sessions:
            if session.turns_left <= 0 and not session.is_deleted and chance.random() < 0.5:
                session.path.unlink()
                session.is_deleted = True

    def payload(self, chance, session, kind):
        """A hook's input."""
        with self._lock:
            prompt = f"{' '.join(chance.choices(_WORDS, k=8))} {self._secret(chance)[0]}"
        return hooks.payload(session.transcript, kind, prompt=prompt)

    def _turn(self, chance, session):
        sizes = 20, 4, chance.choice([10, 10, 60, 60, 300, 1500]), 50
        prompt, command, output, reply = (self._text(chance, size) for size in sizes)
        session.transcript.prompt(prompt[0]).shell(command[0], output[0]).reply(reply[0])
        session.messages += [
            ("prompt", prompt[1]),
            ("call", f"{session.shell} {command[1]}"),
            ("output", output[1]),
            ("reply", reply[1]),
        ]

    def _text(self, chance, size):
        """As it is written, and as it should be kept."""
        words = [f"m{next(self._numbers):07}", *chance.choices(_WORDS, k=chance.randint(2, size))]
        kept = words.copy()
        if chance.random() < 0.2:
            place = chance.randrange(1, len(words))
            words[place], kept[place] = self._secret(chance)
        return " ".join(words), " ".join(kept)

    def _secret(self, chance):
        self.secrets += 1
        around, start, label = chance.choice(_FORMS)
        secret = start + "".join(chance.choices(string.ascii_letters + string.digits, k=30))
        return around.format(secret), around.format(f"[REDACTED:{label}]")
