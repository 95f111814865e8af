"""`recalletta correct` and `review`, which make rules."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.actions.rules import (
    add_candidate,
    add_rule,
)
from recalletta.cli import invoker, options, output, viewer
from recalletta.cli.options import AsJson, ProjectName
from recalletta.cli.rule_table import print_change
from recalletta.config import Config
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID_LENGTH
from recalletta.rules import lifecycle
from recalletta.store import projects
from recalletta.store.database import Store

app = typer.Typer()

Text = Annotated[list[str], typer.Argument(metavar="TEXT", help="The rule, in plain words.")]
Everywhere = Annotated[bool, typer.Option("--global", help="For all projects, not only this one.")]


def _find_or_create_project(
    store: Store, config: Config, project: str | None, everywhere: bool
) -> str | None:
    """Return the id of the project for a new rule: the one that `-r` names, or else this folder's.

    A project that does not exist yet is created. Return None for `everywhere` (`--global`), and
    raise UsageError if `project` is given too.
    """
    if everywhere and project is not None:
        raise UsageError("Give -r or --global, not both. Nothing was saved.")
    if everywhere:
        return None
    if (
        project
        and not files.is_folder(project)
        and (expected := projects.create_expected(store, project))
    ):
        output.print_stderr(
            f"{expected.name} has no session yet. Its first one will get this rule."
        )
        return expected.id
    return options.find_or_register_project(store, config, project).id


@app.command()
def correct(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a rule that every agent is given from now on, in this project.

    It may supersede or reword an active rule. When an agent runs this, it only makes a candidate,
    which you confirm.
    """
    if not invoker.verify_user(f"Make this a rule: {lifecycle.flatten(' '.join(text))}?"):
        _propose_rule(text, project, everywhere, as_json, "agent")
        return
    config = settings.load()
    with Store() as store:
        with store.transaction():
            words = lifecycle.clean_text(store, config, " ".join(text))
            project_id = _find_or_create_project(store, config, project, everywhere)
            change = add_rule(store, config, words, project_id)
        print_change(store, config, change, as_json)


@app.command()
def review(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a candidate rule for this project from code-review feedback."""
    _propose_rule(
        text, project, everywhere, as_json, "agent" if invoker.detect_agent() else "review"
    )


def _propose_rule(
    text: list[str], project: str | None, everywhere: bool, as_json: bool, source: str
) -> None:
    """Store a candidate rule, print it and, unless it is already active, say how the user confirms
    it.

    It is for `project`, this folder's if that is None, or all projects with `everywhere`. `source`
    is "agent" or "review". An agent's rule for all projects stays in its project if that is
    private. Raise if an agent may not write there.
    """
    config = settings.load()
    with Store() as store:
        with store.transaction():  # so that a refusal leaves no new project behind
            words = lifecycle.clean_text(store, config, " ".join(text))
            project_id = _find_or_create_project(store, config, project, everywhere)
            if source == "agent" and everywhere:  # a private project's rule stays in that project
                here = projects.find_for_folder(
                    store, projects.inspect_folder(config, options.get_cwd())
                )
                project_id = here.id if here and projects.is_private(store, here.id) else None
            viewer.require_may_write(store, config, project_id)
            change = add_candidate(store, config, words, project_id, source)
        print_change(store, config, change, as_json)
    if change.rule.status == "active":
        return
    command = f"recalletta confirm {change.rule.id[:SHORT_ID_LENGTH]}"
    if source == "agent":
        output.print_stderr(
            f"It is not in force until the user runs, in their own terminal: {command}"
        )
    else:
        output.print_stderr(f"To make it active: {command}")
