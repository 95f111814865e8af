"""Rules given as facts, tastes and slogans. The forms take what those in `orders` take."""

from recalletta.rules.nlp.imperatives import head, is_command, is_general, points
from recalletta.rules.nlp.lexicon import (
    CONTRAST,
    CRAFT,
    DONT,
    EVERY_TIME,
    ONE_OF_CRAFT,
    PRODUCT_VERB,
    STYLE,
    THIS_PROJECT,
    TOOL,
    TROUBLE,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import after, either, has, starts

_MUST = r"(?:should|must|shall|(?:needs?|ha(?:ve|s)|ought|got) to|(?:are|is) to)(?:n'?t)?"
_NAMED = rf"\b(?:{STYLE}|{TOOL})\b"
_WE = either(rf"""
    (?:we|(?:our|the|my) team|(?:this|our|the) (?:repo\w*|project|code ?base|monorepo))(?: all)?
    \ (?:(?:always|never|only|{DONT}|does(?:n'?t| not)|no longer|now|\w{{4,}}ly|ever|do(?= not)|not) )*""")
_CODE_DOES = (
    r"(?:have|get|do it|need|call|pass|check|handle|read|set|make|start|end|try|be|look|go|want)\b"
)
_MOVED = r"we(?:'ve| have)? (?:switched|moved|migrated|standardi[sz]ed|dropped|agreed|decided)\b"
_VERDICT = either(r"""
    (?:\S+ ){1,5}(?:is|are) (?:\w+ly )?(?:banned|forbidden|prohibited|off[ -]limits|mandatory|a no-go|
    not allowed|discouraged|preferred|the (?:standard|convention|rule))\b(?! to\b)|
    (?:nobody|no one) (?:\w+ )?(?:pushes|commits|merges|touches|edits)\b""")
_FEELING = either(rf"""
    i(?:'d| would)? (?:(?:\w+ly|always|much|just) )*(?:prefer|rather|like|love|hate|dislike|can'?t stand|
    {DONT} (?:like|ever want|use)|use(?= .*, not )|never want|always want|always use|never use|only use)
    (?: it(?= when| if))?(?: when| if| that(?= you| we))?\ """)
_MODIFIER = either(rf"""
    (?!(?:the|this|that|these|those|some|my|i|we|you|it|they|if|when|since|because|and|but|an?|claude|
    {WORK_VERB}) )[\w/.-]+\ """)
_KIND = either(rf"""
    (?:(?:all|our|new|any|your|all the) )*(?:{_MODIFIER}){{0,2}}(?:(?:test|type|commit|branch|log) )?
    (?:{CRAFT}|{STYLE})|(?:every|each|any|a new|new) (?:[\w-]+ ){{0,2}}{ONE_OF_CRAFT}""")
_SUBJECT = rf"{_KIND}(?: (?:here|{THIS_PROJECT}|(?:in|under|for|to|and) \S+|you \w+))?\ "
_OUTCOME = either(rf"""
    {_MUST} (?:now|still|already|also|pass|work|{PRODUCT_VERB}|have been|
    be (?:fine|ok|green|passing|there|done|fixed|ready|updated|removed|able|displayed|shown))\b""")
_PLACE = either(r"""
    (?:always |only |never )?(?:go(?:es)?|lives?|belongs?|stays?|sits?)
    \ (?:in|into|under|next to|through|at|on|to|alongside|beside)\b""")
_WORKED_ON = either(r"""
    written|edited|named|stored|kept|prefixed|squashed|committed|pushed|touched|modified|checked in|
    formatted|reviewed|signed|pinned|rebased|mocked|documented|colocated|managed""")
_NEWS = rf"\b(?:is|are|was|were|i|found|left|needed|errors|warnings|failures|changes|{TROUBLE})\b"
_PLAIN_FACT = r"^(?!(?:i|we|you|there) )(?:[\w-]+ ){1,3}(?:are|per|go|get|need|use) \w"
_NOT_A_DEMAND = either(rf"""
    \b(?:{TROUBLE}|why|how|what|when|which|that|whether|was|were|had|did|got|get|getting|used|seen|
    (?:always|never|only) \w+(?:s|ed))\b|^(?:{TOOL}|the (?!only)\w+|my \w+) (?:\w+s|
    should|must|is (?:always|never))\b|
    ^(?:is|are|do|does|can|could|should|would|implement|convert|replace)\b""")


def custom(clause: str, lasting: bool) -> bool:
    """We don't use lodash. This project uses poetry."""
    if has(rf"\b{TROUBLE}\b", clause):
        return False
    stressed = lasting or has(rf"\b(?:{EVERY_TIME}|only|{DONT}|doesn'?t|here)\b|{CONTRAST}", clause)
    if starts(_MOVED, clause):
        return has(rf"{_NAMED}|\b(?:any ?more|no more|always|never)\b", clause)
    if starts(r"(?:our \w+ (?:uses?|is|are)|we(?:'re| are) (?:using|on|an?)) ", clause):
        return has(rf"\b(?:{STYLE}|shop|{THIS_PROJECT})\b|, not |\b(?:using|on) {TOOL}\b", clause)
    rest = after(_WE, clause)
    if rest is None:
        return starts(_VERDICT, clause) and not points(clause)
    if (
        starts(_CODE_DOES, rest)
        or points(rest)
        or not starts(rf"(?:{WORK_VERB}|allow|require)s?\b", rest)
    ):
        return False
    if starts(r"uses? ", rest):
        if is_general(rest) and not has(r",(?! so (?:no|don|use))| (?:and|but|to) ", rest):
            return True
        return stressed or has(rf"{_NAMED}|\bfor (?:\w+ )?(?:{CRAFT}|\w+ing|\w+ment)$", rest)
    return stressed or has(
        rf"^(?:follow|prefer|indent|name|squash|rebase)|\b{CRAFT}\b|{_NAMED}", rest
    )


def taste(clause: str, lasting: bool) -> bool:
    """I prefer early returns."""
    rest = after(_FEELING, clause)
    if rest is None:
        wish = after(rf"i (?:{DONT} )?(?:want|need|expect) ", clause)
        if wish is None or starts(r"to (?!see)|an? |the ", wish):
            return False
        if starts(rf"(?:every|each) (?:\w+ )?{ONE_OF_CRAFT} to ", wish):
            return True
        kinds = (
            rf"\b{STYLE}\b|^{_KIND} (?:to|in|written)\b|^(?!more|some|new|better)\w+ {CRAFT}(?:,|$)"
        )
        return lasting or has(rf"\b{EVERY_TIME}\b", wish) or (is_general(wish) and has(kinds, wish))
    if starts(r"i(?:'d| would) (?:like|love)", clause):
        return starts(_KIND, rest) and (lasting or has(rf"\b{EVERY_TIME}\b", rest))
    if points(rest) or starts(
        r"(?:the|your (?:idea|plan|approach)|how|what|where|we|to keep)\b", rest
    ):
        return has("always|never|ever", clause) and not points(rest)
    strong = has("prefer|never|ever|always|only|, not", clause)
    return strong or (has(rf"\b(?:{CRAFT}|you|than|over)\b|{_NAMED}", rest) and " but " not in rest)


def norm(clause: str, lasting: bool) -> bool:
    """Commit messages should be short. Tests go in tests/."""
    if has(rf"\b{TROUBLE}\b|\balready\b", clause):
        return False
    if starts(rf"(?:\S+ ){{1,6}}{_MUST} (?:always|never|not|only) be {_WORKED_ON}\b", clause):
        return not points(clause)
    rest = after(_SUBJECT, clause)
    if rest is None:
        said = rf"(?:\S+ ){{1,6}}(?:{_MUST} |(?:is|are) (?:always|never|\w+, not)|{_PLACE})"
        return (
            (lasting or has(THIS_PROJECT, clause)) and starts(said, clause) and not points(clause)
        )
    if starts(rf"{_MUST} ", rest):
        return not starts(_OUTCOME, rest) or has(r"\b(?:before|always)\b", clause)
    if starts(r"(?:always )?(?:needs?|gets?|requires?) ", rest):
        return starts("every|each|any|all|new", clause) or has(_NAMED, rest)
    if starts(rf"{_PLACE}|(?:is|are) (?:always |never |only )?{_WORKED_ON}\b", rest):
        return True
    if starts(r"(?:is|are|has|have|always|never|use|follow|start|end)s? ", rest):
        strict = rf"\b(?:{THIS_PROJECT}|here|nowhere else|by hand|{STYLE}|utc)\b|^(?:always )?follow|, never"
        return (
            lasting or has(strict, rest) or (has(r"\bnew\b|^every", clause) and starts("ha", rest))
        )
    return False


def slogan(clause: str, lasting: bool) -> bool:
    """No default exports. Single quotes, not double."""
    if starts(rf"it'?s (?:{TOOL}|{STYLE})(?: here)?,? not ", clause):
        return True
    if points(clause) or has(_NEWS, head(clause)):
        return False
    if starts(r"no (?!need|one|idea|problem|worries|rush|luck|longer)", clause):
        kinds = rf"\b{EVERY_TIME}\b|^no (?:\S+ )?{_NAMED}|\bin (?:\w+ )?{CRAFT}\b"
        return lasting or starts(r"no more (?!questions|issues)", clause) or has(kinds, clause)
    if (is_command(clause) and not starts(rf"{_NAMED}|{CRAFT}\b", clause)) or clause.count(
        " "
    ) > 11:
        return False
    if starts(
        rf"(?:\w+ )?{_NAMED}(?: (?:for|in) \w+)?(?:,? (?:not|never|over|instead of) | only\b)",
        clause,
    ):
        return True
    if has(r"\w,? (?:always|no exceptions)$|^one \w+(?: \w+)? per (?:file|commit|pr|test)", clause):
        return not has(r"\bas always|\w+ed always", clause)
    if starts(rf"(?:\w+ )?{STYLE}\b", clause):
        return lasting or has(rf"\b(?:{EVERY_TIME}|everywhere|for {CRAFT})\b", clause)
    return lasting and starts(
        rf"(?:[\w-]+ )?(?:{_NAMED}|{CRAFT}) (?:in|for|first|only|with)\b", clause
    )


def insistence(clause: str, lasting: bool) -> bool:
    """Any other wording that insists on a known tool or style: the only linter we use is ruff."""
    if has(_NOT_A_DEMAND, clause) or is_command(clause):
        return False
    if not has(_NAMED, head(clause)):
        return lasting and is_general(clause) and has(_PLAIN_FACT, clause)
    return lasting or has(rf"\b(?:always|never|only|must|should be|{THIS_PROJECT})\b", head(clause))
