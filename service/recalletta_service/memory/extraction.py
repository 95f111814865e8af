"""Extraction of facts with no model: sentences as they were written, in English or Indonesian."""

import re

from recalletta.rules.nlp.extract import extract_rules
from recalletta.rules.nlp.patterns import any_of, compile_cached, contains, starts_with
from recalletta.rules.nlp.strip_pasted import GAP, extract_own_words
from recalletta.text import one_line
from recalletta_service.memory import turns
from recalletta_service.memory.model import MAX_FACT_LENGTH, Fact
from recalletta_service.storage.memories import Kind

MAX_NOTE_LENGTH = 2000  # characters; in a text up to this long, every statement is a fact
MAX_FACTS = 1000  # of one document

_OPENING = any_of(r"""
    (?:(?:hi|hello|hey|halo|hai|good (?:morning|afternoon|evening))(?: \w+)?[,!.]|
    (?:thanks|thank you|ok|okay|oke|oh|well|yes|yeah|no|sure|great|sorry|note|update|correction)[,!.:]|
    (?:hi|hello|hey|btw|by the way|just so you know|fyi|also|actually|anyway|and|but|so|oh iya)\b[,:]?) """)
_REMEMBER = any_of(r"""
    (?:(?:can|could|will) you )?(?:please |tolong )?(?:remember|keep in mind|note|don'?t forget|
    ingat|inget|catat)(?: that| this:| ya,?| bahwa|[,:]|(?= (?:i|my|we|our|the|aku|saya)\b)) """)
_QUESTION = any_of(r"""
    (?:what|who|why|how|which|apa|apakah|siapa|kapan|di ?mana|gimana|bagaimana|kenapa|berapa)\b|
    (?:when |where )?(?:is|are|am|was|were|do|does|did|can|could|would|should|will|have|has)
    \ (?:i|you|we|my|our|the|there|it|this|that)\b""")
# Where a statement turns into a question: "I live in Oslo, what should I wear?"
_THEN_ASKS = (
    r"(?:, (?:so )?| so )(?:what|how|which|any|(?:can|could|would|do) you|(?:can|should) i)\b"
)
_SMALL_TALK = any_of(r"""
    (?:(?:hi|hello|hey|halo|hai|thanks|thank you|thx|ok|okay|oke|yes|no|sure|great|cool|bye|there|
    good (?:morning|afternoon|evening|night)|makasih|terima kasih|so much|a lot)\b\W*)+$|\W*$""")
# In the first person, but about the conversation rather than the speaker.
_ABOUT_THE_CONVERSATION = any_of(r"""
    i(?:'d| would)? (?:just )?(?:want|need|like) (?:you|to (?:know|ask|see|check)|(?:some |your )?help)\b|
    i think (?:so|not|you|that'?s|it)\b|
    i (?:see|agree|guess|wonder|mean|meant|said|asked|hope|understand|know|appreciate|forgot)\b|
    i (?:don'?t|do not|didn'?t|can'?t) (?:know|understand|get|see|remember|think|mean)\b|
    i (?:have|had|got) (?:a|another|one|no) (?:quick |more )?(?:question|idea)|
    i(?:'m| am| was) (?:just |so |not )?(?:sorry|sure|fine|good|ok|okay|back|here|done|curious|confused|
    wondering|asking|kidding|joking)\b(?! at)|i(?:'ll| will) (?:try|check|see|think|let you)\b|
    my (?:bad|mistake|question|pleasure)\b|
    (?:i|we)(?:'?\w+)? (?:\w+ ){1,2}(?:it|that|this|them|you)\W*$|
    (?:aku|saya|gue) (?:mau (?:tanya|nanya|tahu)|(?:tidak|nggak|gak|ga) (?:tahu|tau|ngerti))\b""")
_WHEN = any_of(r"""
    (?:these days|nowadays|lately|recently|currently|right now|now|today|tomorrow|yesterday|tonight|
    usually|personally|sekarang|besok|kemarin|hari ini|(?:this|next|last|every) \w+|
    (?:at|on|in|for|since|as|after) [^,]{1,40},|at (?:work|home)|when i (?:\w+ ){0,3}\w+),? """)
_PERSONAL = any_of(rf"""
    {_WHEN}?(?:(?:i|im|my|we|our|(?:the )?(?:user|owner)|call me|aku|saya|gue|gw|kami)\b|
    (?:moved to|prefers|likes|loves|lives in|works (?:at|for|as)|allergic to|favou?rite \w+:) |
    (?!tolong|ingetin|ingatkan|kasih|bantu|coba|cari|kirim)(?:\w+ ){{1,2}}(?:saya|aku|gue|kami) \w|
    (?!buku|suku|laku|baku|kaku)\w{{3,}}ku \w|
    (?!(?:this|that|it|here|there|these|below)\b)[\w.]+(?: \w+)? (?:is|are) (?:my|our) )""")
# A statement that gives a name or a number: "The staging database is Postgres 15."
_DEFINITE = any_of(r"""
    the (?:[\w'-]+ ){1,4}(?:is|are|uses|runs|lives|starts|ends|expires|moved) .*
    (?-i:\b[A-Z]|\d)""")
_TEMPORARY = any_of(r"""
    \b(?:today|tomorrow|yesterday|tonight|currently|right now|at the moment|lately|recently|these days|
    (?:this|next|last) (?:week\w*|month|year|quarter|morning|spring|summer|autumn|fall|winter|\w+day)|
    deadline|due|(?<!every )(?:mon|tues|wednes|thurs|fri|satur|sun)day|will|plan(?:s|ning)? to|
    (?:wants?|ha(?:ve|s)) to|needs?|tired|hungry|busy|sick|bored|feel|
    (?:am|is|are) (?:\w+ly |still |now )?\w{2,}ing|
    sedang|lagi|besok|kemarin|hari ini|(?:minggu|bulan) (?:ini|depan)|akan|mau)\b|
    '(?:m|re) (?:\w+ly |still |now )?\w{2,}ing\b|'ll\b|^\w{2,}ing (?:on|for|to)\b""")


def extract_facts(text: str, title: str | None, *, is_explicit: bool) -> list[Fact]:
    """Return the facts in a text, in order, each classified as static or dynamic.

    In a short note every statement is a fact. In a conversation or a long text, only what the user
    says about themselves or a named thing, asks to have remembered, or states as a rule is one.
    `title` may name the assistant ("NAME chat"). With `is_explicit`, a short text that gives no
    fact is taken whole as one.
    """
    user_turns = turns.find_user_turns(text, title)
    if user_turns is None and len(text) <= MAX_NOTE_LENGTH:
        found = [
            fact
            for sentence in turns.split_sentences(text)
            if (fact := _extract_statement(sentence))
        ]
    else:
        passages = re.split(r"\n\s*\n", text) if user_turns is None else user_turns
        found = [fact for passage in passages for fact in _find_personal_facts(passage)]
    if not found and is_explicit and len(text) <= MAX_NOTE_LENGTH:
        found = [text]
    lines = (one_line(fact, MAX_FACT_LENGTH) for fact in found[-MAX_FACTS:])
    return [Fact(line, classify_fact(line)) for line in lines if line]


def classify_fact(fact: str) -> Kind:
    """Return "dynamic" if a fact sounds temporary, such as a plan or a mood, and else "static"."""
    return "dynamic" if contains(_TEMPORARY, fact.replace("’", "'")) else "static"


def _extract_statement(sentence: str) -> str | None:
    """Return a sentence without its greeting, "remember that" or trailing question.

    Return None for a plain question, small talk, or a lead-in that ends in a colon.
    """
    sentence = compile_cached(rf"^{_OPENING}+").sub("", sentence)
    if reminder := compile_cached(_REMEMBER).match(sentence):
        sentence = sentence[reminder.end() :].rstrip("?")
    if turns.is_question(sentence) and starts_with(_PERSONAL, sentence):
        sentence = compile_cached(_THEN_ASKS).split(sentence)[0]
    is_question = turns.is_question(sentence) or starts_with(_QUESTION, sentence)
    if is_question or starts_with(_SMALL_TALK, sentence) or sentence.endswith(":"):
        return None
    return sentence


def _find_personal_facts(passage: str) -> list[str]:
    """Return the sentences of a passage that are worth remembering, leaving out pasted text.

    Those are statements about the speaker or a named thing, requests to remember, and rules.
    """
    found = []
    for sentence in turns.split_sentences(extract_own_words(passage)):
        if (
            GAP in sentence
            or len(sentence) > MAX_FACT_LENGTH
            or not (statement := _extract_statement(sentence))
        ):
            continue
        plain = statement.replace("’", "'")
        is_personal = starts_with(_PERSONAL, plain) and not starts_with(
            _ABOUT_THE_CONVERSATION, plain
        )
        if (
            starts_with(rf"{_OPENING}*{_REMEMBER}", sentence)
            or (
                (is_personal or starts_with(_DEFINITE, plain))
                and len(re.findall(r"\w+", plain)) > 2
            )
            or extract_rules(statement)
        ):
            found.append(statement)
    return found
