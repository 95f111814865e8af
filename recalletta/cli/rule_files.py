"""Rules and a repository's files: `scan` and `publish`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson
from recalletta.cli.rules import row
from recalletta.cli.viewer import described_rules
from recalletta.errors import RecallettaError
from recalletta.rules import instruction_files
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.rules import Rule
from recalletta.text import plural, storable

app = typer.Typer()

_PUBLISHED = "AGENTS.md"
_SHARED_FILE = 0o644


@app.command()
def scan(
    path: Annotated[Path | None, typer.Argument(help="A repository. Else this one.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Activate what is found, unless it is risky.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find rules in a repository's tooling and in its instruction files for agents."""
    from recalletta.rules import scan as rules_scan

    if path and not path.is_dir():
        raise RecallettaError(f"{path} is not a folder. Nothing was scanned.")
    config = settings.load()
    where = projects.place(config, str(path or options.cwd()))
    with Store() as store:
        if not policy.current(store, config).allows(where.folder):
            raise RecallettaError(
                "Memory is paused, or this folder is excluded. Nothing was scanned.",
                fix="recalletta status",
            )
        options.known_project(store, config, where.folder)  # refuses an agent from outside
        cut = f"Only the first {instruction_files.READ_BYTES // 2**10} KiB of"
        found = rules_scan.findings(
            where.root, lambda name: output.note(f"{cut} {name} were read.")
        )
        if len(found) > rules_scan.MOST_RULES:
            output.note(f"Only the first {rules_scan.MOST_RULES} of {len(found):,} were taken.")
        project = projects.register(store, where).id if found else ""
        scanned = rules_scan.propose(store, config, project, found)
        waiting = (rule for rule in scanned if rule.status == "candidate")
        ready = [rule for rule in waiting if not rules_scan.obstacle(store, rule, scanned)]
        yes = _is_agreed(ready, yes=yes)
        shown = described_rules(store, rules_scan.activate(store, scanned) if yes else scanned)
    if as_json:
        output.as_json(shown)
    else:
        output.table([row(each) for each in shown], ("bold", "", "dim"))
    if not shown:
        output.note(f"No rules were found in {where.root}.")
    elif ready and not yes and invoker.agent():
        command = shlex.join(["recalletta", "scan", where.root])
        output.note(f"They are not in force until the user runs, in their own terminal: {command}")
    elif ready and not yes:
        output.note("To activate them: `recalletta scan --yes`, or one by one with `confirm ID`.")
    elif any(each["status"] == "candidate" for each in shown):
        output.note("A risky or contradicting candidate needs `recalletta confirm ID`.")


def _is_agreed(ready: list[Rule], *, yes: bool) -> bool:
    """Whether the user wants these candidates active. An agent's `--yes` does not count."""
    if not ready:
        return False
    question = f"Give every agent {plural(len(ready), 'rule')} from this repository?"
    is_agent = invoker.agent() is not None
    if output.is_interactive() and (is_agent or not yes):
        for rule in ready:
            output.note(f"- {rule.text}  ", (f"({rule.file})", "dim"))
    if yes or is_agent:
        return invoker.is_user(question)
    return output.is_interactive() and output.agrees(question)


@app.command()
def publish(
    path: Annotated[
        Path | None, typer.Argument(help="A file, or a folder. Else this repository's AGENTS.md.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the active rules to one marked block of AGENTS.md, leaving the rest as it is."""
    from recalletta.context.rules import in_force
    from recalletta.install import settings_file

    config = settings.load()
    here = projects.place(config, options.cwd())
    target = (path or Path(here.root)).absolute()
    target = target / _PUBLISHED if target.is_dir() else target
    if not target.parent.is_dir():
        raise RecallettaError(f"There is no folder {target.parent}. Nothing was written.")
    where = projects.place(config, str(target.parent))
    # A repository's author may have aimed the link at a shell's start-up file or a git hook.
    real = Path(files.canonical(target))
    is_beside = files.is_within(str(real), where.root) and ".git" not in real.parts
    if target.is_symlink() and not (is_beside and real.suffix.lower() in (".md", ".mdc")):
        raise RecallettaError(
            f"{target} is a link to {real}, which is no Markdown file of this repository. "
            "Nothing was written.",
            fix="if you mean that file, name it: recalletta publish FILE",
        )
    with Store() as store:
        project = projects.at(store, where) or (
            None if where.checkout else projects.at(store, here)
        )
        if project and project.id in options.hidden_projects(store, config):
            invoker.require_user("publish a private project's rules from outside it")
        active = in_force(store, project.id if project else None)
    own = {
        os.path.realpath(target): instruction_files.without_block(
            instruction_files.read(str(target))
        )
    }
    chosen = sorted(
        instruction_files.not_in(own, where, active), key=lambda r: (r.created_at, r.text)
    )
    before = settings_file.read(target)
    try:
        after = instruction_files.published(before or b"", [rule.text for rule in chosen])
    except ValueError as error:
        raise settings_file.Unusable(target, error) from None
    if is_changed := after != (before or b""):
        settings_file.require_writable(target)
        files.replace(target, after)
        if before is None:
            target.chmod(_SHARED_FILE)
    shown = {"path": storable(str(target)), "rules": len(chosen), "changed": is_changed}
    outcome = "written to" if is_changed else "already in"
    said = f"{plural(len(chosen), 'rule')} {outcome} {shown['path']}"
    output.result(as_json, shown, said if chosen or is_changed else "There is no rule to publish.")
