"""The tools with which a live agent stands in for a provider."""

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.maintenance import prompts
from recalletta.mcp.caller import Call
from recalletta.model import SHORT_ID
from recalletta.store import tasks
from recalletta.store.tasks import Task
from recalletta.text import block, one_line, plural, printable

_CLAIM_MINUTES = 10


def claim_task(call: Call) -> str:
    for task in _here(call, tasks.waiting(call.store)):
        if not (brief := prompts.brief(call.store, call.config, task)):
            tasks.finish(call.store, task, None, "expired")
        elif tasks.claim(call.store, task, tasks.LIVE_AGENT, _CLAIM_MINUTES * times.MINUTE):
            return block(
                f"Task {task.id[:SHORT_ID]} ({task.kind}) is yours for {_CLAIM_MINUTES} minutes. "
                f"Give your answer to complete_task.\n{brief.instructions}\n"
                f"Material, up to the end:\n{printable(brief.material)}"
            )
    return block("No task waits in this project.")


def complete_task(call: Call, id: str, answer: str) -> str:
    wanted = id.strip().lower()
    named = tasks.select(call.store, "id BETWEEN ?1 AND ?1 || '~' AND attempts", wanted)
    if len(wanted) < SHORT_ID or len(found := _here(call, named)) != 1:
        problem = f"{one_line(id, 40)!r} is no claimed task of this project."
        raise RecallettaError(problem, fix="call claim_task")
    try:
        dropped = prompts.complete(call.store, call.config, found[0], tasks.LIVE_AGENT, answer)
    except prompts.BadAnswer as error:
        error.fix = "call complete_task again, with the JSON that the task asked for"
        raise
    if dropped is None:
        return block("That task was finished before. Nothing was changed.")
    left = _here(call, tasks.waiting(call.store, "kind = ?", tasks.EXTRACT))
    lines = ["Done."]
    lines += [f"Dropped, as the material does not bear it out: {plural(dropped, 'part')}."] * bool(
        dropped
    )
    lines += [f"Still in the backlog: {plural(len(left), 'prompt')}."] * bool(left)
    return block(" ".join(lines))


def _here(call: Call, found: list[Task]) -> list[Task]:
    project = call.project.id if call.project else None
    own = [task for task in found if tasks.project_of(call.store, task) == project]
    return tasks.permitted(call.store, call.config, own)
