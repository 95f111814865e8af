"""Recognizes rules that are worded as orders.

Each form judges one clause, from which fillers have been removed. `has_lasting_marker` means that
the user also said something like "from now on", so a weaker wording is enough. The comment at a
branch gives a clause that the branch accepts (yes) or refuses (no).
"""

from recalletta.rules.nlp.lexicon import (
    CONTRAST,
    DONT,
    EVERY_TIME,
    HABIT,
    POINTING,
    PRODUCT_VERB,
    ROUTINE_VERB,
    STYLE,
    THIS_PROJECT,
    TOOL,
    TOPICS,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with, text_after

# The end of a leading phrase: punctuation, or a word such as " because".
_PAUSE = r"[,;:(]| [-–—] | (?:because|since|so|as|when|where|unless|if|but|which|that(?= \w+ \w))\b"
# The name of a source file: "main.py".
_SOURCE_FILE = r"\w\.(?:py|go|tsx?|jsx?|rs|java|rb)\b"
# Shows that a phrase is about one particular thing: "the", "port 80", "main.py".
_SPECIFIC = rf"\b{POINTING}\b|\b(?:the|a|an)\b|\bport \d|{_SOURCE_FILE}"
# After "always" or "never", a word that shows that no order follows: "mind", "worked", "crashes".
_NO_VERB = (
    any_of(r"""
    mind|worry|know|understand|see|care|recall|seen|been|had|got|did|was|were|saw|heard|thought|knew|ran|
    done|made|said|the|an?|in|on|at|to|with|when|if|true|false|null|again|once|it|this|that|i|so|same|
    good|nice|happy|think(?! about| through)|\w+[^e]ed(?<!embed)|\w{2,}ing(?<!bring)|\w+[^su]s""")
    + r"\b(?!-)"
)
# Orders about how to work, which are rules even without "always": "ask me before deleting",
# "be concise", "keep commits small", "put tests in tests/".
_MANNER = any_of(rf"""
    (?:ask|check with|confirm with|tell|warn|get)(?: \w+){{0,3}} before|
    ask(?: me)? (?:first|(?:if|when) (?:in doubt|.*unsure))|
    (?:answer|reply|respond|speak|talk)(?: to me)?(?: only)? (?:in (?!the|this|a )|briefly|concisely)|
    be (?:more |less )?(?:concise|brief|terse|direct|verbose|blunt)|
    stick (?:to|with) (?!th(?:is|at)|the (?:plan|\w+ one))|^default to (?!\W|\d|true|false)|
    follow (?!the|up|th|same|my)|follow the \w+ (?:style|conventions?|guide)|
    only (?:commit|push|merge|\w+ .* i (?:mention|ask|name|tell))|
    keep (?:(?:all|your|the(?= answers|
    \ commit)) )?(?:(?!the )[\w-]+ )?{TOPICS} (?!as\b|for\b|from\b|th|\w+ing\b)\w|
    (?:sign|squash|prefix|name|pin|indent|document) (?:(?!the |an? )\w+ )?(?:all|every|your|with|{TOPICS})|
    (?:prefix|suffix) (?!the |an? ).*\bwith\b|
    .*\bin your {TOPICS}\b|
    (?:write|put|place|store|format|wrap|limit|sort|group|start|end|define|declare|import|log|handle|run|do)
    (?: all| new| your| every)*(?: (?!the |an? |some |my )[\w-]+)?\ {TOPICS}
    \ (?:in(?! the (?!\w+ (?:mood|tense|voice)|imperative)| an? )|into|under|as|with|
    next to|first|using|at|by(?! \w+ing)|
    via|through|to \d|alphabetically)\b""")
# The start of a subordinate or further clause: " that", " because".
_NOT_MAIN_CLAUSE = any_of(r"""
    \ (?:that|which|so|because|since|to (?:always|never)|it|they|say\w*|whether|why)\b|
    [,;] (?!never|always|every)""")
# The opening of a ban: "don't edit", "stop adding", "avoid mocks".
_BAN = any_of(rf"""
    {DONT} (?:\w+ly |just |go |keep )?(?=(?:\w+-)?{WORK_VERB}\b|\w+ing\b|
    \w+ (?:\w+ )?{TOPICS}\b)|(?:stop|quit) (?=\w+ing\b)|
    avoid |refrain from |stay away from |(?:stop|enough) with (?:all )?(?:the )?""")
# After the opening of a ban, a verb too vague to make a rule: "worry", "bother", "do that".
_VAGUE_VERB = any_of(r"""
    (?:have|get|do (?:it|that|this|any)|stop|wait|bother|start (?!\w+s\b)|work|look|think|try|go|worry|
    be (?:afraid|shy)|every|any|some)(?:p?ing|thing)?\b""")
# Shows that a ban is about how the agent acts in general: "by hand", "on your own".
_GENERAL_CONDUCT = (
    r"\b(?:by hand|manually|directly|on your own|automatically|yourself|i always|each|every)\b"
)
# A team practice that is given as the reason for a ban: ", we use pnpm".
_PRACTICE_AS_REASON = (
    r"[,;] (?:because )?we(?:'ve)? (?:use|moved|switched|prefer|only|never|always)\b"
)
# An object too vague to make a rule: "anything", "any other files".
_VAGUE = r"(?:anything|everything|any (?:\w+ )?(?:code|files|changes)|code$|changes|too|so|more|now|all|in)\b"
# Shows that an object with an article still means a kind of thing: "the generated files".
_KIND_OF_THING = any_of(rf"""
    \b(?:in|to|for|from|on|of|into) (?:your |\w+ )?{TOPICS}\b|\w/(?: |$)|`|
    \b(?:vendor\w*|generated|lock ?files?|prod\w*|legacy|main|master|dist|{STYLE}|{TOOL}|
    keyword|operator|syntax|pattern|word|phrase|type|librar(?:y|ies)|global|system)\b""")
# A shared branch or environment as the target: "to main", "directly to production".
_TRUNK = r"(?:\w+ )?(?:to|on|into|onto|in) (?:the )?(?:main|master|prod\w*|develop|trunk)\b"
# Says what a choice is for in general: "for testing", "in scripts".
_PURPOSE = rf"\b(?:for|in|to) (?:all |your )?(?:[\w-]+ )?(?:{TOPICS}|\w+ing|\w+tion|\w+ment)\b"
# Lifts an earlier rule: "use npm again", "go back to tabs", "no need to ask".
_REVERSAL = any_of(rf"""
    (?:use|start using|we(?:'re| are) using) (?!the |an? )(?:\S+ ){{1,3}}again\b|
    (?:(?:let'?s )?(?:go|switch|move)|
    we(?:'re| are|'ve)?(?: going| switching| switched| moved| went)?) back to
    \ (?:using \w|{TOOL}\b|{STYLE}\b)|
    (?:you can|you may|we can|feel free to|you(?:'re| are) (?:allowed|free) to|it'?s (?:fine|ok|okay) to)
    \ (?:(?:use|(?:push|commit) (?:\w+ )?to) (?!the |an? ).*\b(?:now|again|after all)\b|
    (?!always).*\b{EVERY_TIME}\b)|(?:you {DONT} (?:need|have) to|no need to) (?:ask\b|.*\b{EVERY_TIME}\b)|
    (?:\S+ )?(?:{TOOL}|{STYLE}) (?:is|are) (?:fine|ok|okay|allowed)
    (?: (?:now|again|after all)|, (?:you can |feel free to )?use)""")
# The opening of a recurring occasion: "whenever you", "before committing", "for new tests".
_OCCASION = any_of(rf"""
    (?:whenever|every ?time|each time|any ?time|next time) (?:you|we|i (?:ask|say|tell)|\w+ing|an? )|
    whe(?:never|rever) possible|(?:if|when) (?:\w+ )?(?:tests?|ci|lint\w*|build) |when i (?:ask|say)|{HABIT}|
    (?:before|after|for|on|in) (?:every|each|any)|
    (?:for|in) (?:new |all )?(?:\w+ )?(?:{TOPICS}|python|go|rust|bash|{TOOL})\b""")
# The boundary between an occasion and its order: ", " or " make sure to".
_THEN = (
    any_of(rf"""
    , |\ (?=(?:always|never|{DONT}|make sure|use|run|ask|pin|add|update|put|please) )
    """)
    + r"(?:(?:please|then|also|you should|make sure (?:to|you)|remember to) )*"
)
# Shows that an occasion belongs to the task at hand: "when you're done", "if you can".
_THIS_TASK = (
    rf"\b{POINTING}\b|\b(?:done|finish\w*|ready|want|can|get a|think|agree|have|find|need|start)\b"
)


def is_command(clause: str) -> bool:
    """Return whether a clause starts with an imperative verb about work, like "run the tests"."""
    return starts_with(
        rf"(?:(?:always|never|only|{DONT}) )?{WORK_VERB}(?: (?!(?:is|are|was|not|we)\b)|$)", clause
    )


def leading_phrase(phrase: str) -> str:
    """Return a phrase up to its first pause or subordinate clause."""
    return compile_cached(_PAUSE).split(phrase, 1)[0]


def refers_to_context(phrase: str) -> bool:
    """Return whether a phrase points at something in the conversation, like "it" or "those"."""
    return contains(rf"\b{POINTING}\b", leading_phrase(phrase))


def is_general(phrase: str) -> bool:
    """Return whether a phrase is about a kind of thing ("mocks"), and not one thing ("the mock")."""
    return not contains(_SPECIFIC, leading_phrase(phrase))


def is_always_or_never(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause is an order with "always" or "never", like "Never push to main".

    "Make a habit of" counts too. With `has_lasting_marker`, so does an order that could be about
    the program's behaviour.
    """
    # Yes: "make a habit of running the tests".
    if starts_with(r"(?:make a|get in(?:to)? the) habit of \w+ing \w", clause):
        return True
    rest = text_after(
        rf"(?:always|never|{DONT} ever),? (?:(?:ever|always|never|\w{{4,}}ly|just),? )*", clause
    )
    # No: "never mind", "always crashes".
    if rest is None or starts_with(_NO_VERB, rest):
        return False
    # Yes: "always display the diff". No: "always show the button".
    if starts_with(rf"{PRODUCT_VERB}\b", rest):
        return has_lasting_marker or contains(rf"\b(?:{TOPICS}|early|diff|plan|me)\b", rest)
    # Yes: "never push to main". No: "never do that again".
    return not starts_with(r"(?:do|use) (?:it|this|that|them)(?: again)?\W*$", rest)


def is_standing_order(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a plain order holds in general, like "Run the tests after every change".

    With `has_lasting_marker`, nearly any plain order does.
    """
    # No: "the build is slow", "let me check". Other forms judge "always", "never" and bans.
    if not is_command(clause.replace(",", "", 1)) or starts_with(
        rf"always|never|{DONT}|let me|stop", clause
    ):
        return False
    # No: "fix the parser", "run it".
    if starts_with(
        r"\w+ (?:it|this|that|these|those|them|why|how|what|whether)\b|look|fix|make (?!sure)",
        clause,
    ):
        return has_lasting_marker and not refers_to_context(clause)
    # Yes: "keep commits small", "run the linter, always". No: "sort imports in main.py".
    if (
        has_lasting_marker
        or contains(r",\s*always\W*$", clause)
        or (starts_with(_MANNER, clause) and not refers_to_context(clause))
    ):
        return (
            has_lasting_marker
            or not contains(rf"\bin \S*{_SOURCE_FILE}", clause)
            or starts_with("put|keep|store", clause)
        )
    # Only the main clause counts: in "add a check that it never hangs" the "never" is the program's.
    main = compile_cached(_NOT_MAIN_CLAUSE).split(clause, 1)[0]
    # Yes: "use tabs in this repo". No: "add a readme in this repo".
    if contains(rf"\b{THIS_PROJECT}|\bby default", main):
        return starts_with("(?:only )?use", main) or (
            contains(rf"\b{STYLE}\b", main) and starts_with("write|keep|put", main)
        )
    # Yes: "run the linter every time". No: "check the cache is cleared every time".
    if contains(rf"\b{EVERY_TIME}\b", main):
        return not contains(
            rf"\b(?:is|are|should|will|whenever the)\b|(?:to|of) e.*{_SOURCE_FILE}", main
        )
    # Yes: "run the tests before committing". No: "update main.py before committing".
    if contains(rf"\b{HABIT}", main):
        return not contains(rf"{_THIS_TASK}|{_SOURCE_FILE}|\bif you\b(?! \w+ an? )", main)
    # Yes: "write functions, not classes". No: "edit the header, not the footer".
    return contains(r", (?:not|never) |instead of|rather than", clause) and _contrasts_kinds(clause)


def _contrasts_kinds(clause: str) -> bool:
    """Return whether a contrast is between kinds of thing: "write functions, not classes"."""
    return (
        not starts_with("use", clause)
        and is_general(clause)
        and contains(rf"\b(?:{TOPICS}|{STYLE}|{TOOL})\b", clause)
    )


def is_ban(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause bans something in general, like "Don't edit generated files".

    With `has_lasting_marker`, the ban of one particular thing counts too.
    """
    rest = text_after(_BAN, clause)
    if rest is None:
        return False
    # Yes: "don't edit the schema by hand". No: "don't edit it by hand".
    if contains(
        rf"\b(?:{EVERY_TIME}\b|{HABIT})|{_GENERAL_CONDUCT}|{_PRACTICE_AS_REASON}", rest
    ) or (has_lasting_marker and not refers_to_context(rest)):
        return not starts_with(r"\w+ (?:it|this|that)\b|worry", rest)
    # No: "stop worrying", "don't change that".
    if (
        starts_with(_VAGUE_VERB, rest)
        or starts_with(PRODUCT_VERB, rest)
        or starts_with(r"\w+ (?:it|this|that)\b", rest)
    ):
        return False
    # Yes: "enough with the emojis".
    if starts_with("stop|quit|enough", clause) and (
        starts_with(ROUTINE_VERB, rest) or contains("with", clause[:12])
    ):
        return True
    # Yes: "don't mock the database".
    if starts_with(
        r"(?:say|claim|tell me|assume|apologi[sz]e|guess|over-?eng\w+|hard-?code|mock)\b", rest
    ):
        return True
    # Yes: "avoid mocks". No: "avoid the second option".
    if starts_with("avoid|stay", clause):
        return is_general(rest) or contains(rf"\b(?:{STYLE}|{TOOL})\b", rest)
    # Yes: "stop renaming variables". No: "stop renaming variables in the parser".
    if starts_with("stop|quit", clause):
        return not refers_to_context(rest) and not contains(
            r"\b(?:in|on|from) the (?!repo|root|code)|\bof \w+\.\w", leading_phrase(rest)
        )
    # Yes: "don't edit generated files". No: "don't edit the header".
    verb, _, thing = leading_phrase(rest).partition(" ")
    return _bans_kind_of_thing(verb, thing)


def _bans_kind_of_thing(verb: str, thing: str) -> bool:
    """Return whether "don't `verb` `thing`" bans a kind of thing, and not one thing in this task."""
    # No: "don't commit", "don't change anything".
    if not thing or (starts_with(_VAGUE, thing) and not starts_with(_TRUNK, thing)):
        return False
    # Yes: "don't push to main", "don't use npm".
    if starts_with(_TRUNK, thing) or (
        starts_with("us", verb) and contains(rf"\b(?:{STYLE}|{TOOL})\b", thing)
    ):
        return True
    # No: "don't edit those".
    if refers_to_context(thing):
        return False
    # Yes: "don't edit the generated files". No: "don't edit the header".
    if contains(r"\b(?:the|my|our) |^an? ", thing):
        return contains(_KIND_OF_THING, thing) or (
            not starts_with("the ", thing) and contains(rf"\b{TOPICS}\b|\b(?:root|repo)\b", thing)
        )
    # Yes: "don't add dependencies". No: "don't edit main.py".
    return starts_with("us", verb) or not contains(_SOURCE_FILE, thing)


def is_choice(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause picks a tool or a style for good, like "Use pnpm, not npm".

    `has_lasting_marker` is ignored: it is there because all sentence forms are called alike.
    """
    # Yes: "prefer early returns". No: "prefer that one".
    if (rest := text_after(r"(?:prefer|favou?r) ", clause)) is not None:
        return not refers_to_context(rest)
    rest = text_after(r"(?:only )?use ", clause)
    if rest is None:
        return False
    named = contains(rf"\b(?:{TOOL}|{STYLE})\b", rest)
    # No: "use that one", "use port 8080".
    if (
        refers_to_context(rest)
        or contains(r"^\d|\bport \d|\bhere\b", rest)
        or contains(_SOURCE_FILE, rest)
    ) and not named:
        return False
    # Yes: "only use pnpm". No: "use only the header".
    if starts_with("only|use only", clause):
        return is_general(rest)
    # Yes: "use pnpm, not npm". No: "use a loop instead of a map".
    if contains(CONTRAST, rest):
        return named or not starts_with(
            rf"an? |the .*{CONTRAST} (?:the|an?|\w+ing)\b|.*\bfor the\b", rest
        )
    # Yes: "use pytest for testing". No: "use the new endpoint".
    return is_general(rest) and contains(
        rf"\b{STYLE}\b|{_PURPOSE}|^{TOOL}(?: instead| here)?(?:,|$)|[,;] we\b", rest
    )


def is_reversal(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause lifts an earlier rule, like "Use npm again".

    `has_lasting_marker` is ignored: it is there because all sentence forms are called alike.
    """
    # Yes: "go back to tabs". No: "use that again".
    return starts_with(_REVERSAL, clause) and not refers_to_context(
        clause.lower().removeprefix("it")
    )


def is_conditional_order(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause gives an order for a recurring occasion.

    An example is "Whenever you touch the schema, regenerate the types". With `has_lasting_marker`,
    a narrower occasion counts too.
    """
    # The order begins after the opening words of the occasion: "whenever you", "in tests".
    occasion = compile_cached(_OCCASION).match(clause)
    pause = occasion and compile_cached(_THEN).search(clause, len(occasion[0].rstrip()))
    # No: "before committing, the hook crashes".
    if not pause or not is_command(then := clause[pause.end() :]):
        return False
    when = clause[: pause.start()]
    # Yes: "next time you commit, run the linter". No: "whenever you are ready, run the tests".
    if has_lasting_marker or contains(
        rf"\b{EVERY_TIME}\b|^next time|^when i (?:say|ask)|in doubt|unsure|not sure", clause
    ):
        return not contains(r"\b(?:ready|a chance|this|that)\b(?! repo| project)", when)
    # No: "when you finish, run the tests".
    if contains(rf"{_THIS_TASK}|\bones\b", when):
        return False
    # Yes: "in tests, use pytest". No: "in tests, add a fixture".
    if starts_with("for|in", when):
        return starts_with(rf"use|prefer|avoid|{DONT} use", then) and is_general(then)
    # Yes: "before committing, run the tests". No: "before committing, update main.py".
    general = contains(
        rf"\b(?:commit\w*|push\w*|merg\w+|pr|an?|any\w*|{TOPICS})\b|^when (?:you|i) ", when
    )
    return general and not contains(rf"{_SOURCE_FILE}|\bwhat\b", then)
