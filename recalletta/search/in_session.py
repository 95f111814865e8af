"""Finds a query in one session, without the index: the best messages, and the best part of one."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from recalletta.model import ROLES, Message
from recalletta.search import snippets, tokenizer
from recalletta.search.query_parser import ParsedQuery
from recalletta.store.message_positions import Positioned

_Feature = tuple[str, str]  # its kind ("stem", "word", "pair" or "name") and its text
_EXTRA_WEIGHT = 0.3  # of a word as it was typed, and of two words side by side, beyond their stems
_SHORT_LENGTH = 600  # characters; a longer message holds more words by chance
# The endings that the stemmer may write in place of a word's own, as in "tri" for "try".
_REWRITTEN_ENDING = re.compile(r"(?<=b)le?$|ie$|[eiy]$")
_FOREIGN_LETTER = re.compile(r"[^\x00-\x7f\W]")


@dataclass(frozen=True)
class Matches:
    """Where a query matches in a session."""

    positions: list[int]  # best first, without those that score under half of the best
    missing_words: list[str]  # the query's subjects that no message holds


def find_matches(conversation: Iterable[Positioned], query: ParsedQuery) -> Matches:
    """Rank the messages that hold one of a query's subjects, or any term if it has no subject.

    A word counts by its rarity in this session. Of equal messages the later wins, since it may
    correct the earlier.
    """
    weights = _weigh_features(query)
    required = {("stem", term.stem) for term in query.subjects or query.terms}
    counts: Counter[_Feature] = Counter()
    candidates = []
    total = 0
    roots = {term.stem: _REWRITTEN_ENDING.sub("", term.stem) for term in query.terms}
    for position, message in conversation:
        total += 1
        features = _find_features(message.text, query, roots)
        counts.update(features)
        if not required.isdisjoint(features):
            candidates.append((position, features, _weigh_message(message)))
    # Squared, so that a rare word in tool output still beats a common one in a reply.
    values = {key: weights[key] * math.log(1 + total / n) ** 2 for key, n in counts.items()}
    scores = [(weight * sum(map(values.__getitem__, held)), at) for at, held, weight in candidates]
    scores.sort(reverse=True)
    return Matches(
        [position for score, position in scores if score >= scores[0][0] / 2],
        [term.word for term in query.subjects if not counts["stem", term.stem]],
    )


def _weigh_features(query: ParsedQuery) -> dict[_Feature, float]:
    """Return the weight of each stem, word, pair and identifier of a query."""
    weights = {("name", name): 1.0 for name in query.identifiers}
    weights |= {("pair", " ".join(pair)): _EXTRA_WEIGHT for pair in query.pairs}
    for term in query.terms:
        weights["stem", term.stem] = term.weight
        weights["word", term.word] = term.weight * _EXTRA_WEIGHT
    return weights


def _narrow_for_stemming(prepared: str, query: ParsedQuery, roots: dict[str, str]) -> str:
    """Return the words of a text that may have one of a query's stems, since stemming is slow.

    `roots` has the letters with which every word of each stem begins. The text stays whole if it
    may hold a pair, which needs the words' order, or has a letter that may lose its accent.
    """
    if not prepared.isascii() and _FOREIGN_LETTER.search(prepared):
        return prepared
    lowered = prepared.lower()
    if not (held := {stem for stem, root in roots.items() if root in lowered}):
        return ""
    if any(map(held.issuperset, query.pairs)):
        return prepared
    words = list(zip(prepared.split(), lowered.split(), strict=True))
    wanted = [roots[stem] for stem in held]
    return " ".join([word for root in wanted for word, lower in words if root in lower])


def _find_features(text: str, query: ParsedQuery, roots: dict[str, str]) -> list[_Feature]:
    """Return the stems, words, pairs and identifiers of a query that a text holds."""
    prepared = tokenizer.prepare_text(text)
    if not (words := _narrow_for_stemming(prepared, query, roots)):
        return []
    stems = tokenizer.STEMS.analyze(tokenizer.append_camel_case_parts(words))
    distinct = set(stems)
    terms = [term for term in query.terms if term.stem in distinct]
    if not terms:
        return []
    lowered = prepared.lower()
    found = [("stem", term.stem) for term in terms]
    found += (("word", term.word) for term in terms if term.word in lowered)
    found += (("name", name) for name in query.identifiers if name.lower() in lowered)
    if len(terms) > 1:
        pairs = set(query.pairs).intersection(pairwise(stems))
        found += (("pair", " ".join(pair)) for pair in sorted(pairs))
    return found


def _weigh_message(message: Message) -> float:
    """Return a factor up to 1, which is lower for tool traffic and undone or long messages."""
    weight = 1 / (1 + 0.15 * math.log(max(1, len(message.text) / _SHORT_LENGTH)))
    if ROLES[message.type] == "tool":
        weight *= 0.4
    elif message.type == "summary":
        weight *= 0.7
    return weight * 0.3 if message.undone else weight


def find_best_part(text: str, query: ParsedQuery, length: int) -> int:
    """Return where the `length` characters of a text start that match a query best, or 0.

    Each different word counts once, and for more if it is long or rare in the text.
    """
    starts, words = [], []
    offset = 0
    for piece, is_match in snippets.highlight(text, snippets.match_pattern(query)):
        if is_match:
            starts.append(offset)
            words.append(piece.lower())
        offset += len(piece)
    counts = Counter(words)
    lead = length // 4

    def score(number: int) -> float:
        """Return the weight of the words in the part that leads with the match of this number."""
        end = bisect_left(starts, starts[number] + length - 2 * lead)
        return math.fsum(len(word) / counts[word] ** 0.5 for word in set(words[number:end]))

    if not starts:
        return 0
    first = starts[max(range(len(starts)), key=score)]
    start = min(first - lead, len(text) - length)
    if start <= lead:
        return 0
    return text.find("\n", start, start + lead) + 1 or text.find(" ", start, first) + 1 or start
