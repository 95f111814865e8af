"""`recalletta list` and `compile`, which show rules."""

from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.actions.rules import (
    describe_rules,
    find_overrides,
    list_rules,
)
from recalletta.cli import options, output, viewer
from recalletta.cli.options import AsJson, ProjectName
from recalletta.cli.rule_table import print_table
from recalletta.config import Config
from recalletta.store import kb, projects
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope

app = typer.Typer()

_STATUS_ORDER = ("active", "candidate", "superseded", "rejected")


def select_rules(store: Store, config: Config, project: str | None) -> list[RuleRow]:
    """Return the named project's rules and the global ones, or with None those of all visible
    projects.

    Rules of every status are included, the active ones first.
    """
    if project is None:
        scope = Scope(hidden_projects=options.build_scope(store, config, None).hidden_projects)
    else:
        scope = Scope(options.find_project_id(store, config, project) or kb.NO_PROJECT)
    visible = viewer.get_visible_scope(store, config)
    scope = replace(
        scope,
        hidden_projects=(*scope.hidden_projects, *visible.hidden_projects),
        hidden_sessions=visible.hidden_sessions,
    )
    return sorted(list_rules(store, scope), key=lambda rule: _STATUS_ORDER.index(rule.status))


def _resolve_folder(
    store: Store, config: Config, project: str | None
) -> projects.WorkingFolder | None:
    """Return the folder that `-r` names, the named project's main folder, or with None this folder.

    Return None for a project that has no folder on this machine.
    """
    if project is None or files.is_folder(project):
        return projects.inspect_folder(config, project or options.get_cwd())
    folder = projects.main_folder(store, options.find_visible_project(store, config, project).id)
    return projects.inspect_folder(config, folder) if folder else None


@app.command("list")
def list_all(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List the rules and candidates of all projects, or of the one that -r names.

    Global rules are always included, and superseded and rejected ones come last. Other folders'
    isolated projects are left out unless named.
    """
    config = settings.load()
    with Store() as store:
        listed = select_rules(store, config, project)
        project_id = None if project is None else options.find_project_id(store, config, project)
        overrides = find_overrides(store, listed, project_id)
        described = describe_rules(store, listed, viewer.get_visible_scope(store, config))
    for rule in described:
        rule["withheld_by"] = overrides.get(rule["id"])
    if as_json:
        output.print_json(described)
    elif described:
        print_table(described)
    else:
        output.print_stderr(
            'There are no rules yet. Make one: recalletta correct "Use pnpm, not npm"'
        )


@app.command("compile")
def compile_rules(
    project: ProjectName = None,
    query: Annotated[str, typer.Option(help="Add those that this prompt would bring.")] = "",
    include_candidates: Annotated[
        bool,
        typer.Option("--include-candidates", help="Add the candidates, which it is not given."),
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            help="Leave out what this agent reads from its own files.",
            autocompletion=options.list_agent_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show exactly the rules that an agent would be given here."""
    from recalletta import agents
    from recalletta.actions.context_preview import preview_rules

    config = settings.load()
    with Store() as store:
        preview = preview_rules(
            store,
            config,
            options.find_project_id(store, config, project),
            _resolve_folder(store, config, project),
            agents.get_agent(agent) if agent else None,
            query,
            include_candidates=include_candidates,
        )
        described = describe_rules(store, preview.rules, viewer.get_visible_scope(store, config))
    if not preview.is_enabled:
        output.print_stderr(
            "Agents are given nothing here: memory is paused, excluded or turned off."
        )
    elif not (as_json or preview.injects_any):
        output.print_stderr("An agent is given no rules here. `recalletta list` shows all of them.")
    output.print_result(as_json, described, *preview.lines)
