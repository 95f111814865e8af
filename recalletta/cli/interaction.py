"""The terminal's side of an action that informs or asks the user."""

from recalletta.actions.interaction import Interaction
from recalletta.cli import invoker, output


def use_terminal(*, yes: bool = False) -> Interaction:
    """Return callbacks that inform and ask on the terminal.

    `yes` answers every confirmation, but not the check that the caller is the user.
    """
    return Interaction(
        notify=output.print_stderr,
        confirm=lambda question: output.confirm(question, yes),
        require_user=invoker.require_user,
        progress=output.show_progress,
    )
