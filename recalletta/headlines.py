"""Turns a request, a plan or a reply into one line, and judges whether that line says anything.

It goes by shape and length, so that it works in any language.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from recalletta.text import one_line, to_printable

MAX_LENGTH = 120
_MAX_INPUT = 4000  # characters that are read of a text's start, and of its end
_MIN_WORDS = 3
_MIN_LETTERS = 10
_MAX_ADDRESS_LENGTH = 40

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_LEADING_ELEMENTS = re.compile(r"(?:\s*<([a-zA-Z][\w-]*)[^<>]*>.*?</\1>)+", re.DOTALL)
# A tag that wraps text. One that begins a sentence and is never closed is the sentence's subject.
_WRAPPER_TAG = re.compile(
    r"""^[ \t]*<([a-zA-Z][\w-]*+)[^<>\n]*>(?=[ \t]*$|(?s:.*)</\1>)
    |^[ \t]*</[\w-]+>|</[\w-]+>[ \t]*$""",
    re.MULTILINE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"\[(?:image|pasted|attach|request interrupted)[^\]\n]{0,300}\](?:\([^)\s]*\))?", re.IGNORECASE
)
_LINK = re.compile(r"!?\[([^\[\]\n]{1,200})\]\([^)\s]+\)")
_MARKUP = re.compile(r"^[ \t]*(?:#{1,6}|[-*]|>+)[ \t]+|\*\*(?![/*.])", re.MULTILINE)
_HEADING = re.compile(r"(#{1,6})[ \t]+(.+)")
_PLAN_LABEL = re.compile(
    r"^(?:\w+ )?(?:plano?|piano|план|\w{0,4}(?:计划|計画|계획))(?: de \w+)?\s*(?:[:：—–]|- )\s*",
    re.I,
)
_ROLE = re.compile(r"(?:you are|you're|act as) an? .*?(?:[.!]\s+|\n)", re.IGNORECASE)
_COMMAND = re.compile(r"/[\w:.-]+(?!\S)")
_ADDRESS = re.compile(r"(?<![^\s(\"'`])(?:\w+://|[~.@]{0,2}/|[A-Z]:\\)[!-~]+|[\w.@-]+/[!-~]*\.\w+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# Scripts without spaces, in which about two characters make a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
# How a terminal's prompt, a log's line, a stack trace, a diff or JSON begins.
_MACHINE_LINE = re.compile(
    r"""\s*(?:[$%➜❯›λ•⏺⎿✓✔✗✘×⨯⚠─-╿]|\S+@\S+.{0,80}[$%#]\ |PS\ [A-Z]:|[{\[]\s*(?:["{]|$)
    |\[?\d{4}[-/]\d\d[-/]\d\d[T\ ]\d|\[?\d\d:\d\d:\d\d|[=+-]{3}|@@\ |diff\ --git|npm\ (?:ERR|WARN|error)
    |\[?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?)\b|Traceback\ \(|File\ ".*",\ line
    |(?:Uncaught\ )?(?:[\w.]*(?:Error|Exception)|error|warning|fatal|panic)(?:\[\w+\])?:
    |at\ \S+\ ?\(|\S+[:(]\d+[:,]\d+\)?:)""",
    re.VERBOSE,
)
# The commonest greetings and nudges. Length catches the rest, unless several are strung together.
_FILLERS = frozenset(
    """again ahead all and are can carry continue do from go going good great hello hey hi how it
    just keep left let's lets looks me morning no now off ok okay on please proceed resume so sounds
    sure thank thanks that the there this try up we where with yeah yep yes you
    bitte danke hallo ja mach weiter bonjour merci oui salut plaît s'il te vous continúa continua
    favor gracias hola olá por sí sim да давай пожалуйста привет продолжай спасибо""".split()  # noqa: SIM905
)
_UNSPACED_FILLERS = re.compile(
    "你好|继续|繼續|好的|谢谢|请|こんにちは|ありがとう|続けて|ください|お願いします|ございます"
)


class Meaning(Enum):
    """How much a line says about its subject."""

    NONE = auto()  # a greeting, a nudge, an address or a log
    BARE_COMMAND = auto()  # a slash command alone
    COMMAND = auto()  # a slash command with a short argument, which may only change a setting
    TERSE = auto()  # two words or so
    CLEAR = auto()


class Headline(NamedTuple):
    """One clean line that stands for a text."""

    text: str
    meaning: Meaning


def from_request(text: str) -> Headline:
    """Return the headline of a prompt or a task: the writer's own words, without what is pasted
    before them.

    If a request only introduces a document, its headline is the document's heading.
    """
    if len(text) > 2 * _MAX_INPUT:
        text = f"{text[:_MAX_INPUT]}\n{text[-_MAX_INPUT:]}"
    paragraphs = _split_paragraphs(text)
    if not paragraphs:
        return Headline(shorten(_PLACEHOLDER.sub("", text).replace("```", "")), Meaning.NONE)
    if _MACHINE_LINE.match(paragraphs[0]):
        return _find_words_after_log(paragraphs)
    if heading := _find_document_heading(paragraphs):
        return heading
    while len(paragraphs) > 1 and _is_empty_opening(paragraphs[0]):
        del paragraphs[0]
    words = _MARKUP.sub("", "\n".join(paragraphs))
    if (role := _ROLE.match(words)) and _judge(words[role.end() :]) is Meaning.CLEAR:
        words = words[role.end() :]
    return Headline(shorten(words.rstrip(":")), _judge(words))


def from_plan(text: str) -> Headline:
    """Return a plan's heading without "Plan:", or its first words if it has no heading of its own."""
    paragraphs = _split_paragraphs(text[:_MAX_INPUT])
    if heading := _find_document_heading(paragraphs):
        return heading
    lines = [line for line in "\n".join(paragraphs).split("\n") if not _HEADING.match(line)]
    sentence = from_reply("\n".join(lines))
    return sentence if sentence.text else from_request(text)


def from_reply(text: str) -> Headline:
    """Return the first sentence of a reply that states something, or an empty headline."""
    words = _MARKUP.sub("", "\n".join(_split_paragraphs(text[:_MAX_INPUT])))
    for sentence in _SENTENCE_END.split(words):
        is_statement = not (sentence.endswith(("?", "？")) or _MACHINE_LINE.match(sentence))
        if is_statement and _judge(sentence) is Meaning.CLEAR:
            return Headline(shorten(sentence.rstrip(":")), Meaning.CLEAR)
    return Headline("", Meaning.NONE)


def is_greeting(text: str) -> bool:
    """Return whether a request is only a greeting or a nudge, and has no address or log in it."""
    is_bare = len(text) <= MAX_LENGTH and not _ADDRESS.search(text)
    return is_bare and not _MACHINE_LINE.match(text) and _judge(text) is Meaning.NONE


def shorten(text: str) -> str:
    """Return a text as one line of at most 120 characters, cut at a word.

    If it is too long, URLs and paths first lose their beginnings, to leave room for the words.
    """
    line = one_line(text, 4 * MAX_LENGTH)
    if len(line) > MAX_LENGTH:
        line = _ADDRESS.sub(_shorten_address, line)
    return one_line(line, MAX_LENGTH)


def _shorten_address(found: re.Match[str]) -> str:
    """Return a long URL or path as its last two parts, and a short one as it is."""
    parts = found[0].rstrip("/").split("/")
    if len(found[0]) <= _MAX_ADDRESS_LENGTH or len(parts) < 4:
        return found[0]
    return "/".join(["…", *parts[-2:]])


def _split_paragraphs(text: str) -> list[str]:
    """Return a text's paragraphs, without code blocks, placeholders and wrappers in tags."""
    text = _PLACEHOLDER.sub("", _FENCED.sub("\n", to_printable(text)))
    if (wrapped := _LEADING_ELEMENTS.match(text)) and text[wrapped.end() :].strip():
        text = text[wrapped.end() :]
    text = _LINK.sub(r"\1", _WRAPPER_TAG.sub("", text))
    return [part.strip() for part in re.split(r"\n\s*\n", text) if any(map(str.isalnum, part))]


def _find_document_heading(paragraphs: list[str]) -> Headline | None:
    """Return the heading that a text opens with, or a top heading behind one introductory line.

    Return None if there is none, or if it is only a label such as "Context".
    """
    lines = "\n".join(paragraphs[:2]).split("\n")
    is_introduced = len(lines) > 1 and lines[0].endswith((":", "：")) and lines[1].startswith("# ")
    if not (heading := _HEADING.match(lines[1] if is_introduced else lines[0])):
        return None
    words = _PLAN_LABEL.sub("", _MARKUP.sub("", heading[2]).strip() + " ")
    meaning = _judge(words)
    is_top = heading[1] == "#" and not _PLAN_LABEL.fullmatch(f"{words.strip()}:")
    if meaning is Meaning.CLEAR or (meaning is Meaning.TERSE and is_top):
        return Headline(shorten(words), Meaning.CLEAR)
    return None


def _find_words_after_log(paragraphs: list[str]) -> Headline:
    """Return the request that follows pasted output, or else that output as a line with no meaning."""
    last_line = paragraphs[-1].rpartition("\n")[2]
    endings = [paragraphs[-1]] if len(paragraphs) > 1 else []
    if last_line.endswith(("?", "？")):
        endings.append(last_line)
    for words in endings:
        if not _MACHINE_LINE.match(words) and _judge(words) is Meaning.CLEAR:
            return Headline(shorten(_MARKUP.sub("", words)), Meaning.CLEAR)
    return Headline(shorten("\n".join(paragraphs)), Meaning.NONE)


def _is_empty_opening(paragraph: str) -> bool:
    """Return whether a paragraph is only a greeting, an address or a label such as "## Task"."""
    return not _COMMAND.match(paragraph) and not _list_words(_HEADING.sub("", paragraph))


def _list_words(text: str) -> list[str]:
    """Return the words of a text that may carry meaning: no addresses, numbers or fillers."""
    text = _UNSPACED_FILLERS.sub(" ", _ADDRESS.sub(" ", text))
    words = (word.strip(".,;:!?…\"'`()¿¡") for word in text.lower().replace("’", "'").split())
    return [word for word in words if word not in _FILLERS and any(map(str.isalpha, word))]


def _judge(text: str) -> Meaning:
    """Return how much the start of a text says, by the number and length of its words."""
    text = text.strip()[: 4 * MAX_LENGTH]
    if command := _COMMAND.match(text):
        arguments = text[command.end() :]
        if not arguments:
            return Meaning.BARE_COMMAND
        return Meaning.CLEAR if _judge(arguments) is Meaning.CLEAR else Meaning.COMMAND
    words = _list_words(text)
    unspaced = len(_UNSPACED.findall("".join(words)))
    count = sum(not _UNSPACED.search(word) for word in words) + unspaced // 2
    letters = sum(len(word.encode()) for word in words)  # a character of most scripts says more
    length = max(count, len(text.split()))
    if count >= 2 and length >= _MIN_WORDS and letters >= _MIN_LETTERS:
        return Meaning.CLEAR
    return Meaning.TERSE if count and length >= 2 else Meaning.NONE
