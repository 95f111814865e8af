"""Checks that each call keeps its own result, and that the store says how it ended."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from tests.benchmarks.audit import truth
from tests.benchmarks.audit.report import Report
from tests.benchmarks.audit.stored import Family
from tests.benchmarks.audit.truth import Call, Json, Result

_PAIRED = "Results: paired with their calls"
_STATUS = "Results: exit status"
_OUTCOME = "Results: failed, refused or interrupted"

_Raw = TypeVar("_Raw", Call, Result)


def check_results(family: Family, report: Report) -> None:
    """Report the results that are lost, doubled or wrongly paired, and the wrong endings."""
    calls = [call for conversation in family.conversations for call in conversation.calls]
    results = [result for conversation in family.conversations for result in conversation.results]
    stored_calls = _match(
        calls,
        [message for message in family.messages if message["type"] == "call"],
        lambda call, message: message.get("tool") == call.tool,
    )

    def is_paired(result: Result, output: Json) -> bool:
        """Return whether an output names the result's call, or the command that it watches."""
        if not result.call:
            return output.get("call") not in {message["id"] for message in stored_calls.values()}
        owners = [
            stored_calls[call] for call in (result.call, result.watched) if call in stored_calls
        ]
        return any(owner["id"] == output.get("call") for owner in owners)

    outputs = [message for message in family.messages if message["type"] == "output"]
    stored_results = _match(results, outputs, is_paired)
    _check_doubles(outputs, stored_results, report)
    shown: dict[Call, list[Json]] = defaultdict(list)  # the outputs that tell how a call ended
    for result in results:
        report.checked[_PAIRED] += 1
        call, output = result.call, stored_results.get(result)
        if not output:
            if result.text.strip() and not (call and call.optional):
                report.add_fault(_PAIRED, "lost", result.place, result.text)
            continue
        if not is_paired(result, output):
            cause = "paired with the wrong call" if output.get("call") else "paired with none"
            if call and call not in stored_calls:
                cause = "its call is not stored"
            report.add_fault(_PAIRED, cause, result.place, result.text)
        if result.watched and stored_calls.get(result.watched, {}).get("id", "") == output.get(
            "call"
        ):
            shown[result.watched].append(output)
        elif call:
            shown[call].append(output)
    polls = {result.call: result.watched for result in results if result.watched}
    for call in calls:
        if call.ended:
            _check_ending(call, shown[call], polls.get(call), report)


def _check_doubles(outputs: list[Json], stored_results: dict[Result, Json], report: Report) -> None:
    """Report each spare output that has the time and the text of a result's own output."""
    used = {output["id"] for output in stored_results.values()}
    places = {
        (one["at"], one["text"][:200]): result.place for result, one in stored_results.items()
    }
    for output in outputs:
        if output["id"] not in used and (place := places.get((output["at"], output["text"][:200]))):
            report.add_fault(_PAIRED, "doubled", place, output["text"])


def _check_ending(call: Call, outputs: list[Json], watched: Call | None, report: Report) -> None:
    """Report a call whose last output has the wrong exit status, or the wrong outcome."""
    if not outputs and call.optional and (watched or call.outcomes == truth.OK):
        return
    last = outputs[-1] if outputs else {}
    about = f"{call.tool} {call.text}"
    report.checked[_STATUS] += 1
    if (status := last.get("exit_status")) not in call.statuses:
        cause = "missing" if status is None else "wrong"
        report.add_fault(_STATUS, cause, call.ended, f"{status}, not {call.statuses[0]}: {about}")
    report.checked[_OUTCOME] += 1
    outcome = "failed" if last.get("failed") else last.get("stopped") or "ok"
    if outcome not in call.outcomes:
        cause = f"{min(call.outcomes)}, stored as {outcome}"
        if watched and outcome == "failed" and watched.ended == call.ended:
            cause = "write_stdin gets the blame for its command"
        report.add_fault(_OUTCOME, cause, call.ended, about)


def _match(
    raw: Sequence[_Raw], messages: list[Json], fits: Callable[[_Raw, Json], bool]
) -> dict[_Raw, Json]:
    """Return the stored message of each call or result: the one of its time with the nearest text.

    `fits` only breaks ties, so the pairing under test cannot decide which output is whose.
    """
    stored_at, raw_at = defaultdict(list), defaultdict(list)
    for message in messages:
        stored_at[message["at"]].append(message)
    for one in raw:
        raw_at[one.place.at].append(one)
    matches: dict[_Raw, Json] = {}
    for at, group in raw_at.items():
        candidates = stored_at[at]
        if len(group) == len(candidates) == 1:
            matches[group[0]] = candidates[0]
            continue
        ranked = sorted(
            (-_likeness(one.text, message["text"]), not fits(one, message), n, k)
            for n, one in enumerate(group)
            for k, message in enumerate(candidates)
        )
        taken = set()
        for _, _, n, k in ranked:
            if group[n] not in matches and k not in taken:
                matches[group[n]] = candidates[k]
                taken.add(k)
    return matches


def _likeness(one: str, other: str) -> float:
    """Return the share of words that the starts of two texts have in common."""
    ours, theirs = (set(re.findall(r"\w+", text[:2000])) for text in (one, other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1
