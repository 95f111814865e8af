"""Checks that the user's words are prompts, once each, and that nothing else is."""

import re
from difflib import SequenceMatcher

from tests.benchmarks.audit import truth
from tests.benchmarks.audit.report import Report
from tests.benchmarks.audit.stored import Family
from tests.benchmarks.audit.truth import Json, Words, squeeze

_MARK = "[REDACTED"
_ONLY_TYPED = "Prompts: only the user's words"


def check_words(family: Family, report: Report) -> None:
    """Report the typed words that are lost, misfiled or doubled, and the prompts nobody typed."""
    typed = [words for conversation in family.conversations for words in conversation.words]
    typed.sort(key=lambda words: words.optional)
    prompts = [message for message in family.messages if message["type"] == "prompt"]
    matches = _match_prompts(typed, prompts)
    for kind in truth.KINDS:
        report.checked[f"Words: {kind}"] += sum(w.kind == kind and not w.optional for w in typed)
    for n, words in enumerate(typed):
        if not words.optional and (cause := _find_fault(words, matches.get(n), family)):
            report.add_fault(f"Words: {words.kind}", cause, words.place, words.text)

    report.checked[_ONLY_TYPED] += len(prompts)
    used = {prompt["id"] for prompt in matches.values()}
    notices = {at: notice for one in family.conversations for at, notice in one.notices.items()}
    for prompt in prompts:
        if prompt["id"] in used:
            continue
        if twins := [words for words in typed if _is_prompt_of(prompt, words)]:
            words = min(twins, key=lambda words: abs(words.place.at - prompt["at"]))
            report.add_fault(f"Words: {words.kind}", "doubled", words.place, words.text)
        else:
            label, where = notices.get(prompt["at"], ("other text", f"message {prompt['id']}"))
            report.add_fault(_ONLY_TYPED, label, where, prompt["text"])


def _match_prompts(typed: list[Words], prompts: list[Json]) -> dict[int, Json]:
    """Return the prompt that holds each of the typed words, by their index.

    The pairs that are closest in time go first, so that a lost "yes" cannot take another's prompt.
    Only the answers of one record may share a prompt.
    """
    pairs = sorted(
        (abs(words.place.at - prompt["at"]), words.optional, n, k)
        for n, words in enumerate(typed)
        for k, prompt in enumerate(prompts)
        if _is_prompt_of(prompt, words)
        or (words.place.at == prompt["at"] and _holds(prompt["text"], words.text))
    )
    matches: dict[int, Json] = {}
    taken: set[int] = set()
    for _, _, n, k in pairs:
        if n not in matches and k not in taken:
            matches[n] = prompts[k]
            taken.add(k)
    for distance, _, n, k in pairs:
        if typed[n].kind == truth.ANSWER and not distance:
            is_better = _is_prompt_of(prompts[k], typed[n])
            if n not in matches or (is_better and not _is_prompt_of(matches[n], typed[n])):
                matches[n] = prompts[k]
    return matches


def _find_fault(words: Words, prompt: Json | None, family: Family) -> str | None:
    """Return what is wrong with how typed words are stored, or None if nothing is."""
    others = [
        message["type"]
        for message in family.messages
        if message["at"] == words.place.at
        and message["type"] not in ("prompt", "title")
        and _holds(message["text"], words.text)
    ]
    if not prompt:
        return f"misfiled as {others[0]}" if others else "lost"
    if not _is_prompt_of(prompt, words):
        return "without the question" if words.question else "inside other text"
    if others and len(words.text.split()) > 3:  # a few words may be there by chance
        return f"doubled as {others[0]}"
    return None


def _is_prompt_of(prompt: Json, words: Words) -> bool:
    """Return whether a prompt is just these words, or for an answer has them and the question."""
    text = prompt["text"]
    if words.question:
        is_then = prompt["at"] == words.place.at
        return is_then and _holds(text, words.question) and _holds(text, words.text)
    if _MARK not in text:
        return text.split() == words.text.split()
    pieces = re.split(r"\[REDACTED[^\]]*\]", squeeze(text))
    return bool(re.fullmatch(".+?".join(map(re.escape, pieces)), squeeze(words.text)))


def _holds(stored: str, typed: str) -> bool:
    """Return whether a stored text has all the typed words, but for those that a mark replaces."""
    if squeeze(typed) in squeeze(stored):
        return True
    if _MARK not in stored:
        return False
    have, want = re.findall(r"\[REDACTED[^\]]*\]|\w+", stored), re.findall(r"\w+", typed)
    return all(
        change in ("equal", "insert") or any(word.startswith(_MARK) for word in have[start:end])
        for change, _, _, start, end in SequenceMatcher(None, want, have, False).get_opcodes()
    )


def check_undone(family: Family, report: Report) -> None:
    """Report the messages of undone turns that are not marked, and the marked ones that stand."""
    spans = [span for conversation in family.conversations for span in conversation.undone]
    report.checked["Undone turns: marked"] += 0
    for message in family.messages:
        if message["type"] in ("title", "todos", "link"):
            continue
        rewinds = [end for start, end in spans if start.at <= message["at"] < end.at]
        check = "Undone turns: marked" if rewinds else "Undone turns: no others marked"
        report.checked[check] += 1
        if rewinds and not message.get("undone"):
            report.add_fault(check, "not marked", rewinds[0], message["text"])
        elif message.get("undone") and not rewinds:
            where = f"{family.sessions[0]['session_id']} at {message['at']}"
            report.add_fault(check, "marked wrongly", where, message["text"])
