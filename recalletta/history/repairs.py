"""Works out from the messages after a failed command what made its error go away.

Only a later run of the command, or of a close variant, proves a fix. What merely came next is none.
"""

import os
import re
from dataclasses import dataclass, field

from recalletta.history import command_steps, edits, key_sentences
from recalletta.history.command_steps import Step
from recalletta.history.error_lines import Error, split_words
from recalletta.history.repair_attempts import Run
from recalletta.model import Message

_MAX_CHANGES = 2  # commands and files; with more, nobody knows which one helped
_MAX_RUNS_TO_VARIANT = 6
_MIN_LIKENESS = 0.5  # of a variant that drops a word which the error names
_CLOSE_LIKENESS = 0.8  # of any other variant
_MIN_WORDS_FOR_DETOUR = 8  # of an error that another subcommand gets round
_MAX_ADDED_LINES = 2  # so small an edit is quoted whole
_MIN_CAUSE_TERMS = 4
_MAX_REMARK_LENGTH = 400
_LINE_LABEL = re.compile(r"^(?:\+|(?:new_?\w+|content): )")
_EDIT_OPTION = re.compile(r"(?:replace_?[aA]ll|allow_multiple|instruction|path): |\*\*\* ")
_TARGET = re.compile(r"\d{3,}|[\w.-]*/[\w./-]+\.\w+")  # a number or a file that a command acts on
_CAUSE = re.compile(
    r"\b(?:because|caused?|due to|needs?|must|requires?|expects?|stale|missing|so I"
    r"|the (?:problem|issue|reason) is)\b",
    re.IGNORECASE,
)
_DID_IT = re.compile(r"\bI(?:'ve| have)?(?: just)? (?:\w+ed|ran|set|reset|rebuilt)\b", re.I)


@dataclass
class Repair:
    """What was done about an error, and the run that then passed."""

    error: Error
    failed: Run
    passed: Run
    commands: list[Run] = field(default_factory=list)
    edits: list[Message] = field(default_factory=list)
    added: str = ""  # the line of those edits that answers the error
    variant: tuple[Step, Step] | None = None  # the step that failed, and what worked in its place
    remark: Message | None = None  # the prompt in which the user said what they had done


def find_repair(
    work: list[Message], failed: Run, actions: list[Run | Message], error: Error
) -> Repair | None:
    """Return which of the actions after a failed run fixed its error, or None if that is not clear."""
    runs: list[Run] = []
    edit_calls: list[Message] = []
    is_gone = False  # the command failed in another way, so later changes answer that error
    for run in actions:
        if isinstance(run, Message):
            if not is_gone:
                edit_calls.append(run)
            continue
        if run.shows(error):
            if _repeats(run, failed, error, loosely=False):
                runs, edit_calls, is_gone = [], [], False
            continue
        is_changed = bool(edit_calls or _list_changes(runs, failed))
        is_soon = len(runs) < _MAX_RUNS_TO_VARIANT and not (edit_calls or is_gone)
        if is_soon and not run.is_inconclusive:
            variant = _find_variant(run, failed, error)
            if variant and run.has_passed and (not is_changed or _drops_culprit(*variant, error)):
                return Repair(error, failed, run, variant=variant)
        if _repeats(run, failed, error, loosely=is_changed) and not run.is_inconclusive:
            if run.has_passed:
                return _explain_rerun(Repair(error, failed, run), runs, edit_calls, work)
            is_gone = is_changed
        elif not is_gone:
            runs.append(run)
    return None


def find_explanation(work: list[Message], repair: Repair) -> str:
    """Return the sentence in which the agent named the cause while it fixed an error, or ""."""
    error = repair.error
    subject = key_sentences.find_terms(" ".join((*error.words, *error.subjects, *error.names)))
    shared = {
        sentence: len(subject & key_sentences.find_terms(sentence))
        for reply in _list_between(work, repair, "reply")
        for sentence, _ in key_sentences.split_statements(reply.text)
        if key_sentences.is_firm(sentence, _MIN_CAUSE_TERMS) and _CAUSE.search(sentence)
    }
    best = max(shared, key=lambda sentence: shared[sentence], default="")
    return best if shared.get(best) else ""


def _list_between(work: list[Message], repair: Repair, kind: str) -> list[Message]:
    """Return the messages of a type that lie between the failure and the run that passed."""
    first, last = repair.failed.result.ordinal, repair.passed.result.ordinal
    return [each for each in work if each.type == kind and first < each.ordinal < last]


def _repeats(run: Run, failed: Run, error: Error, *, loosely: bool) -> bool:
    """Return whether a run has the failed one's steps, in the same folder.

    With `loosely`, their flags may differ. For an error in code, the steps that test or lint are
    enough.
    """
    checks = [step for step in failed.steps if error.kind != "tool" and not step.could_fix([])]
    wanted, had = (
        {step.operands if loosely else step.words for step in steps}
        for steps in (checks or failed.steps, run.steps)
    )
    return run.folder == failed.folder and wanted <= had


def _find_variant(run: Run, failed: Run, error: Error) -> tuple[Step, Step] | None:
    """Return a failed step and the step of this run that does its job in another way, or None."""
    pairs = (
        (old, new)
        for old in failed.steps
        for new in run.steps
        if old not in run.steps and new not in failed.steps and new.only_shows <= old.only_shows
    )
    return next((pair for pair in pairs if _is_variant(*pair, error)), None)


def _is_variant(old: Step, new: Step, error: Error) -> bool:
    """Return whether a step is an old one changed to avoid an error, and not some other task."""
    likeness = command_steps.measure_likeness(old, new)
    if "--help" in new.argv or old.is_edit:
        return False
    if old.argv == new.argv:  # with a variable, or under a wrapper
        return True
    if error.kind != "tool":
        return error.kind == "code" and not error.rule and _checks_same_code(old, new)
    if _drops_culprit(old, new, error):
        return likeness >= _MIN_LIKENESS
    if set(old.argv) < set(new.argv):  # with more arguments, or run by another program
        return not old.only_shows and (old.name == new.name or old.argv[0] != new.argv[0])
    dropped = set(old.terms) - set(new.terms)
    if not dropped:
        return False
    if old.name == new.name:
        has_same_target = not any(word.isdigit() for word in dropped)
        return likeness >= _CLOSE_LIKENESS and has_same_target and not old.only_shows
    targets = (set(_TARGET.findall(" ".join(step.argv[1:6]))) for step in (old, new))
    return (
        old.argv[0] == new.argv[0]
        and len(error.words) >= _MIN_WORDS_FOR_DETOUR
        and bool(set.intersection(*targets))
    )


def _checks_same_code(old: Step, new: Step) -> bool:
    """Return whether a new step has a program check the very path that it could not build or run.

    If that passes, the code was sound, and the old command was the wrong one for it.
    """
    shared = set(old.operands[2:]) & set(new.operands[2:])
    is_same_path = any("/" in word for word in shared)
    return old.argv[0] == new.argv[0] and is_same_path and new.is_check and not old.is_check


def _drops_culprit(old: Step, new: Step, error: Error) -> bool:
    """Return whether a new step leaves out only words of an old one that its error names."""
    dropped = set(old.terms) - set(new.terms)
    return bool(dropped) and dropped <= {*error.words, *split_words(" ".join(error.names))}


def _list_changes(runs: list[Run], failed: Run) -> list[Run]:
    """Return those runs that succeeded and may have changed something, each command once."""
    return list(
        {
            run.command: run
            for run in runs
            if not run.result.failed and any(step.could_fix(failed.steps) for step in run.steps)
        }.values()
    )


def _explain_rerun(
    repair: Repair, between: list[Run], edit_calls: list[Message], work: list[Message]
) -> Repair | None:
    """Add to a repair the changes after which its command passed, and return it. Return None if
    there were none, or too many to tell which one helped.
    """
    error, failed, passed = repair.error, repair.failed, repair.passed
    commands = _list_changes(between, failed)
    if not (commands or edit_calls):
        return _explain_without_changes(repair, work)
    if error.kind != "tool":
        if edit_calls or any(step.is_edit for run in (*commands, passed) for step in run.steps):
            return None  # mending one error in code is of no use for the next
    elif len(commands) + len(_list_files(edit_calls)) > _MAX_CHANGES:
        subject = key_sentences.find_terms(error.text) - key_sentences.find_terms(failed.command)
        commands = [run for run in commands if subject & key_sentences.find_terms(run.command)]
        edit_calls = [call for call in edit_calls if _edits_named_file(call, error)]
    if len(commands) + len(_list_files(edit_calls)) > _MAX_CHANGES:
        return None
    if any(f"{os.path.basename(path)}:" in failed.result.text for path in _list_files(edit_calls)):
        return None  # the output pointed at the line to mend
    repair.commands, repair.edits = commands, edit_calls
    repair.added = _choose_added_line(edit_calls, error)
    return repair if commands or edit_calls else None


def _explain_without_changes(repair: Repair, work: list[Message]) -> Repair | None:
    """Return the repair if the command line itself or the user made the difference, else None.

    A command that passes on a mere retry has no fix.
    """
    failed, passed = repair.failed, repair.passed
    words = [step.words for step in passed.steps]
    if not (same := next((step for step in reversed(failed.steps) if step.words in words), None)):
        return None
    before = passed.steps[: words.index(same.words)]
    is_prepared = any(step.could_fix(failed.steps) for step in before)
    if repair.error.kind != "tool":
        is_prepared = is_prepared and not any(step.is_edit for step in before)
    elif _adds_quotes_or_folder(same, failed.command, passed.command):
        is_prepared = True
    if is_prepared:
        repair.variant = same, same
        return repair
    prompts = _list_between(work, repair, "prompt")
    if repair.error.kind == "tool" and len(prompts) == 1:
        text = prompts[0].text
        if len(text) <= _MAX_REMARK_LENGTH and _DID_IT.search(text):
            repair.remark = prompts[0]
            return repair
    return None


def _adds_quotes_or_folder(step: Step, old: str, new: str) -> bool:
    """Return whether a new command line quotes a word of a step, or changes folder, and the old one
    did not. Steps leave both out.
    """
    signs = [r"\bcd\s", *(f"['\"]{re.escape(word)}['\"]" for word in step.words)]
    return any(re.search(sign, new) and not re.search(sign, old) for sign in signs)


def _edits_named_file(call: Message, error: Error) -> bool:
    """Return whether a call edits a file whose name is in an error's line."""
    return any(os.path.basename(path) in error.text for path in call.files)


def _list_files(edit_calls: list[Message]) -> set[str]:
    """Return the paths that these calls edit."""
    return {path for call in edit_calls for path in call.files}


def _list_added_lines(call: Message) -> list[str]:
    """Return the lines that an edit adds, as they were written, without the very short ones."""
    added = set(edits.Edit(call).distinctive_lines)
    written = (line for line in call.text.split("\n")[1:] if not _EDIT_OPTION.match(line))
    lines = (_LINE_LABEL.sub("", line).strip() for line in written)
    return list(dict.fromkeys(line for line in lines if edits.squeeze(line) in added))


def _choose_added_line(edit_calls: list[Message], error: Error) -> str:
    """Return all that small edits add, or else the added line that is most about the error, or ""."""
    lines = [line for call in edit_calls for line in _list_added_lines(call)]
    if len(lines) <= _MAX_ADDED_LINES:
        return " ".join(lines)
    subject = key_sentences.find_terms(error.text)
    best = max(lines, key=lambda line: len(subject & key_sentences.find_terms(line)))
    return best if subject & key_sentences.find_terms(best) else ""
