"""Every command, flag, setting, variable and file that the docs name exists."""

import re
from functools import cache

import pytest
import typer

from recalletta import cli, config
from recalletta_service import cli as service_cli
from tests.docs.pages import PAGES, PROJECT

PROGRAMS = {
    "recalletta": typer.main.get_command(cli.build_app()),
    "recalletta-service": typer.main.get_command(service_cli.app),
}
SECTIONS = "|".join({name.partition(".")[0] for name in config.SETTINGS})
FLAG = r"(?<![\w-])--?[a-z][a-z-]*"


def flags(command):
    return {"--help", *(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))}


def every_flag(command):
    return flags(command).union(*map(every_flag, getattr(command, "commands", {}).values()))


@cache
def source(*folders):
    paths = (path for folder in folders for path in (PROJECT / folder).rglob("*.py"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def is_usage(command, text):
    """Whether `text` names subcommands and flags of this command. `a|b` names two."""
    word, _, rest = text.strip().partition(" ")
    if hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z|-]*", word):
        return all(
            name in command.commands and is_usage(command.commands[name], rest)
            for name in word.split("|")
        )
    return set(re.findall(FLAG, text.partition(" -- ")[0])) <= flags(command)


def faults(text):
    """What a code span or a command names that does not exist."""
    plain = re.sub(r"""'[^']*'|"(?!\$\()[^"]*"|\s#.*""", "", text)
    for program, rest in re.findall(
        r"(?:^|(?<=[|(] )|(?<=\$\())(recalletta(?:-service)?) ((?:(?!\s[|&>]|\$\(|\)).)*)", plain
    ):
        if not is_usage(PROGRAMS[program], rest):
            yield f"{program} {rest}"
    first = text.partition(" ")[0]
    owners = [program for program in PROGRAMS.values() if first in program.commands]
    if owners and not any(is_usage(program, plain) for program in owners):
        yield text
    for name in re.findall(rf"(?:^|config [gs]et )((?:{SECTIONS})\.[a-z_]+)(?= |$)", text):
        if name not in config.SETTINGS and not name.endswith((".py", ".log", ".lock")):
            yield name
    for name in re.findall(r"RECALLETTA_[A-Z_]*[A-Z]\b", text):
        if name not in map(config.env_variable, config.SETTINGS) and not is_read(name):
            yield name
    if re.fullmatch(FLAG, first) and not is_flag(first):
        yield first
    for path in re.findall(r"(?<![\w/.-])(?:tests|scripts|examples|\.ci)/[\w/.-]+", text):
        if not (PROJECT / path).exists():
            yield path
    for module in re.findall(r"-m (tests[\w.]+)", text):
        path = PROJECT / module.replace(".", "/")
        if not (path.with_suffix(".py").exists() or (path / "__main__.py").exists()):
            yield module


def is_read(variable):
    """The service's provider has variables with one stem."""
    ending = variable.removeprefix("RECALLETTA_SERVICE_PROVIDER")
    return ending in source("recalletta", "service", "tests")


def is_flag(flag):
    """One of ours, or one that our code or benchmarks pass to or expect of another program."""
    ours = set().union(*map(every_flag, PROGRAMS.values()))
    return flag in ours or re.search(rf"{flag}(?![\w-])", source("recalletta", "service", "tests"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_all_that_a_page_names_exists(page):
    texts = [*page.spans(), *(command.text for block in page.blocks() for command in block)]
    assert [fault for text in texts for fault in faults(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "recalletta serch tax",
        "recalletta kb add PATH --files",
        "recalletta-service keys make NAME",
        'recalletta login URL --key "$(recalletta-service key create alice)"',
        "daemon start|halt",
        "doctor --mend",
        "config set start.budgets 10",
        "hook.inject = false",
        "RECALLETTA_" + "NO_SUCH=1",
        "--no-" + "such-flag",
        "tests/no_such.py",
        "python -m tests.no_such",
    ],
)
def test_a_wrong_name_is_noticed(text):
    assert list(faults(text))
