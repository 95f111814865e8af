"""The screen of `confirm` without an ID, on which the user keeps or rejects candidates by number."""

import re
import shutil

from recalletta.actions.rules import Verdict
from recalletta.cli import output
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.text import one_line, plural

_MAX_QUOTES = 2
_HELP = """Type the numbers to keep, then r and those to reject: `1 3-5 r 2 8`, or `1 3 r rest`.
`all` keeps all but the risky. What you do not name waits, and Enter alone changes nothing."""


def print_candidates(described: list[Json], remarks: list[list[str]], *, is_numbered: bool) -> None:
    """Print each candidate with its remarks, its count of sessions and its latest quotes.

    It is labelled by its number if `is_numbered`, and otherwise by its id. A numbered list is part
    of a question, so it goes to stderr.
    """
    write = output.print_stderr if is_numbered else output.print_line
    width = shutil.get_terminal_size((200, 0)).columns
    for number, (rule, notes) in enumerate(zip(described, remarks, strict=True), 1):
        label = f"{number:>3}  " if is_numbered else f"{rule['id'][:SHORT_ID_LENGTH]}  "
        counted = [plural(rule["sessions"], "session")] if rule["sessions"] else []
        about = ", ".join([rule["project"] or "all projects", *counted, *notes])
        write(label, (rule["text"], "bold"), (f"  [{about}]", "dim"))
        quotes = dict.fromkeys(each["quote"] for each in reversed(rule["evidence"]))
        for quote in list(quotes)[:_MAX_QUOTES]:
            write(
                " " * len(label), (f'"{one_line(quote, max(40, width - len(label) - 2))}"', "dim")
            )


def ask_verdicts(described: list[Json]) -> dict[int, Verdict]:
    """Ask until the answer is understood, and return the verdict for each index that it names."""
    output.print_stderr(f"\n{_HELP}")
    while True:
        try:
            return parse_verdicts(output.ask("Keep:"), [rule["risky"] for rule in described])
        except UsageError as error:
            output.print_stderr(str(error))


def parse_verdicts(answer: str, risky: list[bool]) -> dict[int, Verdict]:
    """Return the verdict for each index that an answer names, or raise UsageError.

    `risky` says for each candidate whether it is. Such a one is kept only by its number. `all` and
    `rest` both mean those that the answer does not name by number.
    """
    verdicts: dict[int, Verdict] = {}
    verdict: Verdict = "confirm"
    for_rest: Verdict | None = None
    spaced = re.sub(r"(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", " ", answer.lower())
    for word in spaced.replace(",", " ").split():
        if word in ("k", "keep", "r", "reject"):
            verdict = "confirm" if word[0] == "k" else "reject"
        elif word in ("all", "rest") and for_rest in (None, verdict):
            for_rest = verdict
        else:
            for index in _parse_range(word, len(risky)):
                if verdicts.setdefault(index, verdict) != verdict:
                    raise UsageError(f"{index + 1} cannot be both kept and rejected. Try again.")
    for index, is_risky in enumerate(risky):
        if for_rest and not (is_risky and for_rest == "confirm"):
            verdicts.setdefault(index, for_rest)
    return verdicts


def _parse_range(word: str, count: int) -> range:
    """Return the indexes that a number or a range such as `3-5` names, or raise UsageError."""
    found = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word)
    if not (found and 1 <= int(found[1]) <= int(found[2] or found[1]) <= count):
        raise UsageError(f"{word!r} is no number from 1 to {count}. Try again.")
    return range(int(found[1]) - 1, int(found[2] or found[1]))
