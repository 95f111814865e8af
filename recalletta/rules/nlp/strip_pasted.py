"""Tell what the user said from what they pasted. In doubt, text is taken for pasted."""

import re

from recalletta.rules.nlp.markers import marked
from recalletta.rules.nlp.patterns import compiled, either, has, starts

GAP = "[…]"
"""Stands where part of a sentence was taken out, so that the rest is not read as a whole."""

_READ = 20_000
_KEPT = 4_000
_BLOCK = "\0"

_GENERATED = either(r"""
    /[\w:-]+(?:\s|$)|<command-|base directory for this skill|this session is being continued|
    caveat: the messages|\[request interrupted|(?:stop|\w+) hook (?:feedback|output)|
    you are (?:an?|the) |your task is|---\n|[\[{]\s*["{]""")
_FENCE = r"`{3,}|~{3,}|\"{3}|'{3}"
_TAG = r"<(/?)([a-z][\w:.-]{0,60})(?:\s[^<>]{0,400})?>|<!--|-->"
_DOCUMENT = either(r"""
    \#{1,6} \S|[-=_*─━]{3,}\s*$|[-=]{3,} \S|diff --git |@@ |\+\+\+ |\*\*\* |\*\*[^*]{1,60}\*\*:?\s*$|
    (?:from|subject|user|assistant|human|system|reviewer): |\[pasted |\#!/|
    [a-z0-9_./-]{1,80}\.(?:md|mdc|txt|rst|ya?ml|json|toml|log):?\s*$""")
_MACHINE = either(r"""
    [$%❯⏺⎿│┃|✓✗✘×●{}]|\+|//|/\*|\[[^\]]{1,40}\]|\d{4}-\d\d-\d\d|\d\d:\d\d|\d+\s*[→|\t]|
    traceback \(|npm (?:err|warn)|(?-i:(?:ERROR|WARN|WARNING|INFO|DEBUG|FAIL|FAILED|PASS|FATAL|E)\b)|
    [\w.]{0,60}(?:error|exception|warning|fatal|panic|hint|remote)(?:\[\w+\])?:|
    [\w./-]{1,120}\.\w{1,5}:\d|[\w.-]{1,40}@[\w.-]{1,40}[: ]|(?:def|class|func|function) \w+[(:]|
    (?:const|let|var) \w+ =|[\w.-]{1,40} ?= ?\S+$""")
_SOURCE = either(r"""
    logs?|output|errors?|trace|traceback|files?|diff|plan|docs?|documents?|readme|issue|ticket|e-?mail|
    message|comments?|reviews?|feedback|text|contents?|spec|prompt|snippet|page|transcript|article|
    response|summary|notes|guide|following|below|this|these|here|got|get|see|from|pasted?|
    says?|said|wrote|reads|translate|summari[sz]e|proofread|rewrite|rephrase|\w+\.\w{2,4}""")
_OWN_LIST = either(r"""
    (?:^|\b(?:my|our|a|one|new|some|few|two|three|ground|house) )(?:rule|preference|convention)s?\b|
    \b(?:remember|from now on|going forward|in mind)\b""")
_FOREIGN_SOURCE = r"\b(?:says?|said|wrote|their|his|her|from (?!now)|pasted?|file|\w+\.\w{2,4})\b"
_SAYS = either(r"""
    (?<!\bi )(?<!\bi just )(?<!\bi already )(?<!'ve )(?<!\bi have )(?<!\bnever )(?<!n't )(?<!\bto )
    \b(?:says|said|(?<=s )say|(?<=they )say|(?<!you )wrote|writes:|reads:|
    (?:states|claims)(?= that|:)|stated|claimed|suggests|insists|thinks|
    suggested|recommends|commented|replied|prints:|printed|(?:told|tells|telling) (?:me|us)|
    according to|dice|dijo|dit(?= ?:)|sagt|schreibt|steht|diz|написано|говорит|пишет|thote|diyor)\b:?""")
_HANDED_OVER = either(r"""
    \b(?:(?:here(?:'?s| is| are)|translate|summari[sz]e|proofread|rephrase|rewrite|explain|pasted?|
    pasting|copied|found this|got this|add (?:this|the)|write (?:this|the)|following)\b[^:.\n]{0,80}|
    (?:output|error|log|message|comment|text|line|ticket|issue|readme|docs|\w\.(?:md|txt))):\s""")
_QUOTED = either(r"""
    "[^"]*(?:"|$)|“[^”]*(?:”|$)|„[^“”]*(?:[“”]|$)|«[^»]*(?:»|$)|「[^」]*(?:」|$)|『[^』]*(?:』|$)|
    `[^`]{1,600}`|(?<![\w`])['‘](?=\w)(?>[^'‘’]|(?<=\w)['’](?=\w)){1,600}+['’]""")
_ORDER = r"\b(?:don'?t|do not|not|use|must|should|instead|only|stop)\s|[.!?]\s|\n"


def own_words(prompt: str) -> str:
    """What the user typed in their own voice, from the first 20,000 characters of a prompt."""
    text = (
        compiled("[\0\ufeff\u200b]")
        .sub("", prompt[:_READ])
        .replace("\r\n", "\n")
        .replace("\r", "\n")
    )
    cut = len(prompt) > _READ
    if starts(_GENERATED, text.lstrip()) or "<command-name>" in text:
        return ""
    text = _without_tags(_without_fences(text), cut)
    text = compiled(_QUOTED).sub(_name_or_gap, "\n".join(_typed_lines(text.split("\n"))))
    text = _without_reports(text).replace(_BLOCK, GAP).strip()
    if cut or len(text) > _KEPT:  # Half a sentence may mean something else than the whole.
        text = text[:_KEPT]
        text = text[: max(text.rfind("\n"), text.rfind(". ")) + 1].strip()
    return text


def _without_fences(text: str) -> str:
    kept, at, opening = [], 0, None
    for mark in compiled(_FENCE).finditer(text):
        if opening is None:
            kept.append(text[at : mark.start()] + _BLOCK)
            opening, at = mark, len(text)
        elif mark[0].startswith(opening[0]) and _closes(text, opening, mark):
            opening, at = None, mark.end()
    return "".join(kept) + text[at:]


def _closes(text: str, opening: re.Match[str], mark: re.Match[str]) -> bool:
    """A fence ends on the line where it began, or at a mark that has a line to itself."""
    if mark.start() - opening.end() < 400 and "\n" not in text[opening.end() : mark.start()]:
        return True
    before = text[max(0, mark.start() - 4) : mark.start()].rstrip(" ")
    return before.endswith("\n") and not text[mark.end() : mark.end() + 80].split("\n")[0].strip()


def _without_tags(text: str, cut: bool) -> str:
    """A span runs to the last closing tag of its name, so its content cannot close it early."""
    tags = list(compiled(_TAG).finditer(text))
    ends = {(tag[2] or "").lower(): tag.end() for tag in tags if tag[1] or tag[0] == "-->"}
    kept, at = [], 0
    for tag in tags:
        if tag.start() < at or tag[1] or tag[0] == "-->" or tag[0].endswith("/>"):
            continue
        name = (tag[2] or "").lower()
        end = ends.get(name, 0)
        if end <= tag.start():
            opens_line = tag.start() == 0 or text[tag.start() - 1] == "\n"
            if not (cut or opens_line or name == "recalletta" or text.startswith("\n", tag.end())):
                continue  # A tag that is spoken of: "never use <b>".
            end = len(text)
        kept.append(text[at : tag.start()] + _BLOCK)
        at = end
    return "".join(kept) + text[at:]


def _typed_lines(lines: list[str]) -> list[str]:
    """Nothing marks the end of a pasted document, so it takes the rest of the prompt with it."""
    machine = [n for n, line in enumerate(lines) if starts(_MACHINE, line.lstrip()[:200])]
    kept: list[str] = []
    pasting = announced = False
    for number, line in enumerate(lines):
        bare = line.strip()
        if not bare.strip(_BLOCK):
            pasting = False
            announced = announced and not bare
            kept.append("")
        elif bare.startswith(">"):
            pasting, announced = True, False
        elif announced or starts(_DOCUMENT, bare[:200]):
            break
        elif pasting or (machine and machine[0] <= number <= machine[-1]):
            pasting = True
        elif not line.startswith(("    ", "\t")):
            kept.append(bare)
            announced = _announces_a_paste(bare[-200:])
    return kept


def _announces_a_paste(line: str) -> bool:
    if line.endswith((":", "：")):
        own = has(_OWN_LIST, line) or not (has(rf"\b{_SOURCE}\b", line) or not line.isascii())
        return not own or has(_FOREIGN_SOURCE, line)
    return has(rf"^here(?:'?s| is| are) .*\b{_SOURCE}\b|\b(?:below|the following \w+)\W*$", line)


def _name_or_gap(quoted: re.Match[str]) -> str:
    """Keep a quoted name or command, as in: never add "Co-Authored-By". Drop quoted speech."""
    inside = quoted[0][1:-1]
    if inside.isascii() and not any(map(str.isspace, inside)):
        return quoted[0]
    before = quoted.string[max(0, quoted.start() - 3) : quoted.start()].rstrip(" ")
    spoken = quoted[0][0] != "`" and (before[-1:] in ("", ".", ":", "\n") or inside.count(" ") > 5)
    return (
        GAP if spoken or len(inside) > 120 or has(_ORDER, inside) or marked(inside) else quoted[0]
    )


def _without_reports(text: str) -> str:
    """Drop what someone else is said to have said: to the end of the sentence, or all after a colon."""
    if handed := compiled(_HANDED_OVER).search(text):
        rest = text[handed.end() :].lstrip(" ")
        if not rest.startswith(("\n", _BLOCK, GAP)) and not has(_OWN_LIST, handed[0]):
            text = text[: handed.end()] + GAP
    return compiled(rf"({_SAYS})(?:(?<=:) ?(?![\s\0\[])(?s:.*)|(?:[^.!?\n]|[.!?](?=\S))*)").sub(
        rf"\1 {GAP}", text
    )
