"""`recalletta scan` and `publish`, which read rules from a repository and write them to it."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.actions import rule_files
from recalletta.actions.rules import describe_rules
from recalletta.cli import invoker, options, output, viewer
from recalletta.cli.options import AsJson
from recalletta.cli.rule_table import print_table
from recalletta.errors import RecallettaError
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.text import plural, to_storable

app = typer.Typer()


@app.command()
def scan(
    path: Annotated[Path | None, typer.Argument(help="A repository. Else this one.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Activate what is found, unless it is risky.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find rules in a repository's tooling and in its instruction files for agents.

    Commands that passed in its sessions replace guesses from the tooling. The rules are stored as
    candidates. Those that are not risky or contradicting become active if you agree.
    """
    from recalletta.rules.scan import activate

    if path and not path.is_dir():
        raise RecallettaError(f"{path} is not a folder. Nothing was scanned.")
    config = settings.load()
    place = projects.inspect_folder(config, str(path or options.get_cwd()))
    with Store() as store:
        rule_files.require_scannable(store, config, place)
        options.find_project_id(store, config, place.folder)  # refuses an agent from outside
        result = rule_files.scan_repository(store, config, place, output.print_stderr)
        is_agreed = _confirm_activation(result.ready, yes=yes)
        scanned = activate(store, result.rules) if is_agreed else result.rules
        described = describe_rules(store, scanned, viewer.get_visible_scope(store, config))
    if as_json:
        output.print_json(described)
    else:
        print_table(described)
    if not scanned:
        output.print_stderr(f"No rules were found in {place.root}.")
    elif result.ready and not is_agreed and invoker.detect_agent():
        command = shlex.join(["recalletta", "scan", place.root])
        output.print_stderr(
            f"They are not in force until the user runs, in their own terminal: {command}"
        )
    elif result.ready and not is_agreed:
        output.print_stderr(
            "To activate them: `recalletta scan --yes`, or one by one with `confirm ID`."
        )
    elif any(rule.status == "candidate" for rule in scanned):
        output.print_stderr("A risky or contradicting candidate needs `recalletta confirm ID`.")


def _confirm_activation(ready: list[RuleRow], *, yes: bool) -> bool:
    """Return whether the user wants these candidates active, listing them and asking on a terminal.

    `yes` skips the question, except below an agent or editor. With no candidates, or no way to ask,
    the result is False.
    """
    if not ready:
        return False
    question = f"Give every agent {plural(len(ready), 'rule')} from this repository?"
    is_agent = invoker.detect_agent() is not None
    if output.is_interactive() and (is_agent or not yes):
        for rule in ready:
            output.print_stderr(
                f"- {rule.text}  ", (f"({rule.file or 'passed in your sessions'})", "dim")
            )
    if yes or is_agent:
        return invoker.verify_user(question)
    return output.is_interactive() and output.ask_yes_or_no(question)


@app.command()
def publish(
    path: Annotated[
        Path | None, typer.Argument(help="A file, or a folder. Else this repository's AGENTS.md.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the project's active rules to one marked block of AGENTS.md, leaving the rest as it is.

    Global rules are included, and rules that the file already states are not.
    """
    config = settings.load()
    here = projects.inspect_folder(config, options.get_cwd())
    file = rule_files.resolve_publish_file(config, path or Path(here.root))
    with Store() as store:
        project = rule_files.find_publish_project(store, config, file, here)
        if project and project.id in options.list_hidden_projects(store, config):
            invoker.require_user("publish a private project's rules from outside it")
        result = rule_files.publish_rules(store, config, project.id if project else None, file)
    name = to_storable(str(file))
    if result.is_changed:
        line = f"{plural(result.rule_count, 'rule')} written to {name}"
    elif result.rule_count:
        line = f"{plural(result.rule_count, 'rule')} already in {name}"
    else:
        line = "There is no rule to publish."
    result_json = {"path": name, "rules": result.rule_count, "changed": result.is_changed}
    output.print_result(as_json, result_json, line)
