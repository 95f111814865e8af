"""Reads the names and to-do lists of a Claude Code session."""

from pathlib import Path

from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json

TITLE_FIELDS = {
    "custom-title": "customTitle",
    "ai-title": "aiTitle",
    "agent-name": "agentName",
    "summary": "summary",
}
_MAX_TASKS = 64


def parse_title(data: Json, offset: int, path: Path, memory: Json) -> ParsedMessage | None:
    """Return the name in the title record at `offset`, and note it in `memory`.

    Return None for a repeat, for the agent's name after the user's, and for an old `summary`
    record that names another session, as most do.
    """
    kind = data["type"]
    text = as_string(data.get(TITLE_FIELDS[kind])).strip()
    is_users = kind == "custom-title"
    fingerprint = content.fingerprint(text)
    if not text or memory.get(kind) == fingerprint or ("custom-title" in memory and not is_users):
        return None
    if kind == "summary":
        leaf = as_string(data.get("leafUuid"))
        if not leaf or records.find_record(path, "uuid", leaf, offset) is None:
            return None
    memory[kind] = fingerprint
    title = content.build_title(text, None)
    title.tool = None if is_users else "agent"
    return title


def parse_todos(arguments: Json, at: int | None) -> ParsedMessage:
    """Return the to-do list in the arguments of a `TodoWrite` call."""
    items = [
        (as_string(todo.get("content")), todo.get("status") == "completed")
        for todo in as_objects(arguments.get("todos"))
    ]
    return content.build_todos(items, at)


class TaskList:
    """The to-do list that `TaskCreate` and `TaskUpdate` change one item at a time."""

    def __init__(self, path: Path, memory: Json) -> None:
        """Resume from the parser's `memory`, which has each task's offset and whether it is done."""
        self._path = path
        self._tasks: dict[str, list[int]] = memory.setdefault("tasks", {})
        self._subjects: dict[int, str] = {}  # by offset

    def apply(self, data: Json, offset: int, at: int | None) -> ParsedMessage | None:
        """Apply the result of either tool, at `offset`. Return the list if that changed it."""
        details = as_object(data.get("toolUseResult"))
        status = as_object(details.get("statusChange")).get("to")
        task_id = str(details.get("taskId"))
        if created := as_object(details.get("task")):
            self._tasks[str(created.get("id"))] = [offset, False]
            self._subjects[offset] = as_string(created.get("subject"))
            if len(self._tasks) > _MAX_TASKS:
                del self._tasks[next(iter(self._tasks))]
        elif task_id not in self._tasks or not status:
            return None
        elif status == "deleted":
            del self._tasks[task_id]
        else:
            self._tasks[task_id][1] = status == "completed"
        items = [(self._read_subject(start), bool(done)) for start, done in self._tasks.values()]
        return content.build_todos(items, at)

    def _read_subject(self, offset: int) -> str:
        """Return the subject of the task that was created at `offset`, reading it only once."""
        if offset not in self._subjects:
            details = as_object(records.read_record_at(self._path, offset).get("toolUseResult"))
            self._subjects[offset] = as_string(as_object(details.get("task")).get("subject"))
        return self._subjects[offset]
