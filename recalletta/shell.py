"""Parses the command lines that agents run, well enough to tell which programs and files they name.

Nothing is run or expanded, and a line that a shell would refuse is read as far as it goes.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ \t]*['"\\]?(?P<end>[\w.-]+)['"]?)
    |(?P<comment>(?<!\S)\#[^\n]*)
    |(?P<redirect>\d*(?:>&\d|[<>]+|&>+))
    |(?P<separator>[\n;&|()`]|\$\()
    |(?P<word>(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$(?!\()|[^\s;&|()<>`$'"\\])+)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\$\(([^()]*)|`([^`]*)`)")
_ASSIGNMENT = re.compile(r"\w+=")
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "fish", "eval"))
# Each runs the rest of its arguments as a command.
_WRAPPERS = frozenset(
    """! { do elif else env exec if nice nohup setsid stdbuf sudo then time timeout until uvx watch
    while xargs command""".split()  # noqa: SIM905
)
_RUNNERS = frozenset(("uv", "pipx", "poetry", "pdm", "hatch", "conda", "micromamba", "pixi"))
_COMPOUND_STARTS = frozenset(("if", "for", "while", "until", "case", "function", "{"))
_MAX_NESTING = 4


class ShellCommand(NamedTuple):
    """One simple command of a command line."""

    words: list[str]  # without quotes
    writes: list[str]  # the files to which its output is redirected
    stdin: list[str]  # its here-documents

    @property
    def argv(self) -> list[str]:
        """Return the program's base name and its arguments, or `[""]` if there is no program.

        Variables and wrappers before it, such as `timeout 5`, are skipped.
        """
        is_wrapped = False  # a wrapper has been passed
        is_value = False  # this word is the value of a wrapper's option
        for number, word in enumerate(self.words):
            name = os.path.basename(word)
            following = self.words[number + 1 : number + 3]
            if name == "command" and following[:1] in (["-v"], ["-V"]):
                break
            if name in _WRAPPERS or (name in _RUNNERS and "run" in following):
                is_wrapped = True
                is_value = False
            elif is_wrapped and (word.startswith("-") or word in ("run", "tool", "{}")):
                is_value = word in ("-u", "-n", "-p", "--from", "--with", "--project", "--python")
            elif is_value or _ASSIGNMENT.match(word) or (is_wrapped and word[:1].isdigit()):
                is_value = False
            else:
                return [name, *self.words[number + 1 :]]
        return [""]


class Step(NamedTuple):
    """One simple command of a line as it was typed, without its redirections."""

    words: list[str]  # with their quotes
    operator: str  # what follows it: "&&", "||", "|", "&", ";", "(", ")", or "" at the end


def split_steps(line: str) -> list[Step]:
    """Split a line into its commands and the operators between them, which decide whose exit status
    the line has.

    A script is read only up to its first here-document, substitution, loop or condition. A step
    with no words stands for the rest.
    """
    steps: list[Step] = []
    words: list[str] = []
    is_target = False  # the next word is the file of a redirection
    operator_end = -1
    for token in _TOKEN.finditer(line.replace("\\\n", " ")):
        text = token[0]
        has_document = token["heredoc"] or ("$(" in text and "<<" in text)
        if has_document or text in ("`", "$(") or (not words and text in _COMPOUND_STARTS):
            return [*steps, Step([], ";"), Step([], "")]
        if token["separator"]:
            previous = steps[-1].operator if token.start() == operator_end else ""
            if previous + text in ("&&", "||", "|&"):
                steps[-1] = Step(steps[-1].words, (previous + text).replace("|&", "|"))
            elif words or text != "\n":
                steps.append(Step(words, text.replace("\n", ";")))
            words, operator_end = [], token.end()
        elif token["word"] and not is_target:
            words.append(text)
        is_target = bool(token["redirect"]) and not text[-1].isdigit()
    return [*steps, Step(words, "")] if words else steps


def unquote(word: str) -> str:
    """Return a word without its quotes and backslashes."""
    return _QUOTED.sub(lambda quoted: "".join(quoted.groups("")), word)


def parse_commands(line: str, nesting: int = 0) -> Iterator[ShellCommand]:
    """Yield each simple command of a line, also those in `$(…)` and those passed to another shell.

    `nesting` is the depth of recursion so far. Scripts more than four levels deep are not parsed.
    """
    for command, inner in _split_commands(line):
        yield command
        program, *arguments = command.argv
        if program in _SHELLS:
            inner += [word for word in arguments if " " in word] + command.stdin
        if nesting < _MAX_NESTING:
            for script in inner:
                yield from parse_commands(script, nesting + 1)


def _split_commands(line: str) -> list[tuple[ShellCommand, list[str]]]:
    """Split a line into simple commands, each with the `$(…)` scripts inside its double quotes."""
    found: list[tuple[ShellCommand, list[str]]] = [(ShellCommand([], [], []), [])]
    heredocs: list[tuple[ShellCommand, str]] = []
    position = 0
    redirect = ""
    while token := _TOKEN.search(line, position):
        position = token.end()
        command, inner = found[-1]
        if token["heredoc"]:
            heredocs.append((command, token["end"]))
        elif token["separator"]:
            found.append((ShellCommand([], [], []), []))
            while token[0] == "\n" and heredocs:
                reader, name = heredocs.pop(0)
                terminator = re.compile(rf"^[ \t]*{re.escape(name)}$|\Z", re.MULTILINE)
                end = terminator.search(line, position)
                assert end
                reader.stdin.append(line[position : end.start()])
                position = end.end()
        elif word := token["word"]:
            for quoted in _QUOTED.finditer(word):
                inner += map("".join, _SUBSTITUTION.findall(quoted[2] or ""))
            plain = unquote(word)
            if redirect.endswith(">"):
                command.writes.append(plain)
            else:
                command.words.append(plain)
        redirect = token["redirect"] or ""
    return [(command, inner) for command, inner in found if any(command)]
