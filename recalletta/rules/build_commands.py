"""Infers from a repository's files how to install, test and lint it. Nothing is run."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

Fact = tuple[str, str]  # a rule, and the file that shows it
Read = Callable[[str], str]  # returns the text of a file of the repository, or ""

_NODE = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_PYTHON = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
# The job, the tool, its command, and the files that show that the tool is used.
_PYTHON_TOOLS = (
    ("test", "pytest", "pytest", ("pytest.ini", "conftest.py", "tests/conftest.py")),
    ("lint", "ruff", "ruff check", ("ruff.toml", ".ruff.toml")),
    ("lint", "flake8", "flake8", (".flake8",)),
)
# A file, and the job and the command that it implies.
_COMMANDS = (
    ("Cargo.toml", "test", "cargo test"),
    ("Cargo.toml", "lint", "cargo clippy"),
    ("go.mod", "test", "go test ./..."),
    ("go.mod", "lint", "go vet ./..."),
    ("gradlew", "test", "./gradlew test"),
    ("pom.xml", "test", "mvn test"),
    (".rspec", "test", "bundle exec rspec"),
    (".rubocop.yml", "lint", "bundle exec rubocop"),
)
_RUNNERS = {"Makefile": "make", "justfile": "just"}
_CI = {
    ".github/workflows": "GitHub Actions",
    ".gitlab-ci.yml": "GitLab CI",
    ".circleci/config.yml": "CircleCI",
    "Jenkinsfile": "Jenkins",
    "azure-pipelines.yml": "Azure Pipelines",
}
JOB_RULES = {
    "test": "Run the tests with `{}`",
    "lint": "Lint with `{}`",
    "typecheck": "Check types with `{}`",
    "format": "Format with `{}`",
    "build": "Build with `{}`",
}
_COMMAND_RULE = re.compile(r"([^`]+ with )`[^`]+`")
_MANAGER = "Use {} as the package manager"


class UsedCommand(NamedTuple):
    """A command that passed in a project's sessions."""

    job: str
    command: str
    folder: str  # "" for the project's root
    session: str  # the latest in which it passed

    @property
    def rule(self) -> str:
        """Return the rule that tells an agent to do the job with this command."""
        text = JOB_RULES[self.job].format(self.command)
        return f"In {self.folder}/, {text[0].lower()}{text[1:]}" if self.folder else text


def name_rival_commands(one: str, other: str) -> bool:
    """Return whether two rules, as a scan words them, give different commands for the same job."""
    job = find_job(one)
    return bool(job and job == find_job(other) and one != other)


def find_job(rule: str) -> str | None:
    """Return the words before the command in a rule such as "Lint with `ruff`", or else None."""
    found = _COMMAND_RULE.fullmatch(rule)
    return found[1] if found else None


def infer_rules(root: Path, read: Read) -> Iterator[Fact]:
    """Yield (rule, file) for the repository's package manager, test and lint commands, and CI."""
    yield from _infer_node_rules(root, read)
    yield from _infer_python_rules(root, read)
    for name, job, command in _COMMANDS:
        if (root / name).is_file():
            yield JOB_RULES[job].format(command), name
    for name, runner in _RUNNERS.items():
        for job in dict.fromkeys(re.findall(r"^(test|lint) *:(?!=)", read(name), re.MULTILINE)):
            yield JOB_RULES[job].format(f"{runner} {job}"), name
    for name, service in _CI.items():
        if (root / name).exists():
            yield f"CI is {service}, set up in {name}", name


def _find_lock_file(root: Path, managers: dict[str, str]) -> Fact | None:
    """Return (package manager, lock file) for the first lock file that exists, or None."""
    return next(((tool, name) for name, tool in managers.items() if (root / name).is_file()), None)


def _infer_node_rules(root: Path, read: Read) -> Iterator[Fact]:
    """Yield (rule, file) for a Node project's package manager and its test and lint scripts."""
    try:
        package = json.loads(read("package.json"))
    except (ValueError, RecursionError):
        package = None
    package = package if isinstance(package, dict) else {}
    named = str(package.get("packageManager")).partition("@")[0]
    manager = (named, "package.json") if named in _NODE.values() else _find_lock_file(root, _NODE)
    if manager:
        yield _MANAGER.format(manager[0]), manager[1]
    tool = manager[0] if manager else "npm"
    scripts = package.get("scripts")
    for job in ("test", "lint"):
        script = scripts.get(job) if isinstance(scripts, dict) else None
        if script and "no test specified" not in str(script):
            is_short = job == "test" and tool != "bun"  # `bun test` is bun's own runner
            command = f"{tool} {job}" if is_short else f"{tool} run {job}"
            yield JOB_RULES[job].format(command), "package.json"


def _infer_python_rules(root: Path, read: Read) -> Iterator[Fact]:
    """Yield (rule, file) for a Python project's package manager and its test and lint tools."""
    if manager := _find_lock_file(root, _PYTHON):
        yield _MANAGER.format(manager[0]), manager[1]
    runner = f"{manager[0]} run " if manager else ""
    for job, tool, command, own_files in _PYTHON_TOOLS:
        sources = [name for name in _PYTHON_SETTINGS if re.search(rf"\b{tool}\b", read(name))]
        sources += [name for name in own_files if (root / name).is_file()]
        if sources:
            yield JOB_RULES[job].format(runner + command), sources[0]
