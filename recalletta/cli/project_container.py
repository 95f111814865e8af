"""`recalletta project container`."""

from typing import Annotated

import msgspec
import typer

from recalletta import config as settings
from recalletta.actions import daemon_control
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json, Project
from recalletta.protocol import ContainerName, Link
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.text import printable, storable


def container(
    name: Annotated[
        str | None, typer.Argument(metavar="[CONTAINER]", help="Else list the linked ones.")
    ] = None,
    project: ProjectName = None,
    remove: Annotated[bool, typer.Option("--remove", help="Unlink it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let an assistant's container and a project's coding agents share their memory."""
    from recalletta.sync import container_links

    if name is None and remove:
        raise UsageError("Name the container to unlink.", fix="recalletta project container")
    name, config = name if name is None else _checked(name), settings.load()
    with Store() as store:
        known = [_json(store, link) for link in container_links.ask(store)]
        if project and (remove or name is None):
            wanted = options.named_project(store, config, project).id
            known = [link for link in known if link["project_id"] == wanted]
        if name is None:
            return _list(known, as_json)
        before = next((link for link in known if link["container"] == name), None)
        if remove and not before:
            raise RecallettaError(
                f"{printable(name)} is not linked{' to that project' * bool(project)}.",
                fix="recalletta project container",
            )
        if not remove:
            invoker.require_user("let an assistant read a project")
        target = None if remove else _uploadable(options.taken_project(store, config, project))
        shown = _json(store, container_links.put(store, name, target))
    daemon_control.wake()
    lines = []
    if before and before["project_id"] != shown["project_id"]:
        lines.append(
            f"Unlinked {name} from {before['project'] or before['project_id']}. "
            "Its entries there are erased, and the assistant keeps its memories."
        )
    if target:
        lines += [
            f"Linked {name} to {target.name}.",
            "The assistant now finds the project's active rules, entries and sessions.",
            "Its memories become entries under assistant/, which whoever you share the project with "
            "can read.",
        ]
    return output.result(as_json, shown, *lines)


def _checked(name: str) -> str:
    try:
        return str(msgspec.convert(storable(name).strip(), ContainerName))
    except msgspec.ValidationError:
        raise UsageError("A container's name has 1 to 128 characters.") from None


def _uploadable(project: Project) -> Project:
    if project.local_only:
        raise RecallettaError(
            f"{project.name} is local-only, so it is never uploaded. Nothing was linked.",
            fix=f"recalletta project set {project.name} --no-local-only",
        )
    return project


def _json(store: Store, link: Link) -> Json:
    """`project` is null where this machine does not know it."""
    known = projects.get(store, link.project) if link.project else None
    return {
        "container": link.container,
        "project": known.name if known else None,
        "project_id": known.id if known else link.project,
    }


def _list(known: list[Json], as_json: bool) -> None:
    if as_json:
        output.as_json(known)
    elif known:
        rows = [(link["container"], link["project"] or link["project_id"]) for link in known]
        output.table(rows, ("bold",))
    else:
        output.note("No container is linked.")
