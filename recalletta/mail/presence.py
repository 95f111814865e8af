"""Records which sessions are running, and whether each is working or idle, as their hooks report.

It is a file for each session, with no word of its conversation: a hook must not wait for the
store's write lock, and a session can get mail before any of it is stored.
"""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from recalletta import agents, files, times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.mail import ipc
from recalletta.mail.agent_process import AgentProcess
from recalletta.model import stable_id
from recalletta.store.privacy import policy
from recalletta.text import to_storable

State = Literal["working", "idle", "ended", "unknown"]  # "unknown" is for a remote session

_FOLDER = "sessions"
_MAX_FILE_BYTES = 2**14
INACTIVE_AFTER = (
    times.DAY
)  # after this, an ended session is not listed, and one with no process is ended


class Presence(msgspec.Struct):
    """What hooks have reported about a running session. It is its file's last line, as JSON."""

    agent: str
    session_id: str
    cwd: str
    started_at: int
    seen_at: int = 0  # when its last hook ran
    typed_at: int = 0  # when the user was last there
    reported: State = "idle"  # by its last hook
    transcript: str = ""
    host: AgentProcess | None = None

    @property
    def id(self) -> str:
        """Return our id for the session."""
        return stable_id(self.agent, self.session_id)

    def detect_state(self) -> State:
        """Return whether the session is working, idle or ended.

        A killed or interrupted agent reports nothing, so its process is checked too.
        """
        if self.reported == "ended":
            return "ended"
        is_alive = self.host.is_alive() if self.host else None
        if is_alive is None:
            is_alive = times.now() - self.seen_at < INACTIVE_AFTER
        if not is_alive:
            return "ended"
        return "idle" if self.reported == "idle" or self._was_interrupted() else "working"

    def _was_interrupted(self) -> bool:
        """Return whether the agent went idle after its last hook, as when a turn is interrupted."""
        if not (self.host and (agent := agents.AGENTS.get(self.agent))):
            return False
        return agent.process.idle_since(self.host.pid, self.transcript) > self.seen_at


def can_have_mail(config: Config, call: HookCall) -> bool:
    """Return whether mail is on, and the hook's session is neither a subagent nor excluded.

    A pause only holds its mail back.
    """
    if call.in_subagent or not (config.messages_enabled and call.session_id):
        return False
    return policy.from_settings(config).allows_folder(*call.workspace)


def record(
    config: Config,
    agent: Agent,
    call: HookCall,
    find_host: Callable[[], AgentProcess | None],
    state: State | None,
    *,
    is_start: bool = False,
    is_user_present: bool = False,
    dismiss_waiter: bool = False,
) -> bool:
    """Save a session's presence after a hook, notify its waiter, and return whether it can have
    mail.

    A session that cannot have mail loses its presence, and a subagent is ignored. A `state` of None
    leaves the state as it is. With `is_start`, or if none is running, the agent's process is looked
    for with `find_host`. `is_user_present` records that the user was
    there now, and `dismiss_waiter` makes the waiter exit.
    """
    if call.in_subagent or not call.session_id:
        return False
    own_id = to_storable(call.session_id)
    cwd = to_storable(call.cwd)
    now = times.now()
    session = stable_id(agent.name, own_id)
    previous = get(session)
    if not (can_have_mail(config, call) and (previous or os.path.isabs(cwd))):
        _delete(session)
        return False
    presence = previous or Presence(agent.name, own_id, cwd, now)
    presence.seen_at = now
    if call.transcripts:
        presence.transcript = call.transcripts[0]
    if is_start or not previous or (presence.host and not presence.host.is_alive()):
        presence.host = find_host()
    if state:
        presence.reported = state
    if is_user_present:
        presence.typed_at = now
    _save(presence)
    ipc.notify_waiter(session, dismiss=dismiss_waiter)
    return True


def get(session: str) -> Presence | None:
    """Return a session's presence, or None if it has no readable file."""
    with suppress(OSError):
        for line in reversed(Path(ipc.get_folder(_FOLDER), session).read_bytes().split(b"\n")):
            with suppress(msgspec.DecodeError, ValueError):  # the last line may be half written
                return msgspec.json.decode(line, type=Presence)
    return None


def list_all() -> list[Presence]:
    """Return the presence of every session on this machine, the most recently active first."""
    found = (get(name) for name in ipc.list_files(_FOLDER) if "." not in name)
    return sorted(filter(None, found), key=lambda presence: -presence.seen_at)


def prune(keep: Collection[str]) -> None:
    """Delete the presence files of ended sessions that were inactive for a day, except the ids in
    `keep`.

    Unreadable files of that age go too, and each deleted session's waiter is dismissed.
    """
    for name in ipc.list_files(_FOLDER):
        with suppress(OSError):
            changed = os.stat(os.path.join(ipc.get_folder(_FOLDER), name)).st_mtime * times.SECOND
            if name in keep or times.now() - changed < INACTIVE_AFTER:
                continue
            if not (presence := get(name)) or presence.detect_state() == "ended":
                _delete(name)


def _save(presence: Presence) -> None:
    """Append a session's presence to its file, or replace a file that is long. Errors are ignored.

    Replacing it at every hook would take milliseconds, since ext4 then waits for the disk.
    """
    with suppress(OSError):  # a full disk
        path = Path(ipc.prepare_folder(_FOLDER), presence.id)
        line = msgspec.json.encode(presence)
        if 0 < files.file_stamp(path)[1] < _MAX_FILE_BYTES:
            with path.open("ab") as file:
                file.write(b"\n" + line)
        else:
            files.write_atomically_unsynced(path, line)


def _delete(session: str) -> None:
    """Delete a session's presence file, and dismiss its waiter."""
    with suppress(OSError):
        os.unlink(os.path.join(ipc.get_folder(_FOLDER), session))
    ipc.notify_waiter(session, dismiss=True)
