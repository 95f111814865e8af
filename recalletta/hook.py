"""`recalletta-hook`: the program that agents run on each of their events.

An agent waits for it on every prompt. So it passes its input to the daemon unparsed, imports next
to nothing while the daemon answers, and exits with 0 by its deadline whatever happens: agents read
status 2 as "block the prompt". With `--wait` it runs `mail.waiter` instead.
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
_EXIT_SECONDS = 0.2
_DAEMON_SHARE = 2 / 3  # of the deadline; the rest is for spooling the event if the daemon is late
_MAX_INPUT_BYTES = 30 * 2**20
# Marks the event of a tool call. Inside a string, its quotes would be escaped.
_TOOL_KEY = b'"tool_input":'
# Endings of the payload keys that identify a session and hold none of its conversation.
_IDENTIFYING_KEYS = ("path", "paths", "roots", "cwd", "id", "event_name", "type")
# The variables that agents' hooks need. The registry is too slow to import; tests compare the two.
AGENT_VARIABLES = (
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CURSOR_VERSION",
    "EMPRYO_PROJECT_DIR",
    "OPENCODE_DB",
    "XDG_DATA_HOME",
)


class _Run:
    """One run of the hook: its id, its deadline, and the markers that say whether it delivered."""

    def __init__(self) -> None:
        """Give the run a random id, read its time limit from the environment, and start its clock."""
        self.agent = self.event = "unknown"
        self.id = os.urandom(8).hex()
        self.empty_output = b""  # what to print when there is no context
        self.deadline_seconds = daemon_client.read_timeout(
            "RECALLETTA_HOOK_DEADLINE", daemon_client.HOOK_DEADLINE_SECONDS
        )
        self._began = time.monotonic()
        self._exit_lock = _thread.allocate_lock()

    def end_at_deadline(self) -> None:
        """Sleep until the deadline, then log the run as missed and exit. It runs in its own thread."""
        time.sleep(self.deadline_seconds)
        try:  # ending can hang too: on a dead disk, or on output that nobody reads
            _thread.start_new_thread(self.end, (hook_log.MISSED,))
            time.sleep(_EXIT_SECONDS)
        finally:
            os._exit(0)

    def end(
        self, outcome: str, characters: int = 0, output: bytes = b"", receipt: str = ""
    ) -> None:
        """Log the run, print its output, leave the receipt for any mail, and exit the process with
        0.

        An outcome other than OK marks the run as lost, so that its context is offered again. The
        marker of an unfinished run is removed. It exits at once, because shutting the interpreter
        down would only keep the agent waiting.
        """
        with self._exit_lock:
            try:
                seconds = time.monotonic() - self._began
                if outcome != hook_log.OK:
                    self._mark_lost()
                hook_log.record(self.agent, self.event, seconds, characters, outcome)
                output = output or self.empty_output
                while output:
                    output = output[os.write(1, output) :]
                if receipt:  # only now has the mail in the output been delivered
                    from recalletta.mail import ipc

                    ipc.write_receipt(receipt)
                marker = self.id + daemon_client.UNFINISHED_SUFFIX
                os.unlink(os.path.join(paths.data_dir(), daemon_client.LOST_FOLDER, marker))
            finally:
                os._exit(0)

    def mark_unfinished(self) -> None:
        """Create a marker file dated with this run's deadline, which a normal exit removes.

        A hook that is killed can record nothing, so a marker that outlives its date means a lost
        run.
        """
        self._write_marker(
            self.id + daemon_client.UNFINISHED_SUFFIX, time.time() + self.deadline_seconds
        )

    def _mark_lost(self) -> None:
        """Record that this run did not deliver, so that its context is offered again."""
        self._write_marker(self.id, time.time())

    def _write_marker(self, name: str, at: float) -> None:
        """Create an empty file in the folder of lost runs, dated `at`. Errors are ignored."""
        try:
            folder = paths.prepare_data_path(daemon_client.LOST_FOLDER)
            os.makedirs(folder, exist_ok=True)
            marker = os.path.join(folder, name)
            open(marker, "wb").close()
            os.utime(marker, (at, at))
        except OSError:
            pass


def main() -> None:
    """Read an agent's event, get its context from the daemon or the fallback, print it and exit.

    The run is logged, and exits with 0 by its deadline, even after an error. `--notify` takes the
    event from the arguments, and also starts the command that ours replaced. `--wait` runs the mail
    waiter instead, and `--help` prints the usage.
    """
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(USAGE)
        return
    if "--wait" in sys.argv and "--notify" not in sys.argv:
        _run_waiter()
    run = _Run()
    try:
        _thread.start_new_thread(run.end_at_deadline, ())
        os.umask(0o077)
        arguments = sys.argv[1:]
        split = arguments.index("--notify") if "--notify" in arguments else len(arguments)
        own = daemon_client.apply_folder_flags(arguments[:split])
        notify_command = arguments[split + 1 :]
        run.agent = next((word for word in own if not word.startswith("-")), run.agent)
        fields = [run.agent, f"run={run.id}"]
        if "--event" in own[:-1]:  # such an agent also wants an object where others want nothing
            run.empty_output = b"{}"
            fields.append(f"event={own[own.index('--event') + 1]}")
        payload = _forward_notify(notify_command) if notify_command else _read_input()
        if is_tool := _TOOL_KEY in payload:
            run.event = hook_log.TOOL_EVENT
            fields.append("tool=1")
        else:
            run.mark_unfinished()
        request = _encode_request("\0".join(fields), payload)
        reply = _get_reply(request, run.deadline_seconds * _DAEMON_SHARE, is_tool=is_tool)
        head, _, output = reply.partition(b"\n")
        event, outcome, characters, receipt = (head.decode() + "\t").split("\t")[:4]
        run.event = run.event if is_tool and event == "other" else event
        run.end(outcome, int(characters), output, receipt)
    except BaseException as error:
        run.end(type(error).__name__)


def _run_waiter() -> None:
    """Run `mail.waiter` for the agent named on the command line. This never returns."""
    try:
        from recalletta.mail import waiter

        os.umask(0o077)
        agent = next(
            w for w in daemon_client.apply_folder_flags(sys.argv[1:]) if not w.startswith("-")
        )
        waiter.main(lambda: _encode_request(agent, _read_input()))
    finally:
        os._exit(0)


def _read_input() -> bytes:
    """Read standard input to its end, and return at most the first 30 MiB."""
    chunks = []
    size = 0
    while chunk := os.read(0, 2**16):  # to the end, or the agent's write would fail
        size += len(chunk)
        if size <= _MAX_INPUT_BYTES:
            chunks.append(chunk)
    return b"".join(chunks)


def _forward_notify(command: list[str]) -> bytes:
    """Start the `notify` command that ours replaced, if there was one, and return the payload.

    Codex allows only one such command, and passes the payload as its last argument.
    """
    if len(command) > 1:
        import subprocess
        from contextlib import suppress

        with suppress(OSError):
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return os.fsencode(command[-1])


def _encode_request(fields: str, payload: bytes) -> bytes:
    """Return an encoded `hooks.request.HookRequest`: the fields, some variables and the payload."""
    variables = (f"{k}={os.environ[k]}" for k in os.environ if k.startswith("RECALLETTA_"))
    wanted = (f"{k}={os.environ[k]}" for k in AGENT_VARIABLES if k in os.environ)
    parent = f"parent={os.getppid()}"
    return os.fsencode("\0".join([fields, parent, *variables, *wanted])) + b"\0\0" + payload


def _get_reply(request: bytes, daemon_seconds: float, *, is_tool: bool = False) -> bytes:
    """Return the daemon's reply to a request, or else save the request and handle it in this
    process.

    The daemon gets `daemon_seconds` to answer. Unless daemons are disabled, this also starts one if
    there is none, or if the running one is outdated. A tool call's request has nothing to capture,
    so it is not saved, and a late daemon is the end of it.
    """
    is_alone = daemon_client.is_disabled() or not daemon_client.HAS_SOCKETS
    is_late = False
    if not is_alone:
        try:
            answer = daemon_client.call("hook", request, daemon_seconds)
        except OSError as error:
            is_late = isinstance(error, TimeoutError)
        else:
            if daemon_client.is_outdated():
                daemon_client.start_on_demand()
            return answer
    if not is_tool:
        _save_unanswered(request)
    elif is_late:
        return f"{hook_log.TOOL_EVENT}\t{hook_log.MISSED}\t0\n".encode()
    if not (is_alone or is_late):
        daemon_client.start_on_demand()
    if sys.flags.no_site:  # the installed command skips it, but the fallback needs our libraries
        import site

        site.main()
    if is_tool:
        from recalletta.hooks import tool_filter
        from recalletta.hooks.request import HookRequest

        if tool_filter.is_idle_call(HookRequest.decode(request).read_event()):
            return f"{hook_log.TOOL_EVENT}\t{hook_log.OK}\t0\n".encode()
    from recalletta.hooks import fallback

    return fallback.answer(request, is_alone=is_alone, is_late=is_late, is_tool=is_tool)


def _save_unanswered(request: bytes) -> None:
    """Save a request's names, paths and numbers in a file, but none of its conversation.

    The deadline may come while the fallback is still loading. The next hook or daemon then replays
    the file, so that the turn is still captured. Errors are ignored.
    """
    import json

    head, _, payload = request.partition(b"\0\0")
    names = [part for part in head.split(b"\0") if not part.startswith(b"RECALLETTA_")]
    try:
        items = json.loads(payload).items()
        fields = {
            key: value
            for key, value in items
            if key == "source" or key.lower().endswith(_IDENTIFYING_KEYS) or isinstance(value, int)
        }
        folder = paths.prepare_data_path(daemon_client.UNANSWERED_FOLDER)
        os.makedirs(folder, exist_ok=True)
        path = os.path.join(folder, f"{time.time_ns():016x}{os.urandom(8).hex()}")
        with open(path + paths.DRAFT_SUFFIX, "wb") as file:
            file.write(b"\0".join(names) + b"\0\0" + json.dumps(fields).encode())
        os.replace(path + paths.DRAFT_SUFFIX, path)
    except (OSError, ValueError, AttributeError, RecursionError):
        pass
