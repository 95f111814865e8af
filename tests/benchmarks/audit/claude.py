"""The audit's own reading of Claude Code's transcripts."""

import re
from pathlib import Path

from tests.benchmarks.audit import truth
from tests.benchmarks.audit.truth import Call, Conversation, Json, Place, Result, Words, squeeze

# Claude Code's own blocks have tags with a hyphen or an underscore, which sets them off from HTML.
_BLOCK = re.compile(r"\A\s*<(\w+[-_][\w-]+)[^>]*>.*?</\1>", re.DOTALL)
_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
_PASTE_TAG = re.compile(r"</?pasted_content[^>]*>")
_NOTICE = re.compile(
    r"\[Request interrupted by user[^\]]*\]\Z|Tool loaded\.\Z|Operation stopped by hook:"
    r"|Stop hook feedback:|Unknown (skill|slash command): \S+\Z|Caveat: The messages below"
)
_REFUSAL = re.compile(
    r"The user doesn't want to proceed|Permission (to use|for) .* denied"
    r"|PreToolUse:\S+ hook (blocking )?error|Hook PreToolUse:\S+ denied",
    re.DOTALL,
)
_CANCELLED = re.compile(
    r"<tool_use_error>(Sibling tool call errored|Cancelled: parallel tool call)"
    r"|The user doesn't want to take this action right now"
)
_INTERRUPTED = re.compile(r"(Exit code \d+\n)?\[Request interrupted by user")
_STORED_OTHERWISE = {"TodoWrite", "ExitPlanMode", "AskUserQuestion"}


def read_all(home: Path) -> list[Conversation]:
    """Return every transcript in a HOME. A record that several files repeat is in the first."""
    owners: dict[str, str] = {}
    calls: dict[str, Call] = {}
    roots = home / ".claude/projects", home / ".config/claude/projects"
    files = [file for root in roots for file in root.rglob("*.jsonl")]
    # A shorter file goes first, so that the original usually comes before its fork.
    files.sort(key=lambda file: (file.stat().st_size, file))
    return [_Reader(file, owners, calls).read() for file in files]


class _Reader:
    """Reads one transcript."""

    def __init__(self, file: Path, owners: dict[str, str], calls: dict[str, Call]) -> None:
        """Prepare to read a file, adding to `owners` each new record's session, and to `calls`.

        All files share both, since a fork may hold the result of a call that its parent made.
        """
        self.found = Conversation("claude", file.stem, file)
        self.owners = owners
        self.parents: dict[str, str | None] = {}
        self.turns: list[tuple[str, Place]] = []  # the prompts that still stand, by uuid
        self.calls = calls
        self.queue: list[Words] = []
        self.absorbed: list[Words] = []  # left the queue, and not yet seen as an attachment

    def read(self) -> Conversation:
        """Return what the file says."""
        found = self.found
        for place, record in truth.read_records(found):
            kind = record.get("type")
            found.cwd = found.cwd or record.get("cwd", "")
            if kind == "assistant":
                self._count_tokens(record["message"])
            if kind in ("user", "assistant") and not self.turns and record.get("isSidechain"):
                found.is_subagent, found.session_id = True, record["sessionId"]
            if record.get("sessionId", found.session_id) != found.session_id:
                found.shares_with.add(record["sessionId"])
            if not self._note_record(record):
                continue
            if kind == "assistant":
                self._read_assistant(place, record["message"])
            elif kind == "user":
                self._read_user(place, record)
            elif kind == "queue-operation":
                self._read_queue(place, record)
            elif kind == "attachment" and record["attachment"].get("type") == "queued_command":
                self._read_attachment(place, record["attachment"])
        for words in self.queue:
            words.optional = True
        found.words += self.queue
        return found

    def _note_record(self, record: Json) -> bool:
        """Note a record's parent and owner, and return whether no file has had it before."""
        if not (uuid := record.get("uuid")):
            return True
        self.parents.setdefault(uuid, record.get("parentUuid") or record.get("logicalParentUuid"))
        if uuid in self.owners:
            self.found.shares_with.add(self.owners[uuid])
            return False
        self.owners[uuid] = self.found.session_id
        return True

    def _count_tokens(self, message: Json) -> None:
        """Note a response's tokens. Each of its blocks repeats them, and the last one counts."""
        if (usage := message.get("usage")) and message.get("model") != "<synthetic>":
            names = "input", "output", "cache_read_input", "cache_creation_input"
            counts = (usage.get(f"{name}_tokens") or 0 for name in names)
            self.found.tokens[message["id"]] = truth.Tokens(message["model"], *counts)

    def _read_assistant(self, place: Place, message: Json) -> None:
        """Note the calls of an assistant's record."""
        self.found.has_turns |= message.get("model") != "<synthetic>"
        for block in _blocks(message):
            if block["type"] == "tool_use":
                call = Call(place, block["name"], str(block["input"]))
                call.optional = call.tool in _STORED_OTHERWISE or "recalletta" in str(block)
                self.calls[block["id"]] = call
                self.found.calls.append(call)

    def _read_user(self, place: Place, record: Json) -> None:
        """Note a user record's results, and its text as typed words or as a notice."""
        blocks = _blocks(record["message"])
        results = [block for block in blocks if block["type"] == "tool_result"]
        for block in results:
            self._read_result(place, block, record)
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        whole = "\n".join(texts).strip()
        if not whole:
            return
        if label := _label_untyped(record, whole):
            self.found.notices[place.at] = label, place
        elif whole.startswith(("<command-name>", "<command-message>")):
            self._read_command(place, record, whole)
        elif shell := re.fullmatch(r"<bash-input>(.*)</bash-input>", whole, re.DOTALL):
            self.found.words.append(Words(place, truth.ORDINARY, shell[1], optional=True))
        elif typed := "\n".join(map(_typed_part, texts)).strip():
            self.queue = [
                words for words in self.queue if squeeze(words.text) not in squeeze(typed)
            ]
            self._add_words(Words(place, truth.MID_TURN if results else truth.ORDINARY, typed))
            if not results:
                self._start_turn(place, record["uuid"])
        else:
            self.found.notices[place.at] = "notices and injected blocks", place

    def _read_command(self, place: Place, record: Json, text: str) -> None:
        """Note a slash command. A custom one has its message first, and a built-in one its name."""
        name = re.search(r"<command-name>(.*?)</command-name>", text)
        arguments = re.search(r"<command-args>(.+)</command-args>", text, re.DOTALL)
        typed = f"{name[1] if name else ''} {arguments[1] if arguments else ''}".strip()
        self.queue = [words for words in self.queue if squeeze(words.text) != squeeze(typed)]
        if name and text.startswith("<command-message>"):
            self._add_words(Words(place, truth.COMMAND, typed))
            self._start_turn(place, record["uuid"])
        elif arguments:  # such as what /compact should keep
            self.found.words.append(Words(place, truth.COMMAND, typed, optional=True))
        else:
            self.found.notices[place.at] = "built-in commands", place

    def _add_words(self, words: Words) -> None:
        """Note typed words, which make the file a conversation."""
        self.found.words.append(words)
        self.found.has_turns = True

    def _start_turn(self, place: Place, uuid: str) -> None:
        """Note a prompt, and as undone the turns that it branches off before.

        A chain that breaks off, or starts anew, tells nothing about the turns before it.
        """
        ancestors = self._ancestors(uuid)
        undone = None
        while self.turns and self.turns[-1][0] not in ancestors:
            earlier = self._ancestors(self.turns[-1][0])
            if (ancestors or earlier) and not ancestors & earlier:
                break
            undone = self.turns.pop()[1]
        if undone:
            self.found.undone.append((undone, place))
        self.turns.append((uuid, place))

    def _ancestors(self, uuid: str) -> set[str]:
        """Return the uuids of the records that lead up to a record."""
        found: set[str] = set()
        while (parent := self.parents.get(uuid)) and parent not in found:
            found.add(uuid := parent)
        return found

    def _read_queue(self, place: Place, record: Json) -> None:
        """Follow the queue of what was typed while the agent worked.

        A `remove` often names no entry. Typed text leaves the queue before notifications do.
        """
        operation, text = record["operation"], _typed_part(truth.text_of(record.get("content")))
        if operation == "enqueue" and text:
            # The queue does not show whether a slash command is built in.
            is_command = bool(re.match(r"/[\w:-]+(\s|\Z)|!", text))
            self.queue.append(Words(place, truth.MID_TURN, text, optional=is_command))
        elif operation == "enqueue":
            self.found.notices.setdefault(place.at, ("notices and injected blocks", place))
        elif operation == "dequeue":
            self.queue = [words for words in self.queue if not words.optional]
        elif operation == "popAll":
            for words in self.queue:
                self.found.notices[words.place.at] = "taken back", words.place
            self.queue = []
        elif operation == "remove":
            named = [w for w in self.queue if not record.get("content") or w.text == text]
            if named:
                self.queue.remove(named[0])
                self.absorbed.append(named[0])
                self.found.words.append(named[0])

    def _read_attachment(self, place: Place, attachment: Json) -> None:
        """Note a queued prompt that was handed to the agent, unless the queue has told of it."""
        text = _typed_part(truth.text_of(attachment.get("prompt")))
        is_typed = attachment.get("commandMode", "prompt") == "prompt" and not attachment.get(
            "isMeta"
        )
        if not text or not is_typed:
            self.found.notices[place.at] = "notices and injected blocks", place
        elif known := [words for words in self.absorbed if words.text == text]:
            self.absorbed.remove(known[0])
        elif all(words.text != text for words in self.queue):
            self._add_words(Words(place, truth.MID_TURN, text))

    def _read_result(self, place: Place, block: Json, record: Json) -> None:
        """Note a result, how its call ended, and the user's words in it."""
        text = truth.text_of(block.get("content"))
        details = record.get("toolUseResult")
        details = details if isinstance(details, dict) else {}
        call = self.calls.get(block["tool_use_id"])
        self.found.results.append(Result(place, _REMINDER.sub("", text[:9000])[:2000], call))
        if call:
            call.ended = place
            call.outcomes = _outcomes(text, bool(block.get("is_error")), details)
            call.statuses = _statuses(text, call.outcomes, details)
        if record.get("isSidechain"):
            return
        self.found.notices.setdefault(place.at, ("tools' results", place))
        answers = details.get("answers")
        for question, answer in answers.items() if isinstance(answers, dict) else ():
            notes = (details.get("annotations") or {}).get(question, {}).get("notes")
            for typed in dict.fromkeys(filter(None, (answer, notes))):
                self._add_words(Words(place, truth.ANSWER, typed, question))
        if not (block.get("is_error") and _REFUSAL.match(text)):
            return
        said = record.get("userFeedback") or details.get("userFeedback")
        said = _typed_part(said or text.partition("the user said:")[2])
        if said.startswith("The user wants to clarify these questions."):  # a button's text
            for question, answer in re.findall(r'^- "(.*)"\n +Answer: (.*)', said, re.MULTILINE):
                self._add_words(Words(place, truth.ANSWER, answer, question))
        elif said:
            self._add_words(Words(place, truth.REFUSAL, said.partition("\n\nNote: The user's")[0]))


def _blocks(message: Json) -> list[Json]:
    """Return a message's content as a list of blocks."""
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _label_untyped(record: Json, text: str) -> str | None:
    """Return what a user record is if the user typed none of it, or else None."""
    if record.get("planContent") or text.startswith("Implement the following plan:\n"):
        return "plans"
    if record.get("isCompactSummary"):
        return "summaries"
    if record.get("isSidechain"):
        return "subagents' tasks"
    if record.get("isMeta") or (record.get("origin") or {}).get("kind", "human") != "human":
        return "notices and injected blocks"
    return None


def _typed_part(text: str) -> str:
    """Return a text without Claude Code's blocks, tags and notices."""
    text = _PASTE_TAG.sub("", _REMINDER.sub("", text)).strip()
    if text.startswith("<task-notification>") or _NOTICE.match(text):
        return ""
    while block := _BLOCK.match(text):
        text = text[block.end() :]
    return text.strip()


def _outcomes(text: str, is_error: bool, details: Json) -> frozenset[str]:
    """Return the ways in which a call with this result may be said to have ended."""
    if details.get("interrupted") or (is_error and _INTERRUPTED.match(text)):
        return truth.INTERRUPTED
    if not is_error:
        return truth.OK
    if _CANCELLED.match(text):  # it was called off, perhaps before it began
        return truth.INTERRUPTED | truth.REFUSED
    return truth.REFUSED if _REFUSAL.match(text) else truth.FAILED


def _statuses(text: str, outcomes: frozenset[str], details: Json) -> tuple[int | None, ...]:
    """Return the exit statuses that fit a result. Claude Code writes only those of errors."""
    if outcomes != truth.OK:
        if told := re.match(r"Exit code: (-?\d+)", text):  # an MCP server's own words
            return None, int(told[1])
        status = re.match(r"Exit code (-?\d+)", text)
        return (int(status[1]) if status else None,)
    if details.get("returnCodeInterpretation"):  # such as grep's 1, which is no error
        return None, 1
    return (None,) if details.get("backgroundTaskId") else (None, 0)
