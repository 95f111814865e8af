"""Rules given as orders. Each form judges one clause, without its fillers.

`lasting` says that the user also said it holds from now on, so a weaker form will do.
"""

from recalletta.rules.nlp.lexicon import (
    CONTRAST,
    CRAFT,
    DONT,
    EVERY_TIME,
    HABIT,
    POINTING,
    PRODUCT_VERB,
    ROUTINE_VERB,
    STYLE,
    THIS_PROJECT,
    TOOL,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import after, compiled, either, has, starts

_PAUSE = r"[,;:(]| [-–—] | (?:because|since|so|as|when|where|unless|if|but|which|that(?= \w+ \w))\b"
_SOURCE_FILE = r"\w\.(?:py|go|tsx?|jsx?|rs|java|rb)\b"
_SPECIFIC = rf"\b{POINTING}\b|\b(?:the|a|an)\b|\bport \d|{_SOURCE_FILE}"
_NO_VERB = (
    either(r"""
    mind|worry|know|understand|see|care|recall|seen|been|had|got|did|was|were|saw|heard|thought|knew|ran|
    done|made|said|the|an?|in|on|at|to|with|when|if|true|false|null|again|once|it|this|that|i|so|same|
    good|nice|happy|think(?! about| through)|\w+[^e]ed(?<!embed)|\w{2,}ing(?<!bring)|\w+[^su]s""")
    + r"\b(?!-)"
)
_MANNER = either(rf"""
    (?:ask|check with|confirm with|tell|warn|get)(?: \w+){{0,3}} before|
    ask(?: me)? (?:first|(?:if|when) (?:in doubt|.*unsure))|
    (?:answer|reply|respond|speak|talk)(?: to me)?(?: only)? (?:in (?!the|this|a )|briefly|concisely)|
    be (?:more |less )?(?:concise|brief|terse|direct|verbose|blunt)|standardi[sz]e on|
    stick (?:to|with) (?!th(?:is|at)|the (?:plan|\w+ one))|^default to (?!\W|\d|true|false)|
    follow (?!the|up|th|same|my)|follow the \w+ (?:style|conventions?|guide)|
    only (?:commit|push|merge|\w+ .* i (?:mention|ask|name|tell))|
    keep (?:(?:all|your|the(?= answers|
    \ commit)) )?(?:(?!the )[\w-]+ )?{CRAFT} (?!as\b|for\b|from\b|th|\w+ing\b)\w|
    (?:sign|squash|prefix|name|pin|indent|document) (?:(?!the |an? )\w+ )?(?:all|every|your|with|{CRAFT})|
    (?:prefix|suffix) (?!the |an? ).*\bwith\b|(?:rebase|squash|merge),? (?:not|never|{DONT}) \w+$|
    .*\bin your {CRAFT}\b|
    (?:write|put|place|store|format|wrap|limit|sort|group|start|end|define|declare|import|log|handle|run|do)
    (?: all| new| your| every)*(?: (?!the |an? |some |my )[\w-]+)?\ {CRAFT}
    \ (?:in(?! the (?!\w+ (?:mood|tense|voice)|imperative)| an? )|into|under|as|with|
    next to|first|using|at|by(?! \w+ing)|
    via|through|to \d|alphabetically)\b""")
_NOT_MAIN_CLAUSE = either(r"""
    \ (?:that|which|so|because|since|to (?:always|never)|it|they|say\w*|whether|why)\b|
    [,;] (?!never|always|every)""")
_BAN = either(rf"""
    {DONT} (?:\w+ly |just |go |keep )?(?=(?:\w+-)?{WORK_VERB}\b|\w+ing\b|
    \w+ (?:\w+ )?{CRAFT}\b)|(?:stop|quit) (?=\w+ing\b)|
    avoid |refrain from |stay away from |(?:stop|enough) with (?:all )?(?:the )?""")
_EMPTY_BAN = either(r"""
    (?:have|get|do (?:it|that|this|any)|stop|wait|bother|start (?!\w+s\b)|work|look|think|try|go|worry|
    be (?:afraid|shy)|every|any|some)(?:p?ing|thing)?\b""")
_SELF_WILLED = (
    r"\b(?:by hand|manually|directly|on your own|automatically|yourself|i always|each|every)\b"
)
_GROUNDED = r"[,;] (?:because )?we(?:'ve)? (?:use|moved|switched|prefer|only|never|always)\b"
_VAGUE = r"(?:anything|everything|any (?:\w+ )?(?:code|files|changes)|code$|changes|too|so|more|now|all|in)\b"
_KIND_OF_THING = either(rf"""
    \b(?:in|to|for|from|on|of|into) (?:your |\w+ )?{CRAFT}\b|\w/(?: |$)|`|
    \b(?:vendor\w*|generated|lock ?files?|prod\w*|legacy|main|master|dist|{STYLE}|{TOOL}|
    keyword|operator|syntax|pattern|word|phrase|type|librar(?:y|ies)|global|system)\b""")
_TRUNK = r"(?:\w+ )?(?:to|on|into|onto|in) (?:the )?(?:main|master|prod\w*|develop|trunk)\b"
_PURPOSE = rf"\b(?:for|in|to) (?:all |your )?(?:[\w-]+ )?(?:{CRAFT}|\w+ing|\w+tion|\w+ment)\b"
_REVERSAL = either(rf"""
    (?:use|start using|we(?:'re| are) using) (?!the |an? )(?:\S+ ){{1,3}}again\b|
    (?:(?:let'?s )?(?:go|switch|move)|
    we(?:'re| are|'ve)?(?: going| switching| switched| moved| went)?) back to
    \ (?:using \w|{TOOL}\b|{STYLE}\b)|
    (?:you can|you may|we can|feel free to|you(?:'re| are) (?:allowed|free) to|it'?s (?:fine|ok|okay) to)
    \ (?:(?:use|(?:push|commit) (?:\w+ )?to) (?!the |an? ).*\b(?:now|again|after all)\b|
    (?!always).*\b{EVERY_TIME}\b)|(?:you {DONT} (?:need|have) to|no need to) (?:ask\b|.*\b{EVERY_TIME}\b)|
    (?:\S+ )?(?:{TOOL}|{STYLE}) (?:is|are) (?:fine|ok|okay|allowed)
    (?: (?:now|again|after all)|, (?:you can |feel free to )?use)""")
_OCCASION = either(rf"""
    (?:whenever|every ?time|each time|any ?time|next time) (?:you|we|i (?:ask|say|tell)|\w+ing|an? )|
    whe(?:never|rever) possible|(?:if|when) (?:\w+ )?(?:tests?|ci|lint\w*|build) |when i (?:ask|say)|{HABIT}|
    (?:before|after|for|on|in) (?:every|each|any)|
    (?:for|in) (?:new |all )?(?:\w+ )?(?:{CRAFT}|python|go|rust|bash|{TOOL})\b""")
_THEN = (
    either(rf"""
    , |\ (?=(?:always|never|{DONT}|make sure|use|run|ask|pin|add|update|put|please) )
    """)
    + r"(?:(?:please|then|also|you should|make sure (?:to|you)|remember to) )*"
)
_THIS_TASK = (
    rf"\b{POINTING}\b|\b(?:done|finish\w*|ready|want|can|get a|think|agree|have|find|need|start)\b"
)


def is_command(clause: str) -> bool:
    return starts(
        rf"(?:(?:always|never|only|{DONT}) )?{WORK_VERB}(?: (?!(?:is|are|was|not|we)\b)|$)", clause
    )


def head(phrase: str) -> str:
    """A phrase up to its first pause or subordinate clause."""
    return compiled(_PAUSE).split(phrase, 1)[0]


def points(phrase: str) -> bool:
    """Whether a phrase leans on something in view, such as "it" or "the other one"."""
    return has(rf"\b{POINTING}\b", head(phrase))


def is_general(phrase: str) -> bool:
    """Whether a phrase is about a kind of thing, rather than one thing."""
    return not has(_SPECIFIC, head(phrase))


def absolute(clause: str, lasting: bool) -> bool:
    """Never push to main."""
    if starts(r"(?:make a|get in(?:to)? the) habit of \w+ing \w", clause):
        return True
    rest = after(
        rf"(?:always|never|{DONT} ever),? (?:(?:ever|always|never|\w{{4,}}ly|just),? )*", clause
    )
    if rest is None or starts(_NO_VERB, rest):
        return False
    if starts(rf"{PRODUCT_VERB}\b", rest):
        return lasting or has(rf"\b(?:{CRAFT}|early|diff|plan|me)\b", rest)
    return not starts(r"(?:do|use) (?:it|this|that|them)(?: again)?\W*$", rest)


def order(clause: str, lasting: bool) -> bool:
    """Run the tests after every change. Keep your answers short."""
    if not is_command(clause.replace(",", "", 1)) or starts(
        rf"always|never|{DONT}|let me|stop", clause
    ):
        return False
    if starts(
        r"\w+ (?:it|this|that|these|those|them|why|how|what|whether)\b|look|fix|make (?!sure)",
        clause,
    ):
        return lasting and not points(clause)
    if (
        lasting
        or has(r",\s*always\W*$", clause)
        or (starts(_MANNER, clause) and not points(clause))
    ):
        return (
            lasting
            or not has(rf"\bin \S*{_SOURCE_FILE}", clause)
            or starts("put|keep|store", clause)
        )
    # Only the main clause counts: in "add a check that it never hangs" the "never" is the program's.
    main = compiled(_NOT_MAIN_CLAUSE).split(clause, 1)[0]
    if has(rf"\b{THIS_PROJECT}|\bby default", main):
        return starts("(?:only )?use", main) or (
            has(rf"\b{STYLE}\b", main) and starts("write|keep|put", main)
        )
    if has(rf"\b{EVERY_TIME}\b", main):
        return not has(
            rf"\b(?:is|are|should|will|whenever the)\b|(?:to|of) e.*{_SOURCE_FILE}", main
        )
    if has(rf"\b{HABIT}", main):
        return not has(rf"{_THIS_TASK}|{_SOURCE_FILE}|\bif you\b(?! \w+ an? )", main)
    return has(r", (?:not|never) |instead of|rather than", clause) and _contrasts_kinds(clause)


def _contrasts_kinds(clause: str) -> bool:
    return (
        not starts("use", clause)
        and is_general(clause)
        and has(rf"\b(?:{CRAFT}|{STYLE}|{TOOL})\b", clause)
    )


def ban(clause: str, lasting: bool) -> bool:
    """Don't edit generated files. Stop adding comments."""
    rest = after(_BAN, clause)
    if rest is None:
        return False
    if has(rf"\b(?:{EVERY_TIME}\b|{HABIT})|{_SELF_WILLED}|{_GROUNDED}", rest) or (
        lasting and not points(rest)
    ):
        return not starts(r"\w+ (?:it|this|that)\b|worry", rest)
    if (
        starts(_EMPTY_BAN, rest)
        or starts(PRODUCT_VERB, rest)
        or starts(r"\w+ (?:it|this|that)\b", rest)
    ):
        return False
    if starts("stop|quit|enough", clause) and (
        starts(ROUTINE_VERB, rest) or has("with", clause[:12])
    ):
        return True
    if starts(
        r"(?:say|claim|tell me|assume|apologi[sz]e|guess|over-?eng\w+|hard-?code|mock)\b", rest
    ):
        return True
    if starts("avoid|stay", clause):
        return is_general(rest) or has(rf"\b(?:{STYLE}|{TOOL})\b", rest)
    if starts("stop|quit", clause):
        return not points(rest) and not has(
            r"\b(?:in|on|from) the (?!repo|root|code)|\bof \w+\.\w", head(rest)
        )
    return _bans_a_kind(*head(rest).partition(" ")[::2])


def _bans_a_kind(verb: str, thing: str) -> bool:
    if not thing or (starts(_VAGUE, thing) and not starts(_TRUNK, thing)):
        return False
    if starts(_TRUNK, thing) or (starts("us", verb) and has(rf"\b(?:{STYLE}|{TOOL})\b", thing)):
        return True
    if points(thing):
        return False
    if has(r"\b(?:the|my|our) |^an? ", thing):
        return has(_KIND_OF_THING, thing) or (
            not starts("the ", thing) and has(rf"\b{CRAFT}\b|\b(?:root|repo)\b", thing)
        )
    return starts("us", verb) or not has(_SOURCE_FILE, thing)


def choice(clause: str, lasting: bool) -> bool:
    """Use pnpm, not npm. Prefer composition."""
    if (rest := after(r"(?:prefer|favou?r) ", clause)) is not None:
        return not points(rest)
    rest = after(r"(?:only )?use ", clause)
    if rest is None:
        return False
    named = has(rf"\b(?:{TOOL}|{STYLE})\b", rest)
    if (
        points(rest) or has(r"^\d|\bport \d|\bhere\b", rest) or has(_SOURCE_FILE, rest)
    ) and not named:
        return False
    if starts("only|use only", clause):
        return is_general(rest)
    if has(CONTRAST, rest):
        return named or not starts(
            rf"an? |the .*{CONTRAST} (?:the|an?|\w+ing)\b|.*\bfor the\b", rest
        )
    return is_general(rest) and has(
        rf"\b{STYLE}\b|{_PURPOSE}|^{TOOL}(?: instead| here)?(?:,|$)|[,;] we\b", rest
    )


def reversal(clause: str, lasting: bool) -> bool:
    """Use npm again. You can use lodash now."""
    return starts(_REVERSAL, clause) and not points(clause.lower().removeprefix("it"))


def on_occasion(clause: str, lasting: bool) -> bool:
    """Whenever you touch the schema, regenerate the types."""
    pause = (
        compiled(_THEN).search(clause, len("whenever you")) if starts(_OCCASION, clause) else None
    )
    if pause is None or not is_command(then := clause[pause.end() :]):
        return False
    when = clause[: pause.start()]
    if lasting or has(
        rf"\b{EVERY_TIME}\b|^next time|^when i (?:say|ask)|in doubt|unsure|not sure", clause
    ):
        return not has(r"\b(?:ready|a chance|this|that)\b(?! repo| project)", when)
    if has(rf"{_THIS_TASK}|\bones\b", when):
        return False
    if starts("for|in", when):
        return starts(rf"use|prefer|avoid|{DONT} use", then) and is_general(then)
    general = has(
        rf"\b(?:commit\w*|push\w*|merg\w+|pr|an?|any\w*|{CRAFT})\b|^when (?:you|i) ", when
    )
    return general and not has(rf"{_SOURCE_FILE}|\bwhat\b", then)
