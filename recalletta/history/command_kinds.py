"""Tells from a command's words which job it does, and which name its variants share."""

import posixpath
import re
from typing import NamedTuple

OTHER = "other"
# For each job, the words for it in the names of tasks and scripts.
JOB_WORDS = {
    "test": "test tests spec specs e2e unittest nextest coverage",
    "lint": "lint linter clippy vet",
    "typecheck": "typecheck typechecking types type tsc",
    "format": "format formatter fmt",
    "check": "check checks verify validate ci",
    "build": "build compile assemble package",
    "install": "install setup sync bootstrap deps dependencies tidy restore",
    "run": "run start serve server dev runserver up launch",
}
_JOB_OF_WORD = {word: job for job, words in JOB_WORDS.items() for word in words.split()}
# Programs that have one job, whatever their arguments.
_JOB_OF_TOOL = {
    tool: job
    for job, tools in {
        "test": "pytest py.test tox nox jest vitest mocha ava rspec phpunit pest ctest bats cypress",
        "lint": """eslint oxlint stylelint flake8 pylint golangci-lint staticcheck rubocop shellcheck
            swiftlint ktlint phpstan hadolint ruff biome pre-commit""",
        "typecheck": "mypy pyright basedpyright tsc vue-tsc tsgo",
        "format": "prettier black isort gofmt gofumpt goimports rustfmt clang-format shfmt",
        "build": "ninja cmake webpack xcodebuild",
        "run": "uvicorn gunicorn nodemon",
    }.items()
    for tool in tools.split()
}
_TOOLS_WITH_SUBCOMMANDS = ("golangci-lint", "ruff", "biome", "pre-commit", "vitest", "cypress")
_MAIN_SUBCOMMANDS = ("run", "check", "ci")  # with which those do their usual job
# Programs whose tasks or subcommands are named for their jobs.
_TASK_RUNNERS = frozenset(
    """npm pnpm yarn bun deno make gmake just task mise rake mix mvn mvnw gradle gradlew sbt lein
    cargo go dotnet swift zig dart flutter stack cabal bazel buck2 meson composer bundle rails uv
    poetry pdm pipenv hatch pixi pip pip3 turbo nx lerna vite next astro ng playwright docker
    docker-compose podman invoke poe flask hugo mkdocs""".split()  # noqa: SIM905
)
_CONTAINER_TOOLS = ("docker", "docker-compose", "podman")
_MAKES = ("make", "gmake")
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|(?:ba|z)?sh|ruby|php|pwsh")
# Words that run the command that follows them in the project's environment.
_LAUNCHER = re.compile(
    r"""npx|bunx|uvx|python[\d.]*\ -m|(?:uv|poetry|pdm|pipenv|pipx)\ run|bun\ x
    |(?:npm|pnpm|yarn|bundle|mise)\ (?:exec|dlx)""",
    re.VERBOSE,
)
# Options before a task that take a value, such as the package or the file that has the task.
_VALUE_OPTIONS = frozenset(
    """-C -F -f -j -p -pl --cwd --dir --directory --env-file --extra --file --filter --from --group
    --package --prefix --profile --project --python --with --workspace""".split()  # noqa: SIM905
)
# Programs that look around, handle files and processes, or talk to a forge. They are the same in
# every project.
_EVERYDAY_PROGRAMS = frozenset(
    """: . [ [[ ack ag awk base64 basename bat cat cd chmod chown cmp column comm command cp curl cut
    date df diff dirname du echo egrep env eval exit export false fd file find gh git glab grep gzip
    head hexdump hostname id jq kill killall less ln ls lsof md5 md5sum mkdir mktemp mv nc netstat nl
    od open patch perl pgrep ping pkill popd printenv printf ps pushd pwd read readlink realpath rg
    rm rmdir screen sed seq set sha256sum shasum sleep sort source ss stat strings tail tar tee test
    tmux touch tr trap tree true type uname uniq unset unzip uuidgen wait wc wget whereis which whoami
    xargs xxd yq zip""".split()  # noqa: SIM905
)
# Subcommands and options with which any program only reports.
_REPORTING = frozenset(
    """--help -h --version help version list ls show status view info doc env ps logs inspect images
    search why outdated tasks config --list --dry-run --collect-only""".split()  # noqa: SIM905
)
_INLINE_OPTIONS = ("-c", "-lc", "-e", "-p", "-n", "--eval", "--check")  # no script is run
_PROGRAM = re.compile(r"\w[\w.+@-]*")
_TASK = re.compile(r":?[A-Za-z][\w:-]*")
_SCRIPT = re.compile(r"[\w./@-]+\.(?:[cm]?[jt]sx?|py|sh|rb|php|ps1)|artisan")
_WHOLE_PROJECT = (".", "./", "./...", "...", "//...")
_USUAL_FOLDER = re.compile(r"(?:\./)?(?:tests?|spec|src|lib)/?")
_FILTER_OPTION = re.compile(
    r"(?:-[kgmtp]|-run|-Dtest|--(?:tests?|grep|filter|test-?name-?pattern|lf|last-failed))(?:=|$)",
    re.IGNORECASE,
)


class Kind(NamedTuple):
    """What a command is."""

    name: str  # the program and its task, which all variants of the command share
    job: str
    is_narrow: bool  # it is limited to some files or tests


def classify(words: list[str]) -> Kind | None:
    """Return the kind of a simple command, given without quotes and variables.

    Return None if it only looks around, or runs code that is written in the command itself.
    """
    launcher, words = _split_launcher(words)
    program = posixpath.basename(words[0]) if words else ""
    is_interpreter = _INTERPRETER.fullmatch(program)
    is_known = is_interpreter or program in _TASK_RUNNERS or program in _JOB_OF_TOOL
    is_script = not is_known and bool(words) and "/" in words[0]
    if not _PROGRAM.fullmatch(program) or (program in _EVERYDAY_PROGRAMS and not is_script):
        return None
    length, tasks = _find_tasks(program, words)
    options = [word for word in words if word.startswith("-")]
    if not _REPORTING.isdisjoint([*tasks, *options]):
        return None
    if (is_interpreter or program == "bun") and (not tasks or words[1] in _INLINE_OPTIONS):
        return None
    name = [*launcher, words[0] if is_script else program, *words[1:length]]
    name = [word.removeprefix("./") for word in name if not re.match(r"-|\d+$|.*=", word)]
    arguments = words[length:]
    if program in _CONTAINER_TOOLS and (inner := _classify_in_container(tasks, arguments)):
        return inner._replace(name=" ".join([*name, inner.name]))
    if is_known:
        job = _find_known_job(program, tasks)
    else:
        job = _find_job([program, *tasks]) if is_script or launcher else OTHER
    if job in ("lint", "typecheck", "format") and program in _JOB_OF_TOOL:
        arguments = [word for word in arguments if not word.isidentifier()]  # a package, as a whole
    is_narrow = _is_narrow(arguments) or any(map(_FILTER_OPTION.match, words[1:length]))
    return Kind(" ".join(name), job, is_narrow)


def _classify_in_container(tasks: list[str], arguments: list[str]) -> Kind | None:
    """Return the kind of the command that `exec` or `run` starts in a container, if it has a job."""
    if tasks[-1:] not in (["exec"], ["run"]) or set(arguments) & set(_CONTAINER_TOOLS):
        return None
    starts = range(1, len(arguments))
    kinds = (classify(arguments[start:]) for start in starts if _TASK.fullmatch(arguments[start]))
    return next((kind for kind in kinds if kind and kind.job != OTHER), None)


def _find_known_job(program: str, tasks: list[str]) -> str:
    """Return the job of a known tool, task runner or interpreter with these tasks."""
    if program in _JOB_OF_TOOL and (not tasks or tasks[0] in _MAIN_SUBCOMMANDS):
        return _JOB_OF_TOOL[program]
    if program in _MAKES and not tasks:
        return "build"
    return "install" if [program, *tasks] == ["npm", "ci"] else _find_job(tasks)


def _split_launcher(words: list[str]) -> tuple[list[str], list[str]]:
    """Return the words of a launcher such as `uv run`, if there is one, and the command after it."""
    launcher: list[str] = []
    while words:
        first, second = posixpath.basename(words[0]), "".join(words[1:2])
        runs_tool = first in ("pnpm", "yarn", "bun") and second in _JOB_OF_TOOL
        if _LAUNCHER.fullmatch(f"{first} {second}"):
            length = 2
        elif runs_tool or _LAUNCHER.fullmatch(first):
            length = 1
        else:
            break
        launcher += [first, second][:length]
        words = words[_skip_options(words, length) :]
    return launcher, words


def _skip_options(words: list[str], start: int) -> int:
    """Return the index of the first word from `start` on that is no option, option's value or
    variable."""
    while start < len(words) and (words[start].startswith("-") or "=" in words[start]):
        start += 2 if words[start] in _VALUE_OPTIONS else 1
    return start


def _find_tasks(program: str, words: list[str]) -> tuple[int, list[str]]:
    """Return how many of a command's words name it, and the subcommands, task or script among them."""
    length = 1
    tasks: list[str] = []
    while _takes_task(program, tasks) and (index := _skip_options(words, length)) < len(words):
        is_script = program not in _JOB_OF_TOOL and _SCRIPT.fullmatch(words[index])
        is_own_option = index > length and _SCRIPT.fullmatch(words[length - 1])
        if is_own_option or not (is_script or _TASK.fullmatch(words[index])):
            break
        tasks.append(words[index])
        length = index + 1
    return length, tasks


def _takes_task(program: str, tasks: list[str]) -> bool:
    """Return whether the word after a program and these tasks belongs to the command's name.

    It does after `npm run` and `manage.py`, and not after `go test` or `test.sh`.
    """
    last = tasks[-1] if tasks else program
    if program in _JOB_OF_TOOL:
        return program in _TOOLS_WITH_SUBCOMMANDS and not tasks
    if _SCRIPT.fullmatch(last):
        return _find_job([last]) == OTHER
    if last == "run":
        return program not in _CONTAINER_TOOLS
    return not tasks or last in (
        "run-script",
        "compose",
        "mod",
        "clean",
        "pip",
        "tool",
        "task",
        "nextest",
    )


def _find_job(tasks: list[str]) -> str:
    """Return the job that the names of these tasks or scripts state, the last name first.

    "check" and "run" give way to any other job, as in `check:types` and `run-tests.sh`.
    """
    if tasks[1:] and tasks[0] == "run" and not _SCRIPT.fullmatch(tasks[1]):
        tasks = tasks[1:]  # it only introduces the task
    names = " ".join(map(posixpath.basename, reversed(tasks)))
    parts = map(str.lower, re.findall(r"[A-Z]?[a-z\d]+", names))
    jobs = [_JOB_OF_WORD[part] for part in parts if part in _JOB_OF_WORD]
    return min(jobs, key=lambda job: (job == "run", job == "check"), default=OTHER)


def _is_narrow(arguments: list[str]) -> bool:
    """Return whether a task's arguments pick some files or tests, and not the whole project."""
    previous = ""
    for word in arguments:
        is_value = previous.startswith("-") and previous != "--" and "=" not in previous
        is_whole = word in _WHOLE_PROJECT or _USUAL_FOLDER.fullmatch(word)
        is_path = re.search(r"/|::|\.[A-Za-z]", word)
        if _FILTER_OPTION.match(word):
            return True
        if not (word.startswith("-") or is_whole) and (is_path or not is_value):
            return True
        previous = word
    return False
