"""Whether a clause plainly forbids one of its phrases.

Only a few sentence shapes count. Any other is in doubt, and a rule in doubt waits for the user.
"""

from recalletta.rules.nlp.patterns import compiled, either, has, starts

_NEGATION = either(r"""
    \b(?:(?P<verb>never|cannot|(?:do|does|must|should|may|shall|will|can|let'?s|to) not|not to|
    (?:do|does|must|should|wo|ca)n'?t|not (?:allowed|supposed|permitted) to|
    under no circumstances?|(?:ask|confirm|check with)(?: \w+){0,3} before)|
    (?P<no>no)|(?P<noun>not|avoid\w*|(?:stop|quit)(?= \S+ing\b| force)|refrain from|instead of|rather than)|
    (?P<foreign>nunca|jamas|jamais|pas|nie|niemals|nicht|keine?|mai|non|nao|никогда(?: не)?|не|
    нельзя|mos|kurre|asla))\b(?!-)|(?P<unspaced>不要|禁止|别|別|不准)\w*""")
_FORBIDDEN_AFTER = either(r"""
    \b(?:is|are) (?:(?:\w+ly|always) )?(?:forbidden|banned|prohibited|(?:not|never) allowed|
    off[ -]limits)|\b(?:must|should|may) (?:never|not) be (?!avoided|forbidden)|
    ないで|禁止|\b(?:kullanma|yapma)\b""")
_SUBORDINATOR = r"\b(?:if|when|whenever|unless|until|because|since|while|why|that|which|who)\b"
# Words that begin another statement, or turn the sense of what follows.
_BREAK = either(rf"""
    {_SUBORDINATOR}|\b(?:and|always|before|after|without|by|except|instead|otherwise|than|only|
    y|e|et|und|и|dhe|ve)\b|[&+(] |\(""")
_ALTERNATIVE = r",? n?or |, "
# What may stand between a negation and the verb that it negates.
_FILLER = either(r"""
    (?:\W*\b(?:ever|even|again|more|longer|\w+ly|you|should|be|go|keep|any|an?|the|git|force|auto|hard|
    (?:try|attempt) to|want you to)\b)*\W*""")
# A verb that only introduces a command or a state, and the first words of that.
_CARRIER = either(r"""
    (?:us(?:e|es|ing|ar|a)|run(?:ning)?|do(?:ing)?|execut\w+|call\w*|perform\w*|pass\w*|
    leav\w+\b(?! (?:out|off))|let|allow)\b(?: +\S+){0,3}""")
_ADJUNCT = r"[^\w\s]|(?:without|as|even)\b"
_LONGEST_PHRASE = 10  # words
_EXCEPTION = either(r"""
    \b(?:except|unless|other than|apart from|besides)\b
    (?!.{0,30}\b(?:ask|say|tell|told|approv|confirm|request|permi|instruct|agree))""")


def covers(clause: str, position: int) -> bool:
    """Whether the phrase that starts at `position` of a lower-case clause is plainly forbidden."""
    before, phrase = clause[:position], clause[position:]
    if has(_EXCEPTION, phrase):
        return False
    if later := compiled(_FORBIDDEN_AFTER).search(phrase):
        subject = compiled(r"\bwithout\b").sub("", before + phrase[: later.start()])
        if not has(rf"{_BREAK}|{_NEGATION}", subject):
            return True
    start = position - len(compiled(r"\band\b").split(before)[-1])  # "and" ends a negation
    negations = [n for n in compiled(_NEGATION).finditer(clause, start) if n.end() <= position]
    if not negations:
        return False
    last = negations[-1]
    lead, gap = before[start : last.start()], before[last.end() :]
    if len(negations) > 1 and not has(r"\bn?or\W*$", lead):  # they may cancel out
        return False
    if has(_BREAK, gap) or _is_descriptive(lead, last[0], gap):
        return False
    return _reaches(last.lastgroup or "", gap, phrase)


def _is_descriptive(lead: str, negation: str, gap: str) -> bool:
    """Whether the negation states a condition or a purpose: "if you don't", "to avoid"."""
    if starts(r"\W*(?:in order )?to (?:avoid|not)", lead + negation):
        return True
    if has(_SUBORDINATOR, lead):
        has_subject = has(r"\b(?:you|i|we|it|they|that|which|who|why|is|are|if) $", lead)
        return has_subject or not (negation == "never" or _is_all(_FILLER, gap))
    return False


def _reaches(kind: str, gap: str, phrase: str) -> bool:
    """Whether a negation of this kind still governs `phrase`, across the words in `gap`."""
    *others, words = compiled(_ALTERNATIVE).split(gap)
    if kind in ("foreign", "unspaced"):
        return len(words.split()) <= 2
    is_listed = starts(r"(?:[^\s,]+ )?[^\s,]+(?:,| n?or )", words + phrase)
    if gap.removesuffix(words).endswith(", ") and not is_listed:
        return False  # "don't merge, push to main or to develop" may give a second order
    if kind == "no" and phrase.startswith("without"):  # "no merge without review"
        return len(words.split()) <= 2
    has_gerund = starts(r"\W*[\w-]+ing\b", words + phrase)
    if kind == "noun" and others and has(r"^\W*\w+ing\b", others[0]) and not has_gerund:
        return False  # "instead of merging, or force-push" gives a second order
    if _is_all(rf"{_FILLER}(?:{_CARRIER}\W*)?", words):
        return not has(r"\bto\W*$", words) or _is_all(_FILLER, words)
    # "Never commit with --no-verify" forbids the flag. "Avoid delays with --force" may ask for it.
    is_adjunct = starts(_ADJUNCT, phrase) or has(r"\b(?:with|via|using)\W*$", words)
    has_second_verb = has(r"\bto (?:use|add|pass|run)\b", words)
    is_short = len(words.split()) <= _LONGEST_PHRASE and not has_second_verb
    return is_adjunct and is_short and (kind == "verb" or has_gerund) and not _is_idiom(words)


def _is_idiom(words: str) -> bool:
    """Whether the negated verb is itself negative, as in "don't forget --force"."""
    return starts(
        rf"{_FILLER}(?:forget|omit|leave|hesitate|fail|refuse|mind|worry|fear|afraid|shy)", words
    )


def _is_all(pattern: str, text: str) -> bool:
    return compiled(pattern).fullmatch(text) is not None
