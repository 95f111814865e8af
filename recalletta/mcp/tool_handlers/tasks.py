"""The handlers of the tools with which a live agent does maintenance tasks."""

from recalletta.actions import tasks
from recalletta.maintenance.prompts import BadAnswer
from recalletta.mcp.tool_context import ToolContext
from recalletta.model import SHORT_ID_LENGTH
from recalletta.text import plural, to_printable, wrap_in_block


def claim_task(context: ToolContext) -> str:
    """Claim this project's next task, and return its instructions and material."""
    if not (claimed := tasks.claim_next_task(context.store, context.config, context.project_id)):
        return wrap_in_block("No task waits in this project.")
    task, prompt = claimed
    return wrap_in_block(
        f"Task {task.id[:SHORT_ID_LENGTH]} ({task.kind}) is yours for {tasks.CLAIM_MINUTES} minutes. "
        f"Give your answer to complete_task.\n{prompt.instructions}\n"
        f"Material, up to the end:\n{to_printable(prompt.material)}"
    )


def complete_task(context: ToolContext, id: str, answer: str) -> str:
    """Apply the answer to a claimed task, and report what was dropped and what still waits.

    A task that is already finished is left as it is. An unusable answer raises BadAnswer.
    """
    try:
        dropped = tasks.submit_answer(context.store, context.config, context.project_id, id, answer)
    except BadAnswer as error:
        error.fix = "call complete_task again, with the JSON that the task asked for"
        raise
    if dropped is None:
        return wrap_in_block("That task was finished before. Nothing was changed.")
    reply = "Done."
    if dropped:
        reply += f" Dropped, as the material does not bear it out: {plural(dropped, 'part')}."
    if backlog := tasks.count_backlog(context.store, context.config, context.project_id):
        reply += f" Still in the backlog: {plural(backlog, 'prompt')}."
    return wrap_in_block(reply)
