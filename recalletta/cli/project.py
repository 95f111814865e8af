"""`recalletta project`."""

from typing import Annotated

import typer
from msgspec.structs import replace

from recalletta import config as settings
from recalletta import files
from recalletta.actions import daemon_control
from recalletta.cli import invoker, options, output, pin_proposals, project_container, share
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json, Project
from recalletta.store import outbox, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import edit, inheritance
from recalletta.store.projects import local_only as local_only_choices
from recalletta.text import plural

app = typer.Typer()
group = typer.Typer(help="List, mend, share and keep apart projects.", no_args_is_help=True)
app.add_typer(group, name="project")
for command in (share.share, share.accept, share.unshare, share.leave, share.shares):
    group.command()(command)

_STAYS_SHARED = "What was uploaded stays readable, until `recalletta project unshare`."
_KEPT_BACK = "What was kept on this machine will be uploaded, and shared likewise."
_LINKS = "What is learned there from now on will be shared likewise."
_NARROWS = (
    "After the merge, each reader keeps only what they could read of both projects, which may be "
    "nothing. Only clones of one repository keep all their readers."
)

Named = Annotated[str, typer.Argument(help="A project: owner/repo, its name or a folder.")]


def _json(store: Store, project: Project) -> Json:
    return {
        "id": project.id,
        "name": project.name,
        "sessions": sessions.count(store, sessions.Scope(project.id)),
        "entries": store.value("SELECT count(*) FROM entries WHERE project = ?", project.id),
        "remotes": projects.remotes(project),
        "folders": projects.folders_here(store, project),
        "local_only": project.local_only,
        "isolated": project.isolated,
    }


def _row(shown: Json) -> tuple[str, str, str]:
    flags = ["local only"] * shown["local_only"] + ["isolated"] * shown["isolated"]
    return shown["name"], plural(shown["sessions"], "session"), ", ".join(flags)


@group.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the projects."""
    with Store() as store:
        hidden = options.hidden_projects(store, settings.load())
        shown = [_json(store, each) for each in projects.select(store) if each.id not in hidden]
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
        typer.Option("--local-only/--no-local-only", help="No machine of yours uploads it."),
    ] = None,
    isolated: Annotated[
        bool | None,
        typer.Option("--isolated/--no-isolated", help="Keep it out of other projects' results."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Change how a project is shared."""
    if (local_only is None and isolated is None) or (name and project):
        raise UsageError(
            "Give one project at most, and --local-only, --isolated or their --no- forms."
        )
    with Store() as store:
        config, spelling = settings.load(), name or project or options.cwd()
        if files.is_folder(spelling):
            before = projects.register(store, projects.place(config, spelling))
        else:
            before = options.any_project(store, config, spelling)
        if (before.local_only and local_only is False) or (before.isolated and isolated is False):
            invoker.require_user(f"make {before.name} less private")
        if local_only is not None and local_only != before.local_only:
            share.warn(store, before, _STAYS_SHARED if local_only else _KEPT_BACK, yes)
        shown = _json(store, _set(store, before, local_only, isolated))
        if inherited := inheritance.catch_up(store, again=True):
            names = ", ".join(other.name for other in inherited)
            output.note(f"These projects lie inside it, and are now as private: {names}.")
        if local_only and not before.local_only and outbox.is_open(store) and shown["sessions"]:
            output.note(
                "What was uploaded before stays on the service; `recalletta forget` erases it."
            )
        if local_only and (others := projects.shared_below(store, before)):
            names = ", ".join(other.name for other in others)
            output.note(f"These projects lie inside it, and are not local-only: {names}.")
    daemon_control.wake()
    output.result(as_json, shown, "  ".join(_row(shown)).rstrip())


def _set(store: Store, before: Project, local_only: bool | None, isolated: bool | None) -> Project:
    """Store the flags that were given. A choice that has arrived since `before` was read stays."""
    with store.transaction():
        if local_only:
            local_only_choices.choose(store, before)
        elif local_only is False and before.local_only:
            local_only_choices.withdraw(store, before)
        project = projects.get(store, before.id) or before
        flagged = project if isolated is None else replace(project, isolated=isolated)
        return projects.save(store, flagged)


def _is_guarded(store: Store, config: settings.Config, project: Project) -> bool:
    """Whether a project is private or excluded, so that joining it to more lets its text out."""
    folders = projects.folders_here(store, project)
    return project.is_private or not policy.of_settings(config).allows_folder(*folders)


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
        shown = _json(
            store, options.named_project(store, settings.load(), name or project or options.cwd())
        )
    if as_json:
        output.as_json(shown)
        return
    rows = [("Project", shown["name"]), ("Id", shown["id"])]
    rows += [("Remote", remote) for remote in shown["remotes"]]
    rows += [("Folder", folder) for folder in shown["folders"]]
    rows += [("Sessions", f"{shown['sessions']:,}"), ("Entries", f"{shown['entries']:,}")]
    output.table(rows + [("Kept", flags := _row(shown)[2])] * bool(flags), ("dim",))


@group.command()
def rename(project: Named, name: str, as_json: AsJson = False) -> None:
    """Give a project another name."""
    config = settings.load()
    with Store() as store:
        before = options.any_project(store, config, project)
        name = redaction.current(store, config).text(name)
        shown = _json(store, edit.rename(store, before, name))
    daemon_control.wake()
    output.result(as_json, shown, f"Renamed {before.name} to {shown['name']}.")


@group.command()
def merge(source: Named, target: Named, yes: Yes = False, as_json: AsJson = False) -> None:
    """Move all of SOURCE into TARGET, its future sessions too. This cannot be undone."""
    config = settings.load()
    with Store() as store:
        gone, kept = (options.any_project(store, config, name) for name in (source, target))
        if gone.id == kept.id:
            raise RecallettaError(f"Both are the project {kept.name}. Nothing was changed.")
        pin_proposals.guard_merge(store, gone, kept)
        is_shared = share.tell(store, [gone, kept], _NARROWS)
        if is_shared or _is_guarded(store, config, gone) or _is_guarded(store, config, kept):
            invoker.require_user("merge a project that is private, excluded or shared")
        output.confirm(f"Merge {gone.name} into {kept.name} for good?", yes)
        shown = _json(store, projects.merge(store, gone, kept))
    daemon_control.wake()
    flags = f" It is {_row(shown)[2]}." * bool(_row(shown)[2])
    output.result(as_json, shown, f"Merged {gone.name} into {kept.name}.{flags}")


@group.command()
def link(
    project: Named,
    place: Annotated[
        str | None, typer.Argument(metavar="[FOLDER|REMOTE]", help="Else this folder.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make later sessions in a folder, or in any clone of a remote, belong to a project."""
    config = settings.load()
    with Store() as store:
        target = options.any_project(store, config, project)
        is_shared = share.tell(store, [target], _LINKS)
        if is_shared or _is_guarded(store, config, target):
            invoker.require_user("link to a project that is private, excluded or shared")
        if is_shared:
            output.confirm("Go on?", yes)
        place, before = edit.link(store, config, target, place or options.cwd())
        shown = _json(store, projects.get(store, target.id) or target)
    daemon_control.wake()
    if before and before.id != target.id:
        output.note(
            f"Earlier sessions stay in {before.name}; `recalletta project merge` moves them."
        )
    output.result(as_json, shown, f"Linked {place} to {target.name}.")


group.command()(project_container.container)
