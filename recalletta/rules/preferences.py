"""Finds the standing preferences among the instructions of many sessions, and ranks them.

Two things show a preference. The user gives the same instruction in several conversations, and it
says how to work, not just what to do next. Or the user gives it once, as a correction that the
agent then follows. The wording only adds weight to that.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from math import log2
from statistics import median
from typing import NamedTuple

from recalletta import times
from recalletta.rules.instructions import Instruction, Mood, to_terms
from recalletta.rules.nlp import compare
from recalletta.rules.nlp.keywords import has_rule_keyword
from recalletta.search.stopwords import COMMON_STEMS
from recalletta.store.typed_prompts import TypedPrompt

Pair = tuple[str, str]  # two terms that stand close together, in alphabetical order
Gist = tuple[Pair, bool]  # and whether they are in a ban

_MIN_SCORE = 3.0
_MOOD_WEIGHTS: dict[Mood, float] = {
    "order": 0,
    "norm": 0.5,
    "wish": 1,
    "practice": 1,
    "demand": 1,
    "ban": 1.5,
    "rule": 2.5,
}
_MAX_SHORT_TERMS = 5  # two shared terms are the gist of an instruction of up to so many
_MIN_INSTRUCTED_SHARE = 0.6  # of the conversations with a pair; a topic is also asked about
_MIN_ASIDE_SHARE = 0.8
_OPENERS = frozenset(to_terms("always avoid prefer stop"))  # they give only the mood


class Mention(NamedTuple):
    """An instruction, and where it was given."""

    instruction: Instruction
    prompt: TypedPrompt
    place: int  # among the instructions of the prompt
    conversation: str  # shared by a session, its forks and its copies
    project: str


class Reaction(NamedTuple):
    """What the transcript shows around an instruction."""

    has_stopped_tool: bool  # it was typed on refusing or interrupting a tool call
    is_correction: bool  # the agent conceded a mistake, or repeated its last command in the new way
    was_followed: bool  # the agent took up its words, and acted
    was_recorded: bool  # the agent wrote to an instruction file


class Preference(NamedTuple):
    """An instruction that seems meant to last, with one mention for each conversation."""

    mentions: list[Mention]  # the best wording first
    score: float
    gists: tuple[Gist, ...] = ()  # what its mentions share


def find_preferences(
    mentions: Sequence[Mention],
    count_conversations: Callable[[Pair], int],
    observe: Callable[[Mention], Reaction],
) -> list[Preference]:
    """Return the preferences among a project's mentions that have a new mention, the best first.

    `count_conversations` says in how many conversations the user typed a pair of terms in any
    sentence. `observe` reads a mention's reaction, and is called only where that can matter.
    """
    repeated = list(_find_repeated(mentions, count_conversations))
    single = (
        Preference([mention], _score_single(mention, observe))
        for mention in mentions
        if mention.prompt.is_new
    )
    ranked = sorted((*repeated, *single), key=lambda preference: -preference.score)
    found: list[Preference] = []
    taken: set[tuple[str, int]] = set()
    gists: set[tuple[Pair, bool]] = set()
    for preference in ranked:
        if preference.score < _MIN_SCORE:
            break
        keys = {(mention.prompt.id, mention.place) for mention in preference.mentions}
        best = preference.mentions[0].instruction
        if 2 * len(keys & taken) < len(keys) and gists.isdisjoint(list_gists(best)):
            taken |= keys
            gists.update(preference.gists)
            found.append(preference)
    return [each for each in found if any(mention.prompt.is_new for mention in each.mentions)]


def find_common(mentions: Iterable[Mention]) -> list[Preference]:
    """Return the preferences that the user gave in the same terms in several projects."""
    groups: dict[tuple[frozenset[str], bool], dict[str, Mention]] = defaultdict(dict)
    for mention in mentions:
        said = mention.instruction
        groups[frozenset(said.terms), said.mood == "ban"][mention.conversation] = mention
    found = []
    for group in (list(each.values()) for each in groups.values() if len(each) > 2):
        if len({each.project for each in group}) > 1 and any(each.prompt.is_new for each in group):
            gists = [gist for gist in list_gists(group[0].instruction) if _says_how(gist[0], group)]
            found += _build_repeated(group, gists[0]) if gists else []
    return found


def list_gists(said: Instruction) -> list[Gist]:
    """Return the gists by which an instruction may be like another."""
    pairs = (pair for pair in list_pairs(said.terms) if not _is_only_frame(pair, said))
    return [(pair, said.mood == "ban") for pair in pairs]


def list_pairs(terms: Sequence[str]) -> list[Pair]:
    """Return the pairs of different terms that have at most one term between them."""
    near = (pair for gap in (1, 2) for pair in zip(terms, terms[gap:], strict=False))
    return [(a, b) if a < b else (b, a) for a, b in near if a != b]


def _is_only_frame(pair: Pair, said: Instruction) -> bool:
    """Return whether a pair leaves out what an instruction is about, as "always use" does.

    Instructions that share no more than that are different ones.
    """
    if not _OPENERS.isdisjoint(pair):
        return len(said.terms) > len(pair)
    first, last = sorted(map(said.terms.index, pair))
    return COMMON_STEMS.issuperset(pair) and not said.subjects.isdisjoint(said.terms[first:last])


def _find_repeated(
    mentions: Sequence[Mention], count_conversations: Callable[[Pair], int]
) -> Iterator[Preference]:
    """Yield the instructions that several conversations share, except topics and routine orders."""
    groups: dict[tuple[Pair, bool], dict[str, Mention]] = defaultdict(dict)
    for mention in mentions:
        for gist in list_gists(mention.instruction):
            group = groups[gist]
            known = group.get(mention.conversation)
            if not known or len(mention.instruction.terms) <= len(known.instruction.terms):
                group[mention.conversation] = mention
    for gist, group in groups.items():
        pair = gist[0]
        if len(group) < 2:
            continue
        said = [mention.instruction for mention in group.values()]
        if not (_is_same_instruction(pair, said) and _says_how(pair, group.values())):
            continue
        share = len(group) / max(count_conversations(pair), len(group))
        if share >= _MIN_INSTRUCTED_SHARE or _count_identical(said) > 1 + len(said) // 2:
            yield from _build_repeated(list(group.values()), gist)


def _build_repeated(group: list[Mention], gist: Gist) -> list[Preference]:
    """Return the preference that these mentions show, or none if no wording stands alone.

    A mention that contradicts the latest one is left out: the user has changed their mind since.
    """
    latest = max(group, key=lambda mention: mention.prompt.at).instruction.clause
    agreeing = [
        each
        for each in group
        if compare.classify_relation(each.instruction.clause, latest) != "opposite"
    ]
    ordered = _order_by_wording(agreeing)
    best = ordered[0].instruction
    if len(ordered) < 2 or not best.stands_alone:
        return []
    if best.mood == "order" and best.is_narrow:
        return []  # one task that took several sessions
    days = len({mention.prompt.at // times.DAY for mention in ordered})
    weight = 2.5 + (log2(len(ordered)) + log2(days)) / 2
    return [Preference(ordered, weight + max(0, _weigh_wording(best)), (gist,))]


def _count_identical(said: list[Instruction]) -> int:
    """Return the largest number of these instructions that have the same terms."""
    return max(Counter(frozenset(each.terms) for each in said).values())


def _is_same_instruction(pair: Pair, said: list[Instruction]) -> bool:
    """Return whether instructions that share a pair of terms ask for the same thing.

    Two may share a pair by chance, so they must share most terms, or two uncommon ones. Two
    polite questions are no habit yet.
    """
    if len(said) > 2:
        lengths = [len(each.terms) for each in said]
        return median(lengths) <= _MAX_SHORT_TERMS or _count_identical(said) > len(said) / 2
    if all(each.quote.endswith("?") for each in said):
        return False
    one, other = (set(each.terms) for each in said)
    is_uncommon = all(term.isalpha() and term not in COMMON_STEMS for term in pair)
    is_marked = all(each.mood != "order" for each in said)
    return 2 * len(one & other) >= len(one | other) or (is_uncommon and is_marked)


def _says_how(pair: Pair, group: Collection[Mention]) -> bool:
    """Return whether a repeated instruction says how to work, and so is no routine order.

    "Run the tests" is routine. A ban or a manner is not, and neither is a step of the user's own
    that is only ever added to other requests: the agent keeps leaving it out.
    """
    said = [mention.instruction for mention in group]
    with_manner = sum(_has_manner(each, pair) for each in said)
    if 2 * with_manner > len(said) or (2 * with_manner == len(said) > 2):
        return True
    added = sum(each.is_aside and each.terms[0] in pair for each in said)
    is_own_step = not COMMON_STEMS.issuperset(pair) and added >= _MIN_ASIDE_SHARE * len(said)
    return is_own_step and len({mention.prompt.text for mention in group}) > 2


def _has_manner(said: Instruction, pair: Pair) -> bool:
    """Return whether an instruction is more than a plain order, in these terms or in its mood.

    The mood of another language than English is known only by its keywords.
    """
    if said.mood != "order" or not said.manner.isdisjoint(pair):
        return True
    if said.is_command or said.subjects < set(said.terms):  # it has common English words
        return False
    return has_rule_keyword(said.clause)


def _order_by_wording(group: list[Mention]) -> list[Mention]:
    """Return mentions with the best wording first: one that stands alone, and is the most typical."""
    counts = Counter(term for mention in group for term in set(mention.instruction.terms))

    def rank(mention: Mention) -> tuple[bool, bool, int, int]:
        """Return a key that counts for a wording the terms that others share, and against it the rest."""
        said = mention.instruction
        typical = sum(1 if counts[term] > 1 else -1 for term in {*said.terms})
        return (
            said.stands_alone,
            said.mood != "order" or bool(said.manner),
            typical,
            mention.prompt.at,
        )

    return sorted(group, key=rank, reverse=True)


def _weigh_wording(said: Instruction) -> float:
    """Return how strongly an instruction's grammar suggests that it is meant to last."""
    hints = said.has_contrast + said.has_reason + said.is_about_work - 2 * said.is_narrow
    return _MOOD_WEIGHTS[said.mood] + said.is_universal + hints / 2


def _score_single(mention: Mention, observe: Callable[[Mention], Reaction]) -> float:
    """Return the weight of the evidence for an instruction that was given once, or 0 for none.

    It must have stopped or corrected the agent, unless its words reach beyond the task.
    """
    said = mention.instruction
    if said.mood == "order" and not ((said.manner or said.has_contrast) and said.is_command):
        return 0
    if not (said.subjects or said.mood in ("ban", "rule")):
        return 0
    if not (said.stands_alone or (said.mood == "rule" and said.is_universal)):
        return 0
    reaction = observe(mention)
    is_prompted = reaction.has_stopped_tool or reaction.is_correction
    is_general = said.mood == "rule" or said.is_universal or reaction.was_recorded
    if not (is_prompted or (is_general and said.mood != "order")):
        return 0
    # A ban is followed by doing nothing.
    was_followed = reaction.was_followed or (said.mood == "ban" and is_prompted)
    behaviour = 1.5 * (reaction.has_stopped_tool + was_followed) + reaction.is_correction
    return _weigh_wording(said) + behaviour + reaction.was_recorded
