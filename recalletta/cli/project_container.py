"""The command `project container`."""

from typing import Annotated

import typer

from recalletta import config
from recalletta.actions import containers
from recalletta.actions.containers import ContainerLink
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.store.database import Store
from recalletta.text import to_printable


def container(
    name: Annotated[
        str | None, typer.Argument(metavar="[CONTAINER]", help="Else list the linked ones.")
    ] = None,
    project: ProjectName = None,
    remove: Annotated[bool, typer.Option("--remove", help="Unlink it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let an assistant's container and a project's coding agents share their memory.

    It links the container on the service to this project, unless -r names another. An agent may not
    do this. Unlinking erases the entries that were made from the container's memories.
    """
    if name is not None:
        name = containers.parse_container_name(name)
    elif remove:
        raise UsageError("Name the container to unlink.", fix="recalletta project container")
    settings = config.load()
    with Store() as store:
        hidden = options.list_hidden_projects(store, settings)
        links = [link for link in containers.list_links(store) if link.project_id not in hidden]
        if project and (remove or name is None):
            project_id = options.find_visible_project(store, settings, project).id
            links = [link for link in links if link.project_id == project_id]
        if name is None:
            _print_links(links, as_json)
            return
        before = next((link for link in links if link.container == name), None)
        target = None
        if not remove:
            invoker.require_user("let an assistant read a project")
            target = options.find_or_register_project(store, settings, project)
        elif not before:
            where = " to that project" if project else ""
            raise RecallettaError(
                f"{to_printable(name)} is not linked{where}.", fix="recalletta project container"
            )
        after = containers.set_link(store, name, target)
    lines = []
    if before and before.project_id != after.project_id:
        lines.append(
            f"Unlinked {name} from {before.project or before.project_id}. "
            "Its entries there are erased, and the assistant keeps its memories."
        )
    if target:
        lines += [
            f"Linked {name} to {target.name}.",
            "The assistant now finds the project's active rules, entries and sessions.",
            "Its memories become entries under assistant/, which whoever you share the project with "
            "can read.",
        ]
    output.print_result(as_json, after._asdict(), *lines)


def _print_links(links: list[ContainerLink], as_json: bool) -> None:
    """Print each linked container with its project, as JSON or as a table."""
    if as_json:
        output.print_json([link._asdict() for link in links])
    elif links:
        rows = [(link.container, link.project or link.project_id or "") for link in links]
        output.print_table(rows, ("bold",))
    else:
        output.print_stderr("No container is linked.")
