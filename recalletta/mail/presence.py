"""Which sessions are running, as their hooks have told.

A file for each session, with no word of its conversation: a hook must not wait for the store's
write lock, and a session can be written to before any of it is stored.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from recalletta import agents, files, times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.mail import agent_process, ipc
from recalletta.mail.agent_process import Host
from recalletta.model import stable_id
from recalletta.store.privacy import policy
from recalletta.text import storable

State = Literal["working", "idle", "ended", "unknown"]  # the last for one on another machine

_FOLDER = "sessions"
_STATES: dict[str, State] = {"start": "idle", "prompt": "working", "turn-end": "idle"}
QUIET = times.DAY  # after this, an ended session is not listed, and one with no process is ended


class Presence(msgspec.Struct):
    agent: str
    session_id: str
    cwd: str
    started_at: int
    seen_at: int = 0
    typed_at: int = 0  # when the user was last there
    reported: State = "idle"
    transcript: str = ""
    host: Host | None = None

    @property
    def id(self) -> str:
        return stable_id(self.agent, self.session_id)

    def state(self) -> State:
        """A killed agent reports nothing, so its process has the last word."""
        if self.reported == "ended":
            return "ended"
        if (is_alive := self.host.is_alive() if self.host else None) is None:
            is_alive = times.now() - self.seen_at < QUIET
        if not is_alive:
            return "ended"
        return "idle" if self.reported == "idle" or self._was_interrupted() else "working"

    def _was_interrupted(self) -> bool:
        if not (self.host and (agent := agents.AGENTS.get(self.agent))):
            return False
        return agent.process.idle_since(self.host.pid, self.transcript) > self.seen_at


def is_wanted(config: Config, call: HookCall) -> bool:
    """Whether this is a session that can have mail. A pause only holds its mail back."""
    if call.in_subagent or not (config.messages_enabled and call.session_id):
        return False
    return policy.of_settings(config).allows_folder(*call.workspace)


def note(config: Config, agent: Agent, call: HookCall, parent: int) -> bool:
    """Record a hook's event, if it is wanted, and tell the waiter. `parent` started the hook."""
    if call.kind == "pre-compact" or call.in_subagent or not call.session_id:
        return False
    own_id, cwd, now = storable(call.session_id), storable(call.cwd), times.now()
    session = stable_id(agent.name, own_id)
    known = get(session)
    if not (is_wanted(config, call) and (known or os.path.isabs(cwd))):
        _drop(session)
        return False
    here = known or Presence(agent.name, own_id, cwd, now)
    here.seen_at, here.transcript = now, next(iter(call.transcripts), here.transcript)
    if call.kind == "start" or not known or (here.host and not here.host.is_alive()):
        here.host = agent_process.above(parent, [agent])
    is_compaction = call.kind == "start" and call.source == "compact"  # also in mid-turn
    if not is_compaction:
        here.reported = "working" if call.may_be_start else _STATES.get(call.kind, "ended")
        if call.kind == "start" or (call.kind == "prompt" and call.prompt):
            here.typed_at = now
    _save(here)
    ipc.ring(session, dismiss=call.kind in ("prompt", "end"))
    return True


def get(session: str) -> Presence | None:
    try:
        data = Path(ipc.folder(_FOLDER), session).read_bytes()
        return msgspec.json.decode(data, type=Presence)
    except (OSError, msgspec.DecodeError):
        return None


def every() -> list[Presence]:
    found = (get(name) for name in ipc.listed(_FOLDER) if "." not in name)
    return sorted(filter(None, found), key=lambda here: -here.seen_at)


def prune(kept: Collection[str]) -> None:
    """Remove the files of sessions that ended long ago, except those in `kept`."""
    for name in ipc.listed(_FOLDER):
        with suppress(OSError):
            changed = os.stat(os.path.join(ipc.folder(_FOLDER), name)).st_mtime * times.SECOND
            if name in kept or times.now() - changed < QUIET:
                continue
            if not (here := get(name)) or here.state() == "ended":
                _drop(name)


def _save(here: Presence) -> None:
    with suppress(OSError):  # a full disk
        files.replace_unsynced(Path(ipc.prepared(_FOLDER), here.id), msgspec.json.encode(here))


def _drop(session: str) -> None:
    with suppress(OSError):
        os.unlink(os.path.join(ipc.folder(_FOLDER), session))
    ipc.ring(session, dismiss=True)
