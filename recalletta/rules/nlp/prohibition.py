"""Decides whether a clause plainly forbids one of its phrases.

Only a few sentence forms count. Any other is in doubt, and a rule in doubt waits for the user.
"""

from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with

# A negation. Its group names what it can govern: a `verb` ("never", "ask before"), a `noun` or
# gerund ("avoid"), a bare `no`, or a few words of a `foreign` or `unspaced` language.
_NEGATION = any_of(r"""
    \b(?:(?P<verb>never|cannot|(?:do|does|must|should|may|shall|will|can|let'?s|to) not|not to|
    (?:do|does|must|should|wo|ca)n'?t|not (?:allowed|supposed|permitted) to|
    under no circumstances?|(?:ask|confirm|check with)(?: \w+){0,3} before)|
    (?P<no>no)|(?P<noun>not|avoid\w*|(?:stop|quit)(?= \S+ing\b| force)|refrain from|instead of|rather than)|
    (?P<foreign>nunca|jamas|jamais|pas|nie|niemals|nicht|keine?|mai|non|nao|никогда(?: не)?|не|
    нельзя|mos|kurre|asla))\b(?!-)|(?P<unspaced>不要|禁止|别|別|不准)\w*""")
# A ban that follows the phrase that it forbids: "is forbidden", "must never be used".
_FORBIDDEN_AFTER = any_of(r"""
    \b(?:is|are) (?:(?:\w+ly|always) )?(?:forbidden|banned|prohibited|(?:not|never) allowed|
    off[ -]limits)|\b(?:must|should|may) (?:never|not) be (?!avoided|forbidden)|
    ないで|禁止|\b(?:kullanma|yapma)\b""")
# A word that starts a subordinate clause: "if", "because".
_SUBORDINATOR = r"\b(?:if|when|whenever|unless|until|because|since|while|why|that|which|who)\b"
# A word that starts another statement, or changes the sense of what follows: "and", "without".
_BREAK = any_of(rf"""
    {_SUBORDINATOR}|\b(?:and|always|before|after|without|by|except|instead|otherwise|than|only|
    y|e|et|und|и|dhe|ve)\b|[&+(] |\(""")
# The separator in a list of forbidden things: ", " or " or ".
_ALTERNATIVE = r",? n?or |, "
# Words that may stand between a negation and its verb: "ever", "try to".
_FILLER = any_of(r"""
    (?:\W*\b(?:ever|even|again|more|longer|\w+ly|you|should|be|go|keep|any|an?|the|git|force|auto|hard|
    (?:try|attempt) to|want you to)\b)*\W*""")
# A verb that only introduces a command or a state, with up to three more words: "run git push".
_CARRIER = any_of(r"""
    (?:us(?:e|es|ing|ar|a)|run(?:ning)?|do(?:ing)?|execut\w+|call\w*|perform\w*|pass\w*|
    leav\w+\b(?! (?:out|off))|let|allow)\b(?: +\S+){0,3}""")
# The start of a phrase that modifies a verb: "--force", "without review", "as root".
_ADJUNCT = r"[^\w\s]|(?:without|as|even)\b"
_MAX_PHRASE_WORDS = 10  # words
# An exception that permits the action after all: "except on Fridays". The user's consent, as in
# "unless I ask", does not count.
_EXCEPTION = any_of(r"""
    \b(?:except|unless|other than|apart from|besides)\b
    (?!.{0,30}\b(?:ask|say|tell|told|approv|confirm|request|permi|instruct|agree))""")


def is_forbidden(clause: str, position: int) -> bool:
    """Return whether a lower-case clause plainly forbids the phrase that starts at `position`.

    "force-push" is forbidden in "never force-push", but not in "never merge and force-push".
    """
    before, phrase = clause[:position], clause[position:]
    if contains(_EXCEPTION, phrase):
        return False
    if later := compile_cached(_FORBIDDEN_AFTER).search(phrase):
        subject = compile_cached(r"\bwithout\b").sub("", before + phrase[: later.start()])
        if not contains(rf"{_BREAK}|{_NEGATION}", subject):
            return True
    start = position - len(compile_cached(r"\band\b").split(before)[-1])  # "and" ends a negation
    negations = [
        n for n in compile_cached(_NEGATION).finditer(clause, start) if n.end() <= position
    ]
    if not negations:
        return False
    last = negations[-1]
    lead, gap = before[start : last.start()], before[last.end() :]
    if len(negations) > 1 and not contains(r"\bn?or\W*$", lead):  # they may cancel out
        return False
    if contains(_BREAK, gap) or _is_descriptive(lead, last[0], gap):
        return False
    return _negation_governs(last.lastgroup or "", gap, phrase)


def _is_descriptive(lead: str, negation: str, gap: str) -> bool:
    """Return whether a negation states a condition or a purpose: "if you don't", "to avoid".

    `lead` is the text before the negation, and `gap` the text after it.
    """
    if starts_with(r"\W*(?:in order )?to (?:avoid|not)", lead + negation):
        return True
    if contains(_SUBORDINATOR, lead):
        has_subject = contains(r"\b(?:you|i|we|it|they|that|which|who|why|is|are|if) $", lead)
        return has_subject or not (negation == "never" or _matches_whole(_FILLER, gap))
    return False


def _negation_governs(kind: str, gap: str, phrase: str) -> bool:
    """Return whether a negation still applies to `phrase`, across the words in `gap` between them.

    `kind` is the name of the group of `_NEGATION` that matched.
    """
    *others, words = compile_cached(_ALTERNATIVE).split(gap)
    if kind in ("foreign", "unspaced"):
        return len(words.split()) <= 2
    is_listed = starts_with(r"(?:[^\s,]+ )?[^\s,]+(?:,| n?or )", words + phrase)
    if gap.removesuffix(words).endswith(", ") and not is_listed:
        return False  # "don't merge, push to main or to develop" may give a second order
    if kind == "no" and phrase.startswith("without"):  # "no merge without review"
        return len(words.split()) <= 2
    has_gerund = starts_with(r"\W*[\w-]+ing\b", words + phrase)
    if kind == "noun" and others and contains(r"^\W*\w+ing\b", others[0]) and not has_gerund:
        return False  # "instead of merging, or force-push" gives a second order
    if _matches_whole(rf"{_FILLER}(?:{_CARRIER}\W*)?", words):
        return not contains(r"\bto\W*$", words) or _matches_whole(_FILLER, words)
    # "Never commit with --no-verify" forbids the flag. "Avoid delays with --force" may ask for it.
    is_adjunct = starts_with(_ADJUNCT, phrase) or contains(r"\b(?:with|via|using)\W*$", words)
    has_second_verb = contains(r"\bto (?:use|add|pass|run)\b", words)
    is_short = len(words.split()) <= _MAX_PHRASE_WORDS and not has_second_verb
    return (
        is_adjunct
        and is_short
        and (kind == "verb" or has_gerund)
        and not _is_double_negative(words)
    )


def _is_double_negative(words: str) -> bool:
    """Return whether the negated verb is itself negative, as in "don't forget --force"."""
    return starts_with(
        rf"{_FILLER}(?:forget|omit|leave|hesitate|fail|refuse|mind|worry|fear|afraid|shy)", words
    )


def _matches_whole(pattern: str, text: str) -> bool:
    """Return whether the pattern matches the whole text."""
    return compile_cached(pattern).fullmatch(text) is not None
