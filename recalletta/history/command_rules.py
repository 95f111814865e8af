"""Chooses the working commands that `scan` may propose as rules.

An agent wrote them, so only plain and harmless ones are chosen, and each is only a candidate.
"""

import os
import re
from dataclasses import replace

from recalletta.history import working_commands
from recalletta.history.working_commands import WorkingCommand
from recalletta.rules.build_commands import JOB_RULES, UsedCommand
from recalletta.rules.nlp import risk
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_MIN_SUCCESSES = 2
_MAX_FOLDERS = 3  # for each job
_MIN_SHARE = 0.1  # of the weight of the job's most used command
# Words with nothing that a shell would expand, and so no quote, variable or mark of a secret.
_PLAIN = re.compile(r"[\w@+=:,./ -]{1,120}(?: && [\w@+=:,./ -]{1,120})?", re.ASCII)
_OUTSIDE_PATH = re.compile(r"(?:^|[ =:,])(?:-\w)?/(?!/\.\.\.)|(?<!\.)\.\.(?!\.)|://")
# Tasks and options that delete, overwrite what is expected, or reach beyond this machine.
_DESTRUCTIVE = re.compile(
    r"""(?<![a-z])(?:clean|reset|drop|delete|remove|prune|purge|wipe|destroy|nuke|truncate|down|deploy
    |publish|push|upload|prod|production|live|force|unsafe|update)(?![a-z])|\ -u\b|snapshot""",
    re.IGNORECASE | re.VERBOSE,
)


def list_proposable(store: Store, scope: Scope, root: str) -> list[UsedCommand]:
    """Return the most used command for each job, in the project's root and in its main subfolders.

    Only the user's own sessions in `scope` count, and no folder that is no longer under `root`.
    """
    commands = working_commands.list_all(store, replace(scope, own_only=True))
    chosen = []
    for job in JOB_RULES:
        of_job = [command for command in commands if command.run.kind.job == job]
        by_folder: dict[str, UsedCommand] = {}
        for command in filter(_is_proposable, of_job):
            run = command.run
            is_usual = command.weight >= _MIN_SHARE * of_job[0].weight
            is_repeat = any(run.command == other.command for other in by_folder.values())
            if is_usual and not is_repeat and os.path.isdir(os.path.join(root, run.folder)):
                used = UsedCommand(job, run.command, run.folder, run.session.id)
                by_folder.setdefault(run.folder, used)
        chosen += list(by_folder.values())[:_MAX_FOLDERS]
    return chosen


def _is_proposable(command: WorkingCommand) -> bool:
    """Return whether a command has passed repeatedly, covers the whole project, works on any machine
    and does no harm.
    """
    text = f"{command.run.command} {command.run.folder}"
    return bool(
        command.successes >= _MIN_SUCCESSES
        and not command.run.kind.is_narrow
        and _PLAIN.fullmatch(text)
        and not (_OUTSIDE_PATH.search(text) or _DESTRUCTIVE.search(text) or risk.is_risky(text))
    )
