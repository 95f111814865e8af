"""Scanning a repository's files for rules, and publishing the active rules to AGENTS.md."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from recalletta import files
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project
from recalletta.rules import instruction_files
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy import policy, visibility
from recalletta.store.projects import WorkingFolder
from recalletta.store.rules import RuleRow

_DEFAULT_FILE = "AGENTS.md"
_NEW_FILE_MODE = 0o644  # the file belongs to the repository, and is not private like our own


@dataclass(frozen=True)
class ScanResult:
    """The rules that a scan found."""

    rules: list[RuleRow]  # new candidates, and rules that were known already
    ready: list[RuleRow]  # the candidates that need no `confirm` of their own


@dataclass(frozen=True)
class PublishResult:
    """The outcome of publishing rules to a file."""

    rule_count: int
    is_changed: bool


def require_scannable(store: Store, config: Config, place: WorkingFolder) -> None:
    """Raise if memory is paused or the folder is excluded."""
    if not policy.load(store, config).allows(place.folder):
        raise RecallettaError(
            "Memory is paused, or this folder is excluded. Nothing was scanned.",
            fix="recalletta status",
        )


def scan_repository(
    store: Store, config: Config, place: WorkingFolder, warn: Callable[[str], object]
) -> ScanResult:
    """Store as candidates the rules in a repository's files and the commands that work in it, and say
    which are ready to activate.

    If any is found, the folder is registered as a project. `warn` is told of any limit that was
    hit.
    """
    from recalletta.history import command_rules
    from recalletta.rules import scan

    limit = f"{instruction_files.READ_BYTES // 2**10} KiB"
    findings = scan.find_rules(
        place.root, lambda name: warn(f"Only the first {limit} of {name} were read.")
    )
    if known := projects.find_for_folder(store, place):
        scope = visibility.agent_project_scope(store, config, known, ())
        used = command_rules.list_proposable(store, scope, place.root)
        findings = scan.prefer_used_commands(findings, used)
    if len(findings) > scan.MAX_RULES:
        warn(f"Only the first {scan.MAX_RULES} of {len(findings):,} were taken.")
    project = projects.register_folder(store, place).id if findings else ""
    scanned = scan.propose(store, config, project, findings)
    candidates = [rule for rule in scanned if rule.status == "candidate"]
    ready = [rule for rule in candidates if not scan.get_activation_obstacle(store, rule, scanned)]
    return ScanResult(scanned, ready)


def resolve_publish_file(config: Config, path: Path) -> Path:
    """Return the file to publish to: `path`, or AGENTS.md if `path` is a folder.

    Raise if its folder does not exist, or it is a symbolic link to anything but a Markdown file of
    the same repository.
    """
    file = path.absolute()
    if file.is_dir():
        file /= _DEFAULT_FILE
    if not file.parent.is_dir():
        raise RecallettaError(f"There is no folder {file.parent}. Nothing was written.")
    # A repository's author may have aimed the link at a shell's start-up file or a git hook.
    real = Path(files.canonical(file))
    root = projects.inspect_folder(config, str(file.parent)).root
    is_inside = files.is_within(str(real), root) and ".git" not in real.parts
    if file.is_symlink() and not (is_inside and real.suffix.lower() in (".md", ".mdc")):
        raise RecallettaError(
            f"{file} is a link to {real}, which is no Markdown file of this repository. "
            "Nothing was written.",
            fix="if you mean that file, name it: recalletta publish FILE",
        )
    return file


def find_publish_project(
    store: Store, config: Config, file: Path, here: WorkingFolder
) -> Project | None:
    """Return the project whose rules belong in `file`. Outside any, that is the one of `here`.

    A file in a repository that has no project yet gets None, and so only the global rules.
    """
    place = projects.inspect_folder(config, str(file.parent))
    if project := projects.find_for_folder(store, place):
        return project
    return None if place.checkout else projects.find_for_folder(store, here)


def publish_rules(store: Store, config: Config, project: str | None, file: Path) -> PublishResult:
    """Write the rules in force in a project, or with None the global ones, to our block in `file`.

    Rules that the rest of the file states are left out. The file is created if needed, and not
    written if nothing changes. Raise if it is not writable, or the block is malformed.
    """
    from recalletta.context.rules import list_in_force
    from recalletta.install import settings_file

    own_text = instruction_files.strip_block(instruction_files.read(str(file)))
    place = projects.inspect_folder(config, str(file.parent))
    missing = instruction_files.filter_not_in_files(
        {os.path.realpath(file): own_text}, place, list_in_force(store, project)
    )
    texts = [rule.text for rule in sorted(missing, key=lambda rule: (rule.created_at, rule.text))]
    before = settings_file.read(file)
    try:
        after = instruction_files.replace_block(before or b"", texts)
    except ValueError as error:
        raise settings_file.UnusableFile(file, error) from None
    is_changed = after != (before or b"")
    if is_changed:
        settings_file.require_writable(file)
        files.write_atomically(file, after)
        if before is None:
            file.chmod(_NEW_FILE_MODE)
    return PublishResult(len(texts), is_changed)
