"""The forms that a standing rule takes in English. Each judges one clause, without its fillers."""

from recalletta.knowledge.wording.lexicon import (
    CRAFT,
    ONE_OF_CRAFT,
    POINTING,
    PRODUCT_VERB,
    ROUTINE_VERB,
    STYLE,
    THIS_PROJECT,
    TOOL,
    TROUBLE,
    WORK_VERB,
)
from recalletta.knowledge.wording.patterns import compiled, either, has, starts

_DONT = r"(?:don'?t|do not)"
_MUST = r"(?:should|must|shall|(?:needs?|ha(?:ve|s)|ought|got) to|(?:are|is) to)(?:n'?t)?"
_EVERY = either(rf"""
    always|never|ever|whenever|every ?time|each time|any ?time|at all times|by default|any ?more|no longer|
    (?:before|after|for|on|in|with|to|of) (?:every|each|any) (?:\w+ )?{ONE_OF_CRAFT}|
    (?:where|when|wherever|if) possible|for everything|for (?:all )?new {CRAFT}|{THIS_PROJECT}|
    without (?:\w+ )?(?:asking|checking with|telling|permission|approval|confirm\w+)|
    unless (?:i|asked|told|explicitly|necessary|absolutely)|no exceptions|nowhere else""")
_HABIT = either(r"""
    (?:before|after|when|while) (?:committing|pushing|merging|opening|finishing|writing|editing|adding|making|
    creating|changing|deleting|installing|running|touching|saying|naming|reviewing|marking|declaring)|
    (?:before|after|when) (?:you(?:'re| are)? \w+|commits?\b|push\b|an? (?:commit|pr|push)\b)|if you(?:'re| are)? \w+|
    (?:if|when) (?:in doubt|unsure)""")
_OCCASION = either(rf"""
    (?:whenever|every ?time|each time|any ?time|next time) (?:you|we|i (?:ask|say|tell))|when i (?:ask|say)|{_HABIT}|
    (?:before|after|for|on|in) (?:every|each|any)|(?:for|in) (?:new |all )?(?:\w+ )?(?:{CRAFT}|python|go|rust|{TOOL})\b""")
_CONTRAST = r"(?:\b(?:instead of|rather than|over|not|never)\b|, no )"
_SPECIFIC = rf"\b{POINTING}\b|\b(?:the|a|an)\b|\d{{3}}|\w\.(?:py|go|tsx?|jsx?|rs|java|rb)\b"
_PRODUCT = either(r"""
    users?(?!-)|customers?|visitors?|buttons?|modals?|banners?|tooltips?|toasts?|sidebar|dropdowns?|spinners?|
    screens?|pages?|clicks?|popups?|dialogs?|navbar|header|footer|able to|red|blue|green|bold|port""")
_NO_VERB = either(r"""
    (?:mind|worry|know|think(?! about| through)|understand|see|care|remember|recall|seen|been|had|got|did|was|were|saw|
    heard|thought|knew|ran|done|made|the|an?|in|on|at|to|with|when|if|true|false|null|again|once|it|this|that|i|so|
    good|nice|happy|\w+[^e]ed(?<!embed)|\w{2,}ing(?<!bring)|\w+[^su]s)\b(?!-)""")


def states_a_rule(clause: str, lasting: bool) -> bool:
    """`lasting` says that the sentence itself claims to hold from now on."""
    if (
        has(rf"\b{_PRODUCT}\b", clause)
        and not lasting
        and not has(rf"\b(?:{CRAFT}|use|{THIS_PROJECT})\b", clause)
    ):
        return False
    forms = (
        _absolute,
        _order,
        _ban,
        _choice,
        _custom,
        _taste,
        _norm,
        _slogan,
        _reversal,
        _on_occasion,
    )
    return any(form(clause, lasting) for form in forms)


def is_command(clause: str) -> bool:
    return starts(rf"(?:(?:always|never|only|{_DONT}) )?{WORK_VERB}\b(?![.-]\w)", clause)


def _after(opening: str, clause: str) -> str | None:
    found = compiled(opening).match(clause)
    return clause[found.end() :] if found else None


def _head(phrase: str) -> str:
    """A phrase up to its first pause or subordinate clause."""
    return compiled(
        r"[,;:(]| [-–—] | (?:because|since|so|as|when|unless|if|but|which|that (?=\w+ \w))"
    ).split(phrase)[0]


def _general(phrase: str) -> bool:
    """Whether a phrase is about a kind of thing, rather than one thing in view."""
    return not has(_SPECIFIC, _head(phrase))


def _absolute(clause: str, lasting: bool) -> bool:
    """Never push to main."""
    rest = _after(
        r"(?:always|never|don'?t ever|do not ever),? (?:(?:ever|always|never|\w+ly|just|first),? )*",
        clause,
    )
    if rest is None or starts(_NO_VERB, rest):
        return False
    if starts(rf"{PRODUCT_VERB}\b", rest):
        return lasting or has(rf"\b(?:{CRAFT}|early)\b", rest)
    return not starts(r"\w+ (?:it|this|that|them)\W*$", rest)


def _order(clause: str, lasting: bool) -> bool:
    """Run the tests after every change. Keep your answers short."""
    if not starts(rf"(?:only )?{WORK_VERB}\b(?![.-]\w)(?! (?:is|are|was|not|you|we)\b)", clause):
        return False
    if starts(
        r"\w+ (?:it|this|that|these|those|why|how|what|if|whether)\b|look|fix|make (?!sure)", clause
    ):
        return lasting and not has(rf"\b{POINTING}\b", clause)
    if lasting or has(r",\s*always\W*$", clause):
        return True
    manner = either(rf"""
        (?:ask|check with|confirm with|tell|warn)(?: me)?(?: \w+){{0,2}} before|
        (?:answer|reply|respond|speak|talk)(?: to me)?(?: only)? (?:in (?!the|this|a )|\w+ly)|
        be (?:more |less )?(?:concise|brief|terse|direct|verbose|blunt)|stick (?:to|with) (?!th(?:is|at)|the (?:plan|\w+ one))|
        keep (?:your |all |the (?=answers|commit))?(?:\w+ )?{CRAFT} (?!as\b|for\b|from\b|that\b|the\b)\w|
        (?:sign|squash|prefix|name|pin|indent|document) (?:all|every|your|with|{CRAFT})|default to|follow (?!the|up|th)|
        (?:write|put|place|store|format) (?:all |new |your )*(?:\w+ )?{CRAFT} (?:in|under|as|with|next to|first|using|at)\b""")
    if starts(manner, clause) and not has(
        r"\b(?:this|these|those)\b(?! repo| project)", _head(clause)
    ):
        return True
    # Only the main clause counts: in "add a check that it never hangs" the "never" is the program's.
    main = compiled(
        r" (?:that|which|so|because|since|to (?:always|never)|it|they)\b|[,;] (?!never|always)"
    ).split(clause)[0]
    if has(rf"\b(?!{THIS_PROJECT}|by default){_EVERY}\b", main):
        return not has(r"\b(?:is|are|should|will|whenever (?:the|a))\b", main)
    if has(rf"\b(?:{THIS_PROJECT}|by default)\b", main):
        return starts("(?:only )?use", main)
    return has(rf"\b{_HABIT}", main) and not has(rf"\b{POINTING}\b|\w\.\w", main)


def _ban(clause: str, lasting: bool) -> bool:
    """Don't edit generated files. Stop adding comments."""
    rest = _after(
        rf"{_DONT} (?:\w+ly |just |go )?(?={WORK_VERB}\b)|(?:stop|quit) (?=\w+ing\b)|avoid |refrain from ",
        clause,
    )
    if rest is None:
        return False
    if starts(
        r"(?:have|get|do (?:it|that|this|any)|stop|wait|bother|start|work|look|think|try|go|be (?:afraid|shy))(?:p?ing)?\b",
        rest,
    ):
        return lasting and not has(rf"\b{POINTING}\b", rest)
    if lasting or has(rf"\b{_EVERY}\b|\b(?:by hand|manually|directly|on your own|{_HABIT})", rest):
        return not starts(r"\w+ (?:it|this|that)\b", rest)
    if starts(PRODUCT_VERB, rest):
        return False
    verb, _, thing = rest.partition(" ")
    thing = _head(thing)
    if (starts("stop|quit", clause) and starts(ROUTINE_VERB, verb)) or (
        starts("avoid", clause) and _general(rest)
    ):
        return True
    if not thing or starts(
        r"(?:anything|everything|any (?:\w+ )?(?:code|files|changes)|code|changes|too|more|now|all)\b",
        thing,
    ):
        return verb.endswith(",") is False and starts(r"apologi|guess|over-?eng|hard-?cod", verb)
    if verb.endswith(","):
        return False
    if starts(r"(?:to|on|into|onto|in) (?:the )?(?:main|master|prod\w*|develop|trunk)\b", thing):
        return True
    if has(rf"\b{POINTING}\b", thing):
        return False
    if starts(r"(?:the|a|an|my|our) ", thing):
        kind = rf"(?:in|to|for|from|on|of) (?:your |\w+ )?{CRAFT}\b|\b(?:vendor\w*|generated|lock ?files?|prod\w*|legacy|{STYLE})\b|\w/(?: |$)"
        return has(kind, thing) or starts("mock", verb)
    return not has(r"\w\.(?:py|go|tsx?|jsx?|rs)\b", thing) or starts("us", verb)


def _choice(clause: str, lasting: bool) -> bool:
    """Use pnpm, not npm. Prefer composition."""
    if (rest := _after(r"(?:prefer|favou?r) ", clause)) is not None:
        return not has(rf"\b{POINTING}\b", _head(rest))
    rest = _after(r"(?:only )?use ", clause)
    if rest is None:
        return False
    if has(rf"\b{POINTING}\b(?<!here)", _head(rest)) or has(r"\d{3}", rest):
        return False
    if starts("only|use only", clause):
        return _general(rest)
    if has(_CONTRAST, rest):
        return (
            not starts(r"an? ", rest)
            and not has(r"\bhere\b|\w\.(?:py|go|tsx?)\b", rest)
            and (not starts("the ", rest) or not has(rf"{_CONTRAST} (?:the|a|an|\w+ing)\b", rest))
        ) or has(rf"\b(?:{TOOL}|{STYLE})\b", rest)
    kinds = rf"\b(?:for|in) (?:all |your )?(?:\w+ )?(?:{CRAFT}|\w+ing|\w+tion|\w+ment)\b"
    return _general(rest) and has(rf"\b{STYLE}\b|{kinds}|^{TOOL}(?: instead)?\W*$", rest)


def _custom(clause: str, lasting: bool) -> bool:
    """We don't use lodash. This project uses poetry."""
    if has(rf"\b{TROUBLE}\b", clause):
        return False
    rest = _after(
        rf"(?:we|our team|the team)(?: all)? (?:(?:always|never|only|{_DONT}|usually|no longer|now|\w+ly|ever) )*",
        clause,
    )
    if rest is not None:
        if starts(
            r"(?:have|get|do it|need|want|call|pass|check|handle|read|set|make|start|end|try|be|look|go)\b",
            rest,
        ):
            return False
        if starts(
            r"(?:'ve |have )?(?:switched|moved|migrated|standardi[sz]ed) (?:over )?(?:to|from|on) ",
            rest,
        ):
            return has(rf"\b(?:{TOOL}|any ?more|no more)\b", rest)
        if not starts(rf"(?:{WORK_VERB}|allow|require)\b", rest) or has(
            rf"\b{POINTING}\b(?<!here)(?! repo| project| code)", _head(rest)
        ):
            return False
        marked = lasting or has(rf"\b(?:{_EVERY}|only|{_DONT}|here)\b|{_CONTRAST}", clause)
        return marked or starts(
            rf"(?:use|follow|prefer|indent|name|squash|rebase)\b|\w+ (?:our |all )?(?:\w+ )?{CRAFT}\b",
            rest,
        )
    if starts(
        r"(?:this|our|the) (?:repo\w*|project|code ?base|monorepo|team) (?:only |always )?(?:uses|follows|requires|is on|prefers)\b",
        clause,
    ):
        return True
    if starts(r"(?:our \w+ uses?|we(?:'re| are) (?:using|on|an?)) ", clause):
        return has(rf"\b(?:{STYLE}|shop|here|{THIS_PROJECT})\b|{_CONTRAST}", clause)
    return starts(
        r"(?:\S+ ){1,4}(?:is|are) (?:\w+ly )?(?:banned|forbidden|prohibited|off[ -]limits|mandatory|not allowed (?:here|in)|a no-go)\b",
        clause,
    )


def _taste(clause: str, lasting: bool) -> bool:
    """I prefer early returns."""
    rest = _after(
        rf"i(?:'d| would)? (?:(?:\w+ly|always|much|just) )*(?:prefer|rather|like|love|hate|dislike|can'?t stand|"
        rf"{_DONT} (?:like|ever want)|never want|always want)(?: it)?(?: when| if| that)? ",
        clause,
    )
    if rest is None:
        wish = _after(rf"i (?:{_DONT} )?(?:want|need|expect) ", clause)
        return wish is not None and (
            lasting
            or (has(rf"\b{_EVERY}\b", wish) and not starts(r"to |an? |the ", wish))
            or (
                _general(wish)
                and has(rf"\b{STYLE}\b|^(?:all |my |your )?{CRAFT} (?:to be|in|written)\b", wish)
            )
        )
    if starts(r"i(?:'d| would) (?:like|love)", clause):
        return lasting or has(r"^you to .*\b(?:always|never)\b", rest)
    if has(
        rf"\b{POINTING}\b|^(?:the|your (?:idea|plan|approach|suggestion)|how|what|where|we|to keep)\b",
        _head(rest),
    ):
        return False
    return has("prefer|never|ever|always", clause) or has(
        rf"\b(?:{CRAFT}|{STYLE}|{TOOL}|you|than)\b", rest
    )


def _norm(clause: str, lasting: bool) -> bool:
    """Commit messages should be short. Tests go in tests/."""
    if has(rf"\b{TROUBLE}\b", clause):
        return False
    kind = rf"(?:(?:all|our|new|any|your) )*(?:(?!(?:the|this|that|these|those|some|my|i|we|you|it|if|when|and|{WORK_VERB}) )[\w/.-]+ ){{0,2}}(?:test |type |commit )?{CRAFT}"
    each = rf"(?:every|each|any|a new) (?:[\w-]+ ){{0,2}}{ONE_OF_CRAFT}"
    rest = _after(
        rf"(?:{kind}|{each})(?: (?:here|{THIS_PROJECT}|(?:in|under|for|to) \S+|you \w+))? ", clause
    )
    if rest is None:
        return (
            lasting
            and has(
                rf"^(?:\S+ ){{1,6}}(?:{_MUST}|(?:is|are) (?:always|never|\w+ed)|go(?:es)?|lives?)\b",
                clause,
            )
        ) or (
            has(rf"\b{THIS_PROJECT}\b", clause)
            and has(rf"\b(?:{_MUST}|is|are) (?:always|never)\b", clause)
        )
    if starts(rf"{_MUST} ", rest):
        return not starts(
            rf"{_MUST} (?:now|still|already|also|pass|work|{PRODUCT_VERB}|have been|be (?:fine|ok|green|passing|there|done|fixed|ready))\b",
            rest,
        ) or has(r"\b(?:before|all|every)\b", clause)
    if starts(
        r"(?:always |only |never )?(?:go(?:es)?|lives?|belongs?|stays?) (?:in|into|under|next to|through|at|on|to|alongside|beside)\b",
        rest,
    ):
        return True
    if starts(r"(?:needs?|gets?|requires?) ", rest):
        return starts("every|each|any|all|new", clause)
    if starts(r"(?:is|are|always|never|use|follow|start|end)s? ", rest):
        strict = has(rf"\b(?:{THIS_PROJECT}|here|nowhere else|by hand|{STYLE}|utc)\b", rest)
        passive = starts(
            r"(?:is|are) (?:always|never|only) (?:written|edited|named|stored|kept|prefixed|squashed|committed|in|done)",
            rest,
        )
        return lasting or strict or passive or starts(r"(?:always )?(?:follow|use)", rest)
    return False


def _slogan(clause: str, lasting: bool) -> bool:
    """No default exports. Single quotes, not double."""
    if has(
        rf"\b(?:{POINTING}(?<!here)(?! repo| project| code)|is|are|was|were|i|found|left|needed|\w+ly \w+ed|{TROUBLE})\b",
        _head(clause),
    ):
        return False
    if starts(r"no (?!need|one|idea|problem|worries|rush|luck|longer)", clause):
        if starts(
            r"no more (?!errors|warnings|failures|changes|questions|issues|comments from)", clause
        ):
            return True
        return lasting or (
            has(rf"\b{_EVERY}\b|^no (?:\S+ )?(?:{STYLE}|{TOOL})\b|\bin (?:\w+ )?{CRAFT}\b", clause)
            and not has(r"\b(?:errors|warnings|failures|changes)\b", clause)
        )
    if (is_command(clause) and not starts(rf"(?:{STYLE}|{CRAFT})\b", clause)) or len(
        clause.split()
    ) > 12:
        return False
    if starts(
        rf"(?:\w+ )?(?:{STYLE}|{TOOL})(?: (?:for|in) \w+)?(?:,? (?:not|never|over|instead of) | only\b)",
        clause,
    ):
        return True
    if has(
        r"\w,? (?:always|no exceptions)\W*$|^one \w+(?: \w+)? per (?:file|commit|pr|test)", clause
    ):
        return not has(r"\bas always|\w+(?:s|ed) always", clause)
    if starts(rf"(?:\w+ )?{STYLE}\b", clause):
        return lasting or has(rf"\b{_EVERY}\b|\beverywhere\b", clause)
    return (
        lasting
        and has(rf"\b(?:{STYLE}|{TOOL}|{CRAFT})\b", clause)
        and not has(r"\b(?:the|we|will)\b|'ll", clause)
    )


def _reversal(clause: str, lasting: bool) -> bool:
    """Use npm again. You can use lodash now."""
    if has(rf"\b{POINTING}\b", _head(clause)):
        return False
    return starts(
        either(rf"""
            (?:use|start using|we(?:'re| are) using) (?!the |an? )(?:\S+ ){{1,3}}again\b|
            (?:go|switch|move|we(?:'re| are)(?: going| switching)?) back to (?:using \w|{TOOL}\b|{STYLE}\b)|
            (?:you can|you may|we can|feel free to|you(?:'re| are) (?:allowed|free) to|it'?s (?:fine|ok|okay) to) 
            (?:always \w|(?:use|(?:push|commit) (?:\w+ )?to) (?!the |an? ).*\b(?:now|again|after all)\b|.*\b{_EVERY}\b)|
            (?:you {_DONT} (?:need|have) to|no need to) (?:ask\b|.*\b{_EVERY}\b)|
            (?:\S+ )?(?:{TOOL}|{STYLE}) (?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all)"""),
        clause,
    )


def _on_occasion(clause: str, lasting: bool) -> bool:
    """Whenever you touch the schema, regenerate the types."""
    if not starts(_OCCASION, clause):
        return False
    pause = compiled(
        rf"(?:, | (?=always |never |{_DONT} |make sure |use |run |ask ))(?:(?:please|then|also|you should|make sure (?:to|you)|remember to) )*"
    ).search(clause)
    if pause is None or not is_command(then := clause[pause.end() :]):
        return False
    when = clause[: pause.start()]
    if has(
        rf"\b{POINTING}\b|\b(?:done|finish\w*|ready|want|can|get a|think|agree|have)\b", when
    ) and not has("ever|every|each", when):
        return False
    recurs = (
        lasting
        or has(rf"\b{_EVERY}\b|^next time", clause)
        or starts(r"when\b(?! you(?:'re| are))|(?:if|when) (?:in doubt|.*unsure)", when)
    )
    if recurs:
        return not starts(PRODUCT_VERB, then)
    if starts("for|in", when):
        return starts(rf"use|prefer|avoid|{_DONT} use", then) and _general(then)
    return has(r"\b(?:commit|push|pr|an?|any\w*)(?:t?ing)?\b", when) and not has(
        rf"\b{POINTING}\b|\w\.\w", then
    )
