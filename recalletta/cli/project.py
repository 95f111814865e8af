"""The `project` commands that list and change projects. Those about sharing are only added here."""

from typing import Annotated

import typer

from recalletta import config, files
from recalletta.actions.projects import (
    describe_project,
    link_project,
    merge_projects,
    rename_project,
    set_privacy,
)
from recalletta.cli import options, output, pin_proposals, project_container, received_shares, share
from recalletta.cli.interaction import use_terminal
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.text import plural

app = typer.Typer()
group = typer.Typer(help="List, mend, share and keep apart projects.", no_args_is_help=True)
app.add_typer(group, name="project")
for command in (
    share.share,
    received_shares.accept,
    share.unshare,
    received_shares.leave,
    share.shares,
):
    group.command()(command)

ProjectArgument = Annotated[
    str, typer.Argument(help="A project: owner/repo, its name or a folder.")
]


def _format_flags(data: Json) -> str:
    """Return a project's privacy flags in words, or an empty string if it has none."""
    flags = []
    if data["local_only"]:
        flags.append("local only")
    if data["isolated"]:
        flags.append("isolated")
    return ", ".join(flags)


def _format_row(data: Json) -> tuple[str, str, str]:
    """Return a project's row in the list: its name, number of sessions and privacy flags."""
    return data["name"], plural(data["sessions"], "session"), _format_flags(data)


@group.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the projects, each with its number of sessions and whether it is local-only or isolated."""
    with Store() as store:
        hidden = options.list_hidden_projects(store, config.load())
        data = [
            describe_project(store, each)
            for each in projects.select(store)
            if each.id not in hidden
        ]
    if as_json:
        output.print_json(data)
    else:
        output.print_table([_format_row(project) for project in data], ("bold", "dim"))


@group.command("set")
def set_flags(
    name: Annotated[
        str | None, typer.Argument(metavar="[PROJECT]", help="Else this folder's.")
    ] = None,
    project: ProjectName = None,
    local_only: Annotated[
        bool | None,
        typer.Option("--local-only/--no-local-only", help="No machine of yours uploads it."),
    ] = None,
    isolated: Annotated[
        bool | None,
        typer.Option("--isolated/--no-isolated", help="Keep it out of other projects' results."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Set whether a project is local-only or isolated.

    Projects inside it may become as private. Only you, not an agent, may make a project less
    private.
    """
    if (local_only is None and isolated is None) or (name and project):
        raise UsageError(
            "Give one project at most, and --local-only, --isolated or their --no- forms."
        )
    with Store() as store:
        settings = config.load()
        argument = name or project or options.get_cwd()
        if files.is_folder(argument):
            chosen = projects.register_folder(store, projects.inspect_folder(settings, argument))
        else:
            chosen = options.find_any_project(store, settings, argument)
        user = use_terminal(yes=yes)
        change = set_privacy(store, chosen, user, local_only=local_only, isolated=isolated)
        data = describe_project(store, change.project)
    if change.inherited:
        names = ", ".join(other.name for other in change.inherited)
        output.print_stderr(f"These projects lie inside it, and are now as private: {names}.")
    if change.stays_on_service:
        output.print_stderr(
            "What was uploaded before stays on the service; `recalletta forget` erases it."
        )
    if change.not_local_only:
        names = ", ".join(other.name for other in change.not_local_only)
        output.print_stderr(f"These projects lie inside it, and are not local-only: {names}.")
    output.print_result(as_json, data, "  ".join(_format_row(data)).rstrip())


@group.command()
def show(
    name: Annotated[
        str | None, typer.Argument(metavar="[PROJECT]", help="Else this folder's.")
    ] = None,
    project: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Show a project, with the remotes and folders that it is known by."""
    with Store() as store:
        chosen = options.find_visible_project(
            store, config.load(), name or project or options.get_cwd()
        )
        data = describe_project(store, chosen)
    if as_json:
        output.print_json(data)
        return
    rows = [("Project", data["name"]), ("Id", data["id"])]
    rows += [("Remote", remote) for remote in data["remotes"]]
    rows += [("Folder", folder) for folder in data["folders"]]
    rows += [("Sessions", f"{data['sessions']:,}"), ("Entries", f"{data['entries']:,}")]
    if flags := _format_flags(data):
        rows.append(("Kept", flags))
    output.print_table(rows, ("dim",))


@group.command()
def rename(project: ProjectArgument, name: str, as_json: AsJson = False) -> None:
    """Give a project another name."""
    settings = config.load()
    with Store() as store:
        before = options.find_any_project(store, settings, project)
        data = describe_project(store, rename_project(store, settings, before, name))
    output.print_result(as_json, data, f"Renamed {before.name} to {data['name']}.")


@group.command()
def merge(
    source: ProjectArgument, target: ProjectArgument, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Move all of SOURCE into TARGET, its future sessions too. This cannot be undone."""
    settings = config.load()
    with Store() as store:
        absorbed = options.find_any_project(store, settings, source)
        survivor = options.find_any_project(store, settings, target)
        if absorbed.id == survivor.id:
            raise RecallettaError(f"Both are the project {survivor.name}. Nothing was changed.")
        pin_proposals.guard_merge(store, absorbed, survivor)
        merged = merge_projects(store, settings, absorbed, survivor, use_terminal(yes=yes))
        data = describe_project(store, merged)
    summary = f"Merged {absorbed.name} into {survivor.name}."
    if flags := _format_flags(data):
        summary += f" It is {flags}."
    output.print_result(as_json, data, summary)


@group.command()
def link(
    project: ProjectArgument,
    place: Annotated[
        str | None, typer.Argument(metavar="[FOLDER|REMOTE]", help="Else this folder.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make later sessions in a folder, or in any clone of a remote, belong to a project."""
    settings = config.load()
    with Store() as store:
        target = options.find_any_project(store, settings, project)
        added = link_project(
            store, settings, target, place or options.get_cwd(), use_terminal(yes=yes)
        )
        data = describe_project(store, added.project)
    if former := added.former_project:
        output.print_stderr(
            f"Earlier sessions stay in {former.name}; `recalletta project merge` moves them."
        )
    output.print_result(as_json, data, f"Linked {added.place} to {target.name}.")


group.command()(project_container.container)
