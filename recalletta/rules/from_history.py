"""Proposes the preferences in past sessions as candidates, which change nothing until confirmed."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from recalletta import times
from recalletta.config import Config
from recalletta.model import stable_id
from recalletta.rules import instruction_files, instructions, lifecycle, preferences
from recalletta.rules.history_reader import ProjectHistory
from recalletta.rules.nlp import compare
from recalletta.rules.preferences import Mention, Preference
from recalletta.search.stopwords import COMMON_STEMS
from recalletta.store import erasure, projects, rules, sessions, typed_prompts
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.projects import inheritance
from recalletta.store.rules import Evidence, RuleRow

MAX_CANDIDATES = 50  # of one import

_MAX_SAID_ONCE = 20  # of those; one sentence is weak evidence, and the weakest are mostly errands
_MAX_QUOTES = 100
_EARLIER_SESSIONS = 500  # the latest ones, with which new prompts are compared
_MIN_SHARED_TERMS = 0.7  # of a preference's terms, in a text that says the same
_MAX_GIST_TERMS = 8  # two terms can be the gist of a text of up to so many

_Line = tuple[str, frozenset[str]]  # a text and its terms


def propose(store: Store, config: Config, cursor: int) -> int:
    """Store the preferences shown by the prompts that changed after the sequence `cursor` as
    candidates, best first, and return how many are new.

    One that is known already only gets its new quotes. One that the user has decided on or gone
    back on, or that the repository's instruction files state, is left out.
    """
    found = list(_find_preferences(store, config, cursor))
    found.sort(key=lambda each: (-each[1].score, each[0] is not None))
    read_lines = cache(partial(_read_instruction_lines, store, config))
    fresh: list[tuple[str | None, Preference]] = []
    for project, preference in found:
        if len(fresh) == 2 * MAX_CANDIDATES:  # enough to replace those that are known
            break
        if not any(
            _says_the_same(preference, line) for line in read_lines(preference.mentions[0].project)
        ):
            fresh.append((project, preference))
    proposed = said_once = 0
    with store.transaction():
        for project, preference in fresh:
            is_once = len(preference.mentions) == 1
            has_room = proposed < MAX_CANDIDATES and not (is_once and said_once == _MAX_SAID_ONCE)
            if has_room and not _is_reversed(preference, project, fresh):
                is_new = _store_preference(store, config, project, preference)
                proposed += is_new
                said_once += is_new and is_once
    return proposed


def reword_before_forgetting(store: Store, forgotten: Iterable[str]) -> None:
    """Give each unconfirmed rule that has its words from one of these sessions those of another.

    A rule that no other session states is left for the erasure to delete. One that only private
    projects still state moves into the project whose words it takes.
    """
    gone = set(forgotten)
    private = inheritance.private_ids(store)
    for rule in (rule for session in gone for rule in rules.list_guesses_worded_in(store, session)):
        terms = set(instructions.to_terms(rule.text))
        wordings = [
            (owner not in private, len(terms & {*said.terms}), said.text, quote.session, owner)
            for quote in rules.list_evidence(store, rule.id)
            if quote.session not in gone
            for owner in [_get_project(store, quote.session)]
            for said in instructions.find_instructions([quote.quote])
        ]
        if wordings:
            is_public, _, text, session, owner = max(wordings)
            project = rule.project if is_public else owner
            rules.save(store, replace(rule, text=text, session=session, project=project))


def _get_project(store: Store, session: str) -> str:
    """Return a session's project, or "" if the session is not stored here."""
    return found.project if (found := sessions.get(store, session)) else ""


def _find_preferences(
    store: Store, config: Config, cursor: int
) -> Iterator[tuple[str | None, Preference]]:
    """Yield the preferences that new prompts show, each with its project, or None for all projects.

    What is said in a private project stays there.
    """
    histories = _read_histories(store, config, cursor)
    private = inheritance.private_ids(store)
    public = (
        each
        for project, history in histories.items()
        if project not in private
        for each in history.mentions
    )
    for preference in preferences.find_common(public):
        yield None, preference
    for project, history in histories.items():
        for preference in preferences.find_preferences(
            history.mentions, history.count_conversations, history.observe
        ):
            is_global = preference.mentions[0].instruction.is_everywhere and project not in private
            yield None if is_global else project, preference


def _read_histories(store: Store, config: Config, cursor: int) -> dict[str, ProjectHistory]:
    """Return for each project its changed sessions' prompts, and the earlier ones that are like them.

    Sessions in excluded folders are left out.
    """
    excluded = set(visibility.agent_scope(store, config, None).hidden_sessions)
    histories: dict[str, ProjectHistory] = {}
    changed = dict(typed_prompts.list_changed_sessions(store, cursor))
    for session, project in changed.items():
        if session not in excluded:
            history = histories.setdefault(project, ProjectHistory(store, project))
            history.add_session(session, typed_prompts.list_prompts(store, session, cursor))
    pairs = {
        pair
        for history in histories.values()
        for mention in history.mentions
        if mention.prompt.is_new
        for pair in preferences.list_pairs(mention.instruction.terms)
    }
    for session, project in typed_prompts.list_latest_sessions(
        store, _EARLIER_SESSIONS if pairs else 0
    ):
        if session not in changed and session not in excluded:
            alike = [
                prompt
                for prompt in typed_prompts.list_prompts(store, session, cursor)
                if not pairs.isdisjoint(preferences.list_pairs(instructions.to_terms(prompt.text)))
            ]
            histories.setdefault(project, ProjectHistory(store, project)).add_session(
                session, alike
            )
    return histories


def _read_instruction_lines(store: Store, config: Config, project: str) -> list[_Line]:
    """Return the sentences of a project's instruction files, or none if it has no folder here."""
    folder = projects.main_folder(store, project)
    texts = (
        instruction_files.read_repository(projects.inspect_folder(config, folder)) if folder else []
    )
    lines = (line for text in texts for line in instructions.split_sentences(text))
    return [_to_line(line.lstrip("-*# ")) for line in lines]


def _to_line(text: str) -> _Line:
    """Return a text with its terms."""
    return text, frozenset(instructions.to_terms(text))


def _says_the_same(preference: Preference, line: _Line) -> bool:
    """Return whether a rule or a sentence has most of a preference's terms, or its gist, and is not
    its opposite, nor about something else.
    """
    text, terms = line
    said = preference.mentions[0].instruction
    shared = terms.intersection(said.terms)
    is_other_subject = said.subjects and terms - COMMON_STEMS and said.subjects.isdisjoint(terms)
    if not shared or is_other_subject:
        return False
    telling = said.subjects | said.manner
    gists = {pair for pair, _ in preference.gists if not telling.isdisjoint(pair)}
    has_gist = len(terms) <= _MAX_GIST_TERMS and not gists.isdisjoint(
        preferences.list_pairs(instructions.to_terms(text))
    )
    is_within = len(shared) >= max(3, _MIN_SHARED_TERMS * len(terms))
    is_alike = has_gist or is_within or len(shared) >= _MIN_SHARED_TERMS * len(set(said.terms))
    if not is_alike and 2 * len(shared) < len(terms):
        return False
    relation = compare.classify_relation(said.text, text)
    return relation == "same" or (is_alike and relation is None)


def _get_latest_time(preference: Preference) -> int:
    """Return when the user last said what a preference says."""
    return max(mention.prompt.at for mention in preference.mentions)


def _is_reversed(
    preference: Preference, project: str | None, others: list[tuple[str | None, Preference]]
) -> bool:
    """Return whether the user has since stated the opposite of a preference in the same project."""
    text = preference.mentions[0].instruction.text
    return any(
        compare.classify_relation(other.mentions[0].instruction.text, text) == "opposite"
        for other_project, other in others
        if other_project == project and _get_latest_time(other) > _get_latest_time(preference)
    )


def _store_preference(
    store: Store, config: Config, project: str | None, preference: Preference
) -> bool:
    """Store a preference as a new candidate and return True, or add its quotes to a known one.

    Nothing is stored if it contradicts an active or later rule, or has expired or been erased.
    """
    mentions = [each for each in preference.mentions if sessions.get(store, each.prompt.session)]
    if preference.mentions[0] not in mentions:  # forgotten meanwhile
        return False
    best, latest = mentions[0], _get_latest_time(preference)
    text = best.instruction.text
    scopes = {project} if project else {mention.project for mention in mentions}
    known = [rule for scope in sorted(scopes) for rule in rules.list_applicable(store, scope)]
    if project and projects.is_private(store, project):  # its words support no global candidate
        known = [rule for rule in known if rule.project or rule.status != "candidate"]
    if same := [rule for rule in known if _is_known_as(store, preference, rule)]:
        for rule in same:
            if rule.status == "candidate" and rule.source in (rules.HISTORY, "prompt"):
                _add_quotes(store, rule, [m for m in mentions if rule.project in (None, m.project)])
        return False
    standing = (
        r
        for r in known
        if r.status == "active" or (r.status == "candidate" and r.stated_at > latest)
    )
    if any(compare.classify_relation(text, rule.text) == "opposite" for rule in standing):
        return False
    first = min(mentions, key=lambda mention: mention.prompt.at)
    rule_id = stable_id(rules.HISTORY, first.prompt.id, str(first.place))
    if rules.get(store, rule_id) or erasure.is_erased(store, rule_id, "rule"):
        return False
    if latest <= sessions.expired_until(store, rule_id):
        return False
    text = lifecycle.clean_text(store, config, text)
    rule = RuleRow(rule_id, project, text, "candidate", rules.HISTORY, best.prompt.session)
    _add_quotes(
        store, rules.save(store, replace(rule, created_at=times.now(), stated_at=latest)), mentions
    )
    return True


def _is_known_as(store: Store, preference: Preference, rule: RuleRow) -> bool:
    """Return whether a rule of any status says what a preference says, or came from the same words."""
    line = _to_line(rule.text)
    if _says_the_same(preference, line):
        return True
    alike = [each for each in preference.mentions if len(line[1] & {*each.instruction.terms}) > 1]
    quoted = (
        {(each.session, each.at) for each in rules.list_evidence(store, rule.id)} if alike else ()
    )
    return any((mention.prompt.session, mention.prompt.at) in quoted for mention in alike)


def _add_quotes(store: Store, rule: RuleRow, mentions: list[Mention]) -> None:
    """Add to a rule the quotes from the conversations that it has none from, the latest first.

    The copy of a quote in another session is not added.
    """
    known = rules.list_evidence(store, rule.id)
    conversations = {rules.get_conversation_id(store, each.session) for each in known}
    copies = {(each.quote, each.at) for each in known}
    room = max(0, _MAX_QUOTES - len(known))
    new = [each for each in mentions if each.conversation not in conversations]
    for mention in sorted(
        new, key=lambda each: (each.prompt.session != rule.session, -each.prompt.at)
    )[:room]:
        quote = Evidence(mention.prompt.session, mention.instruction.quote, mention.prompt.at)
        if (quote.quote, quote.at) not in copies:
            rules.add_evidence(store, rule.id, quote)
