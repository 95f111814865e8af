"""The callbacks through which an action informs or asks the user while it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

# Shows a named stage of work. What it yields takes how much is done, and of how much.
ShowProgress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
# Raises unless the user, and not an agent, is asking. Its text completes "Only the user can …".
RequireUser = Callable[[str], None]


@dataclass(frozen=True)
class Interaction:
    """The ways to reach the user, which a front end supplies to an action that needs several."""

    notify: Callable[[str], None]  # shows a remark or a warning at once
    confirm: Callable[[str], None]  # raises unless the user says yes to the question
    require_user: RequireUser
    progress: ShowProgress
