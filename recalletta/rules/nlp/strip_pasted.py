"""Removes pasted and quoted text from a prompt. In doubt, text counts as pasted."""

import re

from recalletta.rules.nlp.keywords import has_rule_keyword
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with

GAP = "[…]"
"""Marks where part of a sentence was removed, so that the rest is not read as a whole sentence."""

_MAX_INPUT = 20_000
_MAX_OUTPUT = 4_000
_BLOCK = "\0"  # marks a removed block while the text is being cleaned

# The start of a prompt that a program wrote, or of a slash command: "/review ", "You are a ".
_GENERATED = any_of(r"""
    /[\w:-]+(?:\s|$)|<command-|base directory for this skill|this session is being continued|
    caveat: the messages|\[request interrupted|(?:stop|\w+) hook (?:feedback|output)|
    you are (?:an?|the) |your task is|---\n|[\[{]\s*["{]""")
# A code fence or triple quotes.
_FENCE = r"`{3,}|~{3,}|\"{3}|'{3}"
# An HTML or XML tag, or one end of a comment. The groups are the closing slash and the name.
_TAG = r"<(/?)([a-z][\w:.-]{0,60})(?:\s[^<>]{0,400})?>|<!--|-->"
# A line that starts a pasted document: "# Title", "diff --git a b", "Subject: hi".
_DOCUMENT_START = any_of(r"""
    \#{1,6} \S|[-=_*─━]{3,}\s*$|[-=]{3,} \S|diff --git |@@ |\+\+\+ |\*\*\* |\*\*[^*]{1,60}\*\*:?\s*$|
    (?:from|subject|user|assistant|human|system|reviewer): |\[pasted |\#!/|
    [a-z0-9_./-]{1,80}\.(?:md|mdc|txt|rst|ya?ml|json|toml|log):?\s*$""")
# A line of a log, a terminal or source code: "$ make", "ERROR boom", "def main(".
_MACHINE_LINE = any_of(r"""
    [$%❯⏺⎿│┃|✓✗✘×●{}]|\+|//|/\*|\[[^\]]{1,40}\]|\d{4}-\d\d-\d\d|\d\d:\d\d|\d+\s*[→|\t]|
    traceback \(|npm (?:err|warn)|(?-i:(?:ERROR|WARN|WARNING|INFO|DEBUG|FAIL|FAILED|PASS|FATAL|E)\b)|
    [\w.]{0,60}(?:error|exception|warning|fatal|panic|hint|remote)(?:\[\w+\])?:|
    [\w./-]{1,120}\.\w{1,5}:\d|[\w.-]{1,40}@[\w.-]{1,40}[: ]|(?:def|class|func|function) \w+[(:]|
    (?:const|let|var) \w+ =|[\w.-]{1,40} ?= ?\S+$""")
# Words with which people introduce pasted text: "log", "readme", "following".
_SOURCE = any_of(r"""
    logs?|output|errors?|trace|traceback|files?|diff|plan|docs?|documents?|readme|issue|ticket|e-?mail|
    message|comments?|reviews?|feedback|text|contents?|spec|prompt|snippet|page|transcript|article|
    response|summary|notes|guide|following|below|this|these|here|got|get|see|from|pasted?|
    says?|said|wrote|reads|translate|summari[sz]e|proofread|rewrite|rephrase|\w+\.\w{2,4}""")
# Words with which users introduce their own rules: "my rules", "from now on".
_OWN_LIST = any_of(r"""
    (?:^|\b(?:my|our|a|one|new|some|few|two|three|ground|house) )(?:rule|preference|convention)s?\b|
    \b(?:remember|from now on|going forward|in mind)\b""")
# Words that attribute text to someone else or to a file: "their", "wrote", "README.md".
_OTHER_AUTHOR = r"\b(?:says?|said|wrote|their|his|her|from (?!now)|pasted?|file|\w+\.\w{2,4})\b"
# A verb of reported speech whose subject is not the user: "the readme says", "according to".
_REPORTED_SPEECH = any_of(r"""
    \b(?=\w)(?<!\bi )(?<!\bi just )(?<!\bi already )(?<!'ve )(?<!\bi have )(?<!\bnever )(?<!n't )(?<!\bto )
    (?:says|said|(?<=s )say|(?<=they )say|(?<!you )wrote|writes:|reads:|
    (?:states|claims)(?= that|:)|stated|claimed|suggests|insists|thinks|
    suggested|recommends|commented|replied|prints:|printed|(?:told|tells|telling) (?:me|us)|
    according to|dice|dijo|dit(?= ?:)|sagt|schreibt|steht|diz|написано|говорит|пишет|thote|diyor)\b:?""")
# An introduction that ends in a colon, after which the rest is pasted: "translate this: ".
_PASTE_INTRODUCTION = any_of(r"""
    \b(?:(?:here(?:'?s| is| are)|translate|summari[sz]e|proofread|rephrase|rewrite|explain|pasted?|
    pasting|copied|found this|got this|add (?:this|the)|write (?:this|the)|following)\b[^:.\n]{0,80}|
    (?:output|error|log|message|comment|text|line|ticket|issue|readme|docs|\w\.(?:md|txt))):\s""")
# Text in quotation marks or backticks. A double quote that is never closed runs to the end.
_QUOTED = any_of(r"""
    "[^"]*(?:"|$)|“[^”]*(?:”|$)|„[^“”]*(?:[“”]|$)|«[^»]*(?:»|$)|「[^」]*(?:」|$)|『[^』]*(?:』|$)|
    `[^`]{1,600}`|(?<![\w`])['‘](?=\w)(?>[^'‘’]|(?<=\w)['’](?=\w)){1,600}+['’]""")
# Shows that quoted text is an instruction or several sentences, and not a name: "must be".
_ORDER = r"\b(?:don'?t|do not|not|use|must|should|instead|only|stop)\s|[.!?]\s|\n"


def extract_own_words(prompt: str) -> str:
    """Return the part of a prompt that the user wrote, without code, logs, documents or quotes.

    `GAP` stands for what was cut from a sentence. A slash command or a program's prompt gives "".
    Only the first 20,000 characters are read, and at most 4,000 are returned.
    """
    text = (
        compile_cached("[\0\ufeff\u200b]")
        .sub("", prompt[:_MAX_INPUT])
        .replace("\r\n", "\n")
        .replace("\r", "\n")
    )
    cut = len(prompt) > _MAX_INPUT
    if starts_with(_GENERATED, text.lstrip()) or "<command-name>" in text:
        return ""
    text = _strip_tags(_strip_fences(text), cut)
    text = compile_cached(_QUOTED).sub(
        _keep_name_or_drop_quote, "\n".join(_select_typed_lines(text.split("\n")))
    )
    text = _strip_reported_speech(text).replace(_BLOCK, GAP).strip()
    if cut or len(text) > _MAX_OUTPUT:  # Half a sentence may mean something else than the whole.
        text = text[:_MAX_OUTPUT]
        text = text[: max(text.rfind("\n"), text.rfind(". ")) + 1].strip()
    return text


def _strip_fences(text: str) -> str:
    """Replace each fenced block with a placeholder. An unclosed fence runs to the end of the text."""
    parts = []
    at = 0
    opening = None
    for fence in compile_cached(_FENCE).finditer(text):
        if opening is None:
            parts.append(text[at : fence.start()] + _BLOCK)
            opening = fence
            at = len(text)
        elif fence[0].startswith(opening[0]) and _closes_fence(text, opening, fence):
            opening = None
            at = fence.end()
    return "".join(parts) + text[at:]


def _closes_fence(text: str, opening: re.Match[str], closing: re.Match[str]) -> bool:
    """Return whether `closing` ends the fenced block: it is on the opening line, or has a line to
    itself.
    """
    if closing.start() - opening.end() < 400 and "\n" not in text[opening.end() : closing.start()]:
        return True
    before = text[max(0, closing.start() - 4) : closing.start()].rstrip(" ")
    return (
        before.endswith("\n")
        and not text[closing.end() : closing.end() + 80].split("\n")[0].strip()
    )


def _strip_tags(text: str, is_truncated: bool) -> str:
    """Replace each HTML or XML element and comment with a placeholder.

    An element runs to the last closing tag of its name, so its content cannot close it early.
    `is_truncated` says that the closing tag may have been cut off.
    """
    tags = list(compile_cached(_TAG).finditer(text))
    ends = {(tag[2] or "").lower(): tag.end() for tag in tags if tag[1] or tag[0] == "-->"}
    parts = []
    at = 0
    for tag in tags:
        if tag.start() < at or tag[1] or tag[0] == "-->" or tag[0].endswith("/>"):
            continue
        name = (tag[2] or "").lower()
        end = ends.get(name, 0)
        if end <= tag.start():
            opens_line = tag.start() == 0 or text[tag.start() - 1] == "\n"
            if not (
                is_truncated
                or opens_line
                or name == "recalletta"
                or text.startswith("\n", tag.end())
            ):
                continue  # A tag that is only mentioned: "never use <b>".
            end = len(text)
        parts.append(text[at : tag.start()] + _BLOCK)
        at = end
    return "".join(parts) + text[at:]


def _select_typed_lines(lines: list[str]) -> list[str]:
    """Return the lines that the user typed: no block quotes, indented code, logs or documents.

    Nothing marks the end of a pasted document, so all lines after its start are dropped.
    """
    machine = [n for n, line in enumerate(lines) if starts_with(_MACHINE_LINE, line.lstrip()[:200])]
    typed: list[str] = []
    pasting = announced = False
    for number, line in enumerate(lines):
        bare = line.strip()
        if not bare.strip(_BLOCK):
            pasting = False
            announced = announced and not bare
            typed.append("")
        elif bare.startswith(">"):
            pasting = True
            announced = False
        elif announced or starts_with(_DOCUMENT_START, bare[:200]):
            break
        elif pasting or (machine and machine[0] <= number <= machine[-1]):
            pasting = True
        elif not line.startswith(("    ", "\t")):
            typed.append(bare)
            announced = _announces_paste(bare[-200:])
    return typed


def _announces_paste(line: str) -> bool:
    """Return whether a line says that pasted text follows, like "Here is the log:"."""
    if line.endswith((":", "：")):
        own = contains(_OWN_LIST, line) or not (
            contains(rf"\b{_SOURCE}\b", line) or not line.isascii()
        )
        return not own or contains(_OTHER_AUTHOR, line)
    return contains(
        rf"^here(?:'?s| is| are) .*\b{_SOURCE}\b|\b(?:below|the following \w+)\W*$", line
    )


def _keep_name_or_drop_quote(quoted: re.Match[str]) -> str:
    """Return a quoted name or command unchanged, and `GAP` for quoted speech or instructions.

    The name stays in: never add "Co-Authored-By".
    """
    inside = quoted[0][1:-1]
    if inside.isascii() and not any(map(str.isspace, inside)):
        return quoted[0]
    before = quoted.string[max(0, quoted.start() - 3) : quoted.start()].rstrip(" ")
    is_speech = quoted[0][0] != "`" and (
        before[-1:] in ("", ".", ":", "\n") or inside.count(" ") > 5
    )
    return (
        GAP
        if is_speech or len(inside) > 120 or contains(_ORDER, inside) or has_rule_keyword(inside)
        else quoted[0]
    )


def _strip_reported_speech(text: str) -> str:
    """Replace the words attributed to someone else, as after "the README says", with `GAP`.

    They run to the end of the sentence or, after a colon, to the end of the text.
    """
    if ":" in text and (introduction := compile_cached(_PASTE_INTRODUCTION).search(text)):
        rest = text[introduction.end() :].lstrip(" ")
        if not rest.startswith(("\n", _BLOCK, GAP)) and not contains(_OWN_LIST, introduction[0]):
            text = text[: introduction.end()] + GAP
    return compile_cached(
        rf"({_REPORTED_SPEECH})(?:(?<=:) ?(?![\s\0\[])(?s:.*)|(?:[^.!?\n]|[.!?](?=\S))*)"
    ).sub(rf"\1 {GAP}", text)
