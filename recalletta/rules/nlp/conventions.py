"""Recognizes rules that are worded as facts, preferences or slogans.

Each form judges one clause. `has_lasting_marker` means that the user also said something like "from
now on", so a weaker wording is enough.
"""

from recalletta.rules.nlp.imperatives import (
    is_command,
    is_general,
    leading_phrase,
    refers_to_context,
)
from recalletta.rules.nlp.lexicon import (
    CONTRAST,
    DONT,
    EVERY_TIME,
    ONE_TOPIC,
    PRODUCT_VERB,
    STYLE,
    THIS_PROJECT,
    TOOL,
    TOPICS,
    TROUBLE,
    WORK_VERB,
)
from recalletta.rules.nlp.patterns import any_of, contains, starts_with, text_after

# A verb of obligation: "should", "needs to".
_MUST = r"(?:should|must|shall|(?:needs?|ha(?:ve|s)|ought|got) to|(?:are|is) to)(?:n'?t)?"
# A known style or tool: "tabs", "pnpm".
_NAMED = rf"\b(?:{STYLE}|{TOOL})\b"
# The team or the project as the subject, with any adverbs: "we never ", "this repo only ".
_WE = any_of(rf"""
    (?:we|(?:our|the|my) team|(?:this|our|the) (?:repo\w*|project|code ?base|monorepo))(?: all)?
    \ (?:(?:always|never|only|{DONT}|does(?:n'?t| not)|no longer|now|\w{{4,}}ly|ever|do(?= not)|not) )*""")
# After "we", a verb that describes the code or a wish, not a practice: "call", "need".
_CODE_DOES = (
    r"(?:have|get|do it|need|call|pass|check|handle|read|set|make|start|end|try|be|look|go|want)\b"
)
# A decision of the team: "we switched", "we've agreed".
_MOVED = r"we(?:'ve| have)? (?:switched|moved|migrated|standardi[sz]ed|dropped|agreed|decided)\b"
# Declares something banned or required: "lodash is banned".
_VERDICT = any_of(r"""
    (?:\S+ ){1,5}(?:is|are) (?:\w+ly )?(?:banned|forbidden|prohibited|off[ -]limits|mandatory|a no-go|
    not allowed|discouraged|preferred|the (?:standard|convention|rule))\b(?! to\b)""")
# The opening of a preference: "I prefer ", "I really hate it when ".
_PREFERENCE = any_of(rf"""
    i(?:'d| would)? (?:(?:\w+ly|always|much|just) )*(?:prefer|rather|like|love|hate|dislike|can'?t stand|
    {DONT} (?:like|ever want|use)|use(?= .*, not )|never want|always want|always use|never use|only use)
    (?: it(?= when| if))?(?: when| if| that(?= you| we))?\ """)
# One word that may qualify a topic, and is no pronoun, article or verb: "integration ".
_MODIFIER = any_of(rf"""
    (?!(?:the|this|that|these|those|some|my|i|we|you|it|they|if|when|since|because|and|but|an?|claude|
    {WORK_VERB}) )[\w/.-]+\ """)
# A kind of thing: "all integration tests", "every new endpoint".
_KIND = any_of(rf"""
    (?:(?:all|our|new|any|your|all the) )*(?:{_MODIFIER}){{0,2}}(?:(?:test|type|commit|branch|log) )?
    (?:{TOPICS}|{STYLE})|(?:every|each|any|a new|new) (?:[\w-]+ ){{0,2}}{ONE_TOPIC}""")
# A kind of thing as the subject of a sentence, perhaps with a place: "tests in this repo ".
_SUBJECT = rf"{_KIND}(?: (?:here|{THIS_PROJECT}|(?:in|under|for|to|and) \S+|you \w+))?\ "
# An expected result of this task, not a convention: "should pass", "must be fixed".
_OUTCOME = any_of(rf"""
    {_MUST} (?:now|still|already|also|pass|work|{PRODUCT_VERB}|have been|
    be (?:fine|ok|green|passing|there|done|fixed|ready|updated|removed|able|displayed|shown))\b""")
# Says where things belong: "go in", "live next to".
_PLACE = any_of(r"""
    (?:always |only |never )?(?:go(?:es)?|lives?|belongs?|stays?|sits?)
    \ (?:in|into|under|next to|through|at|on|to|alongside|beside)\b""")
# Participles for what developers do to code: "written", "squashed".
_WORKED_ON = any_of(r"""
    written|edited|named|stored|kept|prefixed|squashed|committed|pushed|touched|modified|checked in|
    formatted|reviewed|signed|pinned|rebased|mocked|documented|colocated|managed""")
# Shows that a clause reports a state, as in "no tests were found": "were", "errors".
_STATUS_REPORT = (
    rf"\b(?:is|are|was|were|i|found|left|needed|errors|warnings|failures|changes|{TROUBLE})\b"
)
# A short general statement: "dates are UTC".
_PLAIN_FACT = r"^(?!(?:i|we|you|there) )(?:[\w-]+ ){1,3}(?:are|per|go|get|need|use) \w"
# Shows that a clause is a question, a report or a task: "why", "pnpm fails", "implement".
_NOT_A_DEMAND = any_of(rf"""
    \b(?:{TROUBLE}|why|how|what|when|which|that|whether|was|were|had|did|got|get|getting|used|seen|
    (?:always|never|only) \w+(?:s|ed))\b|^(?:{TOOL}|the (?!only)\w+|my \w+) (?:\w+s|
    should|must|is (?:always|never))\b|
    ^(?:is|are|do|does|can|could|should|would|implement|convert|replace)\b""")


def is_team_practice(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause states how the team works, like "We don't use lodash"."""
    if contains(rf"\b{TROUBLE}\b", clause):
        return False
    is_stressed = has_lasting_marker or contains(
        rf"\b(?:{EVERY_TIME}|only|{DONT}|doesn'?t|here)\b|{CONTRAST}", clause
    )
    if starts_with(_MOVED, clause):
        return contains(rf"{_NAMED}|\b(?:any ?more|no more|always|never)\b", clause)
    if starts_with(r"(?:our \w+ (?:uses?|is|are)|we(?:'re| are) (?:using|on|an?)) ", clause):
        return contains(rf"\b(?:{STYLE}|{THIS_PROJECT})\b|, not |\b(?:using|on) {TOOL}\b", clause)
    rest = text_after(_WE, clause)
    if rest is None:
        return starts_with(_VERDICT, clause) and not refers_to_context(clause)
    if (
        starts_with(_CODE_DOES, rest)
        or refers_to_context(rest)
        or not starts_with(rf"(?:{WORK_VERB}|allow|require)s?\b", rest)
    ):
        return False
    if starts_with(r"uses? ", rest):
        if is_general(rest) and not contains(r",(?! so (?:no|don|use))| (?:and|but|to) ", rest):
            return True
        return is_stressed or contains(
            rf"{_NAMED}|\bfor (?:\w+ )?(?:{TOPICS}|\w+ing|\w+ment)$", rest
        )
    return is_stressed or contains(
        rf"^(?:follow|prefer|indent|name|squash|rebase)|\b{TOPICS}\b|{_NAMED}", rest
    )


def is_preference(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause states the user's general preference, like "I prefer early returns"."""
    rest = text_after(_PREFERENCE, clause)
    if rest is None:
        wish = text_after(rf"i (?:{DONT} )?(?:want|need|expect) ", clause)
        if wish is None or starts_with(r"to (?!see)|an? |the ", wish):
            return False
        if starts_with(rf"(?:every|each) (?:\w+ )?{ONE_TOPIC} to ", wish):
            return True
        kinds = rf"\b{STYLE}\b|^{_KIND} (?:to|in|written)\b|^(?!more|some|new|better)\w+ {TOPICS}(?:,|$)"
        return (
            has_lasting_marker
            or contains(rf"\b{EVERY_TIME}\b", wish)
            or (is_general(wish) and contains(kinds, wish))
        )
    if starts_with(r"i(?:'d| would) (?:like|love)", clause):
        return starts_with(_KIND, rest) and (
            has_lasting_marker or contains(rf"\b{EVERY_TIME}\b", rest)
        )
    if refers_to_context(rest) or starts_with(
        r"(?:the|your (?:idea|plan|approach)|how|what|where|we|to keep)\b", rest
    ):
        return contains("always|never|ever", clause) and not refers_to_context(rest)
    strong = contains("prefer|never|ever|always|only|, not", clause)
    return strong or (
        contains(rf"\b(?:{TOPICS}|you|than|over)\b|{_NAMED}", rest) and " but " not in rest
    )


def is_norm(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause says how a kind of thing should be, like "Tests go in tests/"."""
    if contains(rf"\b{TROUBLE}\b|\balready\b", clause):
        return False
    if starts_with(rf"(?:\S+ ){{1,6}}{_MUST} (?:always|never|not|only) be {_WORKED_ON}\b", clause):
        return not refers_to_context(clause)
    rest = text_after(_SUBJECT, clause)
    if rest is None:
        predicate = rf"(?:\S+ ){{1,6}}(?:{_MUST} |(?:is|are) (?:always|never|\w+, not)|{_PLACE})"
        return (
            (has_lasting_marker or contains(THIS_PROJECT, clause))
            and starts_with(predicate, clause)
            and not refers_to_context(clause)
        )
    if starts_with(rf"{_MUST} ", rest):
        return not starts_with(_OUTCOME, rest) or contains(r"\b(?:before|always)\b", clause)
    if starts_with(r"(?:always )?(?:needs?|gets?|requires?) ", rest):
        return starts_with("every|each|any|all|new", clause) or contains(_NAMED, rest)
    if starts_with(rf"{_PLACE}|(?:is|are) (?:always |never |only )?{_WORKED_ON}\b", rest):
        return True
    if starts_with(r"(?:is|are|has|have|always|never|use|follow|start|end)s? ", rest):
        strict = rf"\b(?:{THIS_PROJECT}|here|nowhere else|by hand|{STYLE}|utc)\b|^(?:always )?follow|, never"
        return (
            has_lasting_marker
            or contains(strict, rest)
            or (contains(r"\bnew\b|^every", clause) and starts_with("ha", rest))
        )
    return False


def is_slogan(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause is a rule without a verb, like "No default exports"."""
    if starts_with(rf"it'?s (?:{TOOL}|{STYLE})(?: here)?,? not ", clause):
        return True
    if refers_to_context(clause) or contains(_STATUS_REPORT, leading_phrase(clause)):
        return False
    if starts_with(r"no (?!need|one|idea|problem|worries|rush|luck|longer)", clause):
        kinds = rf"\b{EVERY_TIME}\b|^no (?:\S+ )?{_NAMED}|\bin (?:\w+ )?{TOPICS}\b"
        return (
            has_lasting_marker
            or starts_with(r"no more (?!questions|issues)", clause)
            or contains(kinds, clause)
        )
    if is_command(clause) and not starts_with(rf"{_NAMED}|{TOPICS}\b", clause):
        return False
    if clause.count(" ") > 11:
        return False
    if starts_with(
        rf"(?:\w+ )?{_NAMED}(?: (?:for|in) \w+)?(?:,? (?:not|never|over|instead of) | only\b)",
        clause,
    ):
        return True
    if contains(
        r"\w,? (?:always|no exceptions)$|^one \w+(?: \w+)? per (?:file|commit|pr|test)", clause
    ):
        return not contains(r"\bas always|\w+ed always", clause)
    if starts_with(rf"(?:\w+ )?{STYLE}\b", clause):
        return has_lasting_marker or contains(
            rf"\b(?:{EVERY_TIME}|everywhere|for {TOPICS})\b", clause
        )
    return has_lasting_marker and starts_with(
        rf"(?:[\w-]+ )?(?:{_NAMED}|{TOPICS}) (?:in|for|first|only|with)\b", clause
    )


def is_other_demand(clause: str, has_lasting_marker: bool) -> bool:
    """Return whether a clause insists on a tool or a style in a wording that no other form covers.

    An example is "The only linter we use is ruff". With `has_lasting_marker`, naming the tool or
    style is enough, and a short general fact counts too.
    """
    if contains(_NOT_A_DEMAND, clause) or is_command(clause):
        return False
    if not contains(_NAMED, leading_phrase(clause)):
        return has_lasting_marker and is_general(clause) and contains(_PLAIN_FACT, clause)
    return has_lasting_marker or contains(
        rf"\b(?:always|never|only|must|should be|{THIS_PROJECT})\b", leading_phrase(clause)
    )
