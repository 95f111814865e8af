"""`recalletta-hook`: what agents run on each of their events.

An agent waits for this on every prompt. So it passes its input to the daemon unparsed, imports
next to nothing while the daemon answers, and exits with 0 by its deadline whatever happens:
agents read status 2 as "block the prompt". With `--wait` it is another program: `mail.waiter`.
"""

import _thread
import os
import sys
import time

from recalletta import daemon_client, hook_log, paths

USAGE = """usage: recalletta-hook [--data-dir DIR] [--config-dir DIR] AGENT
                       [--event NAME | --wait | --notify [COMMAND...] JSON]

recalletta's hook. It takes an agent's event on standard input, and prints the context to add.
`recalletta init` has agents run it."""
_DEADLINE_SECONDS = 1.5  # unless RECALLETTA_HOOK_DEADLINE says otherwise
_ENDING_SECONDS = 0.2
_DAEMON_SHARE = 2 / 3  # of the deadline; the rest is for spooling the event if the daemon is late
_MAX_INPUT_BYTES = 30 * 2**20
_NAMING_KEYS = ("path", "paths", "roots", "cwd", "id", "event_name", "type")
# Every agent's `hook_variables`, which are too slow to import from there.
AGENT_VARIABLES = (
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CURSOR_VERSION",
    "EMPRYO_PROJECT_DIR",
    "OPENCODE_DB",
    "XDG_DATA_HOME",
)


class _Run:
    def __init__(self) -> None:
        self.agent = self.event = "unknown"
        self.id = os.urandom(8).hex()
        self.silence = b""
        self.deadline_seconds = daemon_client.read_timeout(
            "RECALLETTA_HOOK_DEADLINE", _DEADLINE_SECONDS
        )
        self._began = time.monotonic()
        self._ending = _thread.allocate_lock()

    def end_at_deadline(self) -> None:
        time.sleep(self.deadline_seconds)
        try:  # ending can hang too: on a dead disk, or on output that nobody reads
            _thread.start_new_thread(self.end, (hook_log.MISSED,))
            time.sleep(_ENDING_SECONDS)
        finally:
            os._exit(0)

    def end(
        self, outcome: str, characters: int = 0, output: bytes = b"", receipt: str = ""
    ) -> None:
        """Exit at once: shutting the interpreter down would only keep the agent waiting."""
        with self._ending:
            try:
                took = time.monotonic() - self._began
                if outcome != hook_log.OK:
                    self._mark_lost()
                hook_log.record(self.agent, self.event, took, characters, outcome)
                output = output or self.silence
                while output:
                    output = output[os.write(1, output) :]
                if receipt:  # only now has the mail in it been handed over
                    from recalletta.mail import ipc

                    ipc.leave_receipt(receipt)
                os.unlink(
                    os.path.join(
                        paths.data_dir(),
                        daemon_client.LOST_FOLDER,
                        self.id + daemon_client.UNFINISHED,
                    )
                )
            finally:
                os._exit(0)

    def mark_unfinished(self) -> None:
        """Record by when this run will have ended, since a hook that is killed can record nothing."""
        self._leave_marker(self.id + daemon_client.UNFINISHED, time.time() + self.deadline_seconds)

    def _mark_lost(self) -> None:
        """Record that this run did not deliver, so that its context is offered again."""
        self._leave_marker(self.id, time.time())

    def _leave_marker(self, name: str, at: float) -> None:
        try:
            os.makedirs(folder := paths.in_data(daemon_client.LOST_FOLDER), exist_ok=True)
            open(marker := os.path.join(folder, name), "wb").close()
            os.utime(marker, (at, at))
        except OSError:
            pass


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(USAGE)
        return
    if "--wait" in sys.argv and "--notify" not in sys.argv:
        _wait()
    run = _Run()
    try:
        _thread.start_new_thread(run.end_at_deadline, ())
        os.umask(0o077)
        arguments = sys.argv[1:]
        cut = arguments.index("--notify") if "--notify" in arguments else len(arguments)
        own, notifier = daemon_client.take_folders(arguments[:cut]), arguments[cut + 1 :]
        run.agent = next((word for word in own if not word.startswith("-")), run.agent)
        named = [run.agent, f"run={run.id}"]
        if "--event" in own[:-1]:  # such an agent also wants an object where others want nothing
            run.silence = b"{}"
            named.append(f"event={own[own.index('--event') + 1]}")
        request = _request("\0".join(named), _pass_on(notifier) if notifier else _read_input())
        run.mark_unfinished()
        head, _, output = _answer(request, run.deadline_seconds * _DAEMON_SHARE).partition(b"\n")
        run.event, outcome, characters, receipt = (head.decode() + "\t").split("\t")[:4]
        run.end(outcome, int(characters), output, receipt)
    except BaseException as error:
        run.end(type(error).__name__)


def _wait() -> None:
    try:
        from recalletta.mail import waiter

        os.umask(0o077)
        agent = next(w for w in daemon_client.take_folders(sys.argv[1:]) if not w.startswith("-"))
        waiter.main(lambda: _request(agent, _read_input()))
    finally:
        os._exit(0)


def _read_input() -> bytes:
    chunks, size = [], 0
    while chunk := os.read(0, 2**16):  # to the end, lest the agent's write fail
        if (size := size + len(chunk)) <= _MAX_INPUT_BYTES:
            chunks.append(chunk)
    return b"".join(chunks)


def _pass_on(command: list[str]) -> bytes:
    """An agent with room for one notifier: run the one that we replaced, and take its input."""
    if len(command) > 1:
        import subprocess
        from contextlib import suppress

        with suppress(OSError):
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return os.fsencode(command[-1])


def _request(agent: str, payload: bytes) -> bytes:
    """See `hooks.request.HookRequest`."""
    variables = (f"{k}={os.environ[k]}" for k in os.environ if k.startswith("RECALLETTA_"))
    wanted = (f"{k}={os.environ[k]}" for k in AGENT_VARIABLES if k in os.environ)
    parent = f"parent={os.getppid()}"
    return os.fsencode("\0".join([agent, parent, *variables, *wanted])) + b"\0\0" + payload


def _answer(request: bytes, daemon_seconds: float) -> bytes:
    is_alone, is_late = daemon_client.is_disabled() or not daemon_client.HAS_SOCKETS, False
    if not is_alone:
        try:
            answer = daemon_client.call("hook", request, daemon_seconds)
        except OSError as error:
            is_late = isinstance(error, TimeoutError)
        else:
            if daemon_client.is_outdated():
                daemon_client.start_on_demand()
            return answer
    _save_unanswered(request)
    if not (is_alone or is_late):
        daemon_client.start_on_demand()
    from recalletta.hooks import fallback

    return fallback.answer(request, is_alone=is_alone, is_late=is_late)


def _save_unanswered(request: bytes) -> None:
    """The request's names, paths and numbers, in case the deadline comes while the rest loads."""
    import json

    head, _, payload = request.partition(b"\0\0")
    names = [part for part in head.split(b"\0") if not part.startswith(b"RECALLETTA_")]
    try:
        given = json.loads(payload).items()
        fields = {
            key: value
            for key, value in given
            if key == "source" or key.lower().endswith(_NAMING_KEYS) or isinstance(value, int)
        }
        os.makedirs(folder := paths.in_data(daemon_client.NOTES_FOLDER), exist_ok=True)
        note = os.path.join(folder, f"{time.time_ns():016x}{os.urandom(8).hex()}")
        with open(note + paths.DRAFT, "wb") as file:
            file.write(b"\0".join(names) + b"\0\0" + json.dumps(fields).encode())
        os.replace(note + paths.DRAFT, note)
    except (OSError, ValueError, AttributeError, RecursionError):
        pass
