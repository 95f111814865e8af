"""`recalletta project`."""

import os
from typing import Annotated

import typer
from msgspec.structs import replace

from recalletta import config as settings
from recalletta.cli import options, output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.config import Config
from recalletta.daemon import control
from recalletta.errors import UsageError
from recalletta.model import Json, Project
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.text import plural

app = typer.Typer()
group = typer.Typer(help="List projects, and keep one private or apart.", no_args_is_help=True)
app.add_typer(group, name="project")


def _json(store: Store, project: Project) -> Json:
    return {
        "id": project.id,
        "name": project.name,
        "sessions": sessions.count(store, sessions.Scope(project.id)),
        "local_only": project.local_only,
        "isolated": project.isolated,
    }


def _row(shown: Json) -> tuple[str, str, str]:
    flags = ["local only"] * shown["local_only"] + ["isolated"] * shown["isolated"]
    return shown["name"], plural(shown["sessions"], "session"), ", ".join(flags)


def chosen(store: Store, config: Config, spelling: str | None) -> Project:
    """The named project, or this folder's. A folder becomes one before its first session."""
    if spelling is None or os.path.isdir(os.path.expanduser(spelling)):
        return projects.register(store, projects.place(config, spelling or options.cwd()))
    return projects.find(store, config, spelling)


@group.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the projects."""
    with Store() as store:
        shown = [_json(store, project) for project in projects.select(store)]
    if as_json:
        output.as_json(shown)
    else:
        output.table([_row(project) for project in shown], ("bold", "dim"))


@group.command("set")
def set_flags(
    name: Annotated[
        str | None, typer.Argument(metavar="[PROJECT]", help="Else this folder's.")
    ] = None,
    project: ProjectName = None,
    local_only: Annotated[
        bool | None,
        typer.Option("--local-only/--no-local-only", help="Remember it, but never upload it."),
    ] = None,
    isolated: Annotated[
        bool | None,
        typer.Option("--isolated/--no-isolated", help="Keep it out of other projects' results."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change how a project is shared."""
    flags = {k: v for k, v in (("local_only", local_only), ("isolated", isolated)) if v is not None}
    if not flags or (name and project):
        raise UsageError(
            "Give one project at most, and --local-only, --isolated or their --no- forms."
        )
    with Store() as store:
        before = chosen(store, settings.load(), name or project)
        shown = _json(store, projects.save(store, replace(before, **flags)))
        if local_only and not before.local_only and store.get("service") and shown["sessions"]:
            output.note(
                "What was uploaded before stays on the service; `recalletta forget` erases it."
            )
        if local_only and (others := projects.shared_below(store, before)):
            names = ", ".join(other.name for other in others)
            output.note(f"These projects lie inside it, and are not local-only: {names}.")
    control.wake()
    output.result(as_json, shown, "  ".join(_row(shown)).rstrip())
