"""Quick checks on every prompt: whether it may hold a rule, and whether it is in English."""

from recalletta.rules.nlp import retraction
from recalletta.rules.nlp.extract import extract_rules
from recalletta.rules.nlp.keywords import has_rule_keyword
from recalletta.rules.nlp.patterns import compile_cached, fold, word_set
from recalletta.rules.nlp.strip_pasted import extract_own_words

# Common English words, and common words of the other languages that use Latin letters.
_ENGLISH_WORDS = word_set("""
    the and of to is are be it you we my our this that with for not don't dont never always stop from
    now instead should must please when before after only prefer again any all or don avoid keep
""")
_FOREIGN_WORDS = word_set("""
    el la los las de del que en y un una por para con sin siempre nunca usa uses usamos utiliza es lugar
    le les des du et est pas ne toujours jamais utilise dans avec pour une je tu nous plutot desormais
    der das und ist nicht immer nie niemals bitte wir mit statt kein keine fur ein eine ab benutze nutze
    verwende il di che sempre mai usare usiamo invece della gli niente nao em com da uma ao dos vez usar
    mos dhe te nga perdor perdorim gjithmone kurre jo nuk eshte ve bir bu icin yerine kullan kullanma
    asla zaman daima degil artik ile hep prefiero prefiro preferisco evita evite pare deja smetti
    devono essere deben ser devem doivent etre quando cuando quand wenn auf dem vor die lo kur mbaji olsun
""")


def may_hold_rule(prompt: str) -> bool:
    """Return whether the user's own words may state or retract a rule, in any known language."""
    own = extract_own_words(prompt)
    return has_rule_keyword(own) or bool(retraction.find_lasting(own) or extract_rules(prompt))


def is_english(prompt: str) -> bool:
    """Return whether the prompt is in English, so that the built-in extractor can read it.

    A prompt of names and commands alone counts as English.
    """
    text = fold(compile_cached(r"`[^`]*`").sub(" ", extract_own_words(prompt)))
    found = compile_cached(r"(?<![\w./-])[^\W\d_]+(?![\w/-])").findall(text)
    english = sum(word in _ENGLISH_WORDS for word in found)
    foreign = sum(word in _FOREIGN_WORDS for word in found)
    other_script = sum(letter.isalpha() for letter in compile_cached(r"[^\0-\u024f]").findall(text))
    return english >= foreign + other_script / 3 and (
        english > 0 or not has_rule_keyword(text) or bool(extract_rules(prompt))
    )
