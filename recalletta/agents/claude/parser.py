"""Claude Code."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.claude import SCRIPTED_ENTRYPOINTS
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.parser import Entry, Event, Facts, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json
from recalletta.text import without_ours, without_tagged

_BOOKKEEPING = frozenset(
    """agent-name ai-title api-request api-request-blob api-request-route api-request-shape
    atis-latch attachment bridge-session call-started cost-state custom-title ended-by-model
    file-history-delta file-history-snapshot last-prompt memory-mode mode permission-mode pr-link
    progress queue-operation summary system tools-used worktree-state""".split()  # noqa: SIM905
)
_EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_ADDED_SPANS = ("system-reminder", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
NOT_TYPED = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<task-notification>",
    "[Request interrupted by user",
    "This session is being continued from a previous conversation",
)
# Words of other agents and of chat services, where no `origin` or `source` says so.
RELAYED = re.compile(
    r"<(agent-message|channel source=|coordinator-relay|cross-session-message|teammate-message)|"
    r"(Another Claude|A peer) session sent a message"
)
_TAGGED = re.compile(
    r"<(command-name|command-args|bash-input|bash-stdout|bash-stderr)>(.*?)</\1>", re.S
)
_REMEMBERED_PROMPTS = 16


class ClaudeParser(Parser):
    def __init__(self, path: Path, facts: Facts, memory: Json) -> None:
        super().__init__(path, facts, memory)
        # In a fork, only the reply says which session a prompt was copied from.
        self._held: list[Entry] = []
        self._span = 0, 0

    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        kind, self._span = data.get("type"), (record.start, record.end)
        if len(self._held) > _REMEMBERED_PROMPTS:
            yield from self.finish()
        if kind == "assistant":
            yield from self._assistant(data)
        elif kind == "user":
            yield from self._user(data)
        elif kind == "attachment":
            self._queued_prompt(data)
        elif kind == "queue-operation" and data.get("operation") == "enqueue":
            self._prompts.pop(str(content.fingerprint(string(data.get("content")))), None)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def finish(self) -> Iterator[Event]:
        return self._release(None)

    def _release(self, owner: str | None) -> Iterator[Entry]:
        held, self._held = self._held, []
        for entry in held:
            entry.owner = entry.owner or owner
            yield entry

    @property
    def _prompts(self) -> Json:
        """Recent prompts by fingerprint, and in which form each was written."""
        return self.memory.setdefault("prompts", {})  # type: ignore[no-any-return]

    def _observe(self, data: Json) -> tuple[str, int | None]:
        """Learn what the record says about the session, and return its key and time."""
        facts = self.facts
        if not facts.session_id:
            own = string(data.get("sessionId"))
            if data.get("isSidechain") and own and self.path.stem.startswith("agent-"):
                facts.session_id, facts.parent, facts.relation = self.path.stem, own, "subagent"
            else:
                facts.session_id = own or self.path.stem
        facts.now_in = string(data.get("cwd")) or facts.now_in
        is_scripted = string(data.get("entrypoint")).startswith(SCRIPTED_ENTRYPOINTS)
        facts.has_scripted_prompt |= is_scripted
        if not facts.cwd:
            facts.cwd, facts.unattended = facts.now_in, is_scripted
        if (branch := string(data.get("gitBranch"))) not in ("", "HEAD"):
            facts.branch = branch
        stamp = data.get("timestamp")
        key = string(data.get("uuid")) or content.position_key(self.memory, stamp)
        return key, times.from_iso(stamp)

    def _owner(self, data: Json, at: int | None) -> str | None:
        """The session that this record was copied from, if it says so."""
        origin = data.get("requestSessionId") or mapping(data.get("forkedFrom")).get("sessionId")
        facts = self.facts
        if (
            not isinstance(origin, str)
            or origin == facts.session_id
            or facts.relation == "subagent"
        ):
            return None
        facts.parent, facts.relation, facts.forked_at = origin, "fork", at
        return origin

    def _assistant(self, data: Json) -> Iterator[Entry]:
        key, at = self._observe(data)
        owner = self.memory["owner"] = self._owner(data, at)
        yield from self._release(owner)
        message = mapping(data.get("message"))
        if data.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        blocks = message.get("content")
        if text := content.text_of(blocks):
            yield Entry(key, "reply", text, at, owner=owner)
        for block in objects(blocks):
            if block.get("type") == "tool_use":
                call_id, tool = string(block.get("id")) or key, string(block.get("name"))
                content.remember_call(self.memory, call_id, tool)
                entry = content.call(call_id, at, tool, block.get("input"), tool in _EDITORS)
                entry.owner = owner
                yield entry

    def _user(self, data: Json) -> Iterator[Entry]:
        key, at = self._observe(data)
        blocks = mapping(data.get("message")).get("content")
        for block in objects(blocks):
            if block.get("type") == "tool_result":
                call_id = string(block.get("tool_use_id")) or key
                tool = content.recall_call(self.memory, call_id)
                text = strip_additions(content.text_of(block.get("content")))
                entry = content.output(call_id, at, tool, text, bool(block.get("is_error")))
                entry.owner = self.memory.get("owner")
                if entry.owner and at:
                    self.facts.forked_at = at
                yield entry
        if not (data.get("isMeta") or data.get("isCompactSummary")):
            self._typed(key, at, data, blocks, "record")

    def _queued_prompt(self, data: Json) -> None:
        """A prompt typed while the agent was working."""
        queued = mapping(data.get("attachment"))
        if (
            queued.get("type") == "queued_command"
            and queued.get("commandMode", "prompt") == "prompt"
        ):
            key, at = self._observe(data)
            self._typed(key, at, data | queued, queued.get("prompt"), "attachment")

    def _typed(self, key: str, at: int | None, data: Json, blocks: object, form: str) -> None:
        origin = mapping(data.get("origin")).get("kind", "human")
        if origin in ("task-notification", "auto-continuation"):
            return
        parts = (strip_additions(part).strip() for part in content.texts(blocks))
        if not (text := "\n".join(part for part in parts if part)):
            return
        delegated = self.facts.relation == "subagent" or data.get("isSidechain")
        delegated = delegated or origin != "human" or RELAYED.match(text)
        entry = Entry(key, "task" if delegated else "prompt", text, at, owner=self._owner(data, at))
        tagged = dict(_TAGGED.findall(text[:100_000])) if text.startswith("<") else {}
        if text.startswith("<bash-input>"):  # the user ran `!command`
            entry.type, entry.tool, entry.command = "call", "Bash", tagged.get("bash-input", "")
            entry.text, self.memory["typed_call"] = f"Bash {entry.command}", key
        elif text.startswith("<bash-std"):
            entry.type, entry.tool, entry.text = "output", "Bash", "\n".join(tagged.values())
            entry.answers = self.memory.pop("typed_call", "")
        elif arguments := text.startswith("<command-") and tagged.get("command-args", "").strip():
            entry.text = f"{tagged.get('command-name', '')} {arguments}"
        elif text.startswith(NOT_TYPED) or self._is_twin(text, form):
            return
        entry.held_from = *self._span, self.facts.now_in
        self._held.append(entry)

    def _is_twin(self, text: str, form: str) -> bool:
        """A queued prompt may be written both as an attachment and as a `user` record."""
        prompts, mark = self._prompts, str(content.fingerprint(text))
        if prompts.pop(mark, form) != form:
            return True
        if form == "record" or len(prompts) >= _REMEMBERED_PROMPTS:
            prompts.clear()
        prompts[mark] = form
        return False


def strip_additions(text: str) -> str:
    if "</" in text:
        text = without_tagged(without_ours(text), _ADDED_SPANS)
    return text
