"""The start context's sections on past work: the thread to continue, then a line for other work.

On real history, a session edits a file of the last session on its feature branch 6 times in 10.
No other sign does better than 4 in 10, whether a similar branch name or the time since. So other
work is listed only on request.
"""

from dataclasses import replace

from recalletta import files, git, headlines, times
from recalletta.config import Config
from recalletta.context import render, rules
from recalletta.headlines import Meaning
from recalletta.history import digest, key_sentences, threads
from recalletta.history.digest import Digest
from recalletta.history.recalled import RecalledSession, format_label, format_title
from recalletta.model import Session
from recalletta.store import digest_sources, message_ranges, messages, sessions, titles
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_CANDIDATES = 30
_MAX_FOLLOWED = 5  # the latest sessions of a thread, whose digests are read
_MAX_OTHERS = 3
_MAX_TEAMMATES = 2  # besides the user's own, so that a busy team does not crowd those out
_RECENT = 3 * times.DAY
_MIN_GOAL_FILES = 3
_MAX_UNCOMMITTED_AGE = 14 * times.DAY
_VERY_RECENT = 3 * times.HOUR
_MAX_PAUSE = 4 * times.DAY  # after which work is still picked up: a long weekend
_ON_BRANCH = "on this branch"
_LAST_HERE = "the last work here"
_DECIDED = "Decided"
_DOUBTED = " then, but may have changed since"
_MAX_DECISIONS = 3  # of one session
_MAX_OPEN = 3
_LINE_LENGTH = 200


def choose_thread(
    store: Store, scope: Scope, state: git.CheckoutStatus | None, root: str, agent: str | None
) -> list[RecalledSession]:
    """Return the first and the latest sessions of the thread to continue, oldest first.

    That is the thread of the feature branch. Without one, it is any unfinished work and the last
    work in the folder `root`. `agent` is the one that starts, if it is known.
    """
    branch = state.branch if state else None
    found = {
        s.id: RecalledSession(s, _ON_BRANCH) for s in threads.list_for_branch(store, scope, branch)
    }
    if not found:
        latest = _list_own_latest(store, scope)
        seeds = [unfinished] if (unfinished := _find_unfinished(store, latest, state)) else []
        seeds += ((s, _LAST_HERE) for s in _find_last_work(store, latest, branch, root, agent))
        for seed, reason in seeds:
            if seed.id not in found:
                for session in threads.list_for_session(store, scope, seed):
                    found.setdefault(session.id, RecalledSession(session, reason))
    whole = sorted(found.values(), key=lambda entry: entry.session.updated_at)
    # One session may plan the work of several branches.
    sources = {key for e in whole for key in (e.session.planned_in, e.session.parent)}
    near = [e for e in whole if e.session.id in sources or not _is_elsewhere(e.session, branch)]
    return near[:-_MAX_FOLLOWED][:1] + near[-_MAX_FOLLOWED:]


def choose_others(
    store: Store, scope: Scope, branch: str | None, thread: list[RecalledSession]
) -> list[RecalledSession]:
    """Return a few recent sessions outside the thread: the user's own, then teammates'."""
    told = [entry.session for entry in thread]
    latest = _list_own_latest(store, scope)
    everyone = sessions.list_newest(store, scope, _CANDIDATES, "updated_at")
    newest = latest[:1]  # only its answer cannot have been overtaken
    since = times.now() - _RECENT
    if threads.is_feature_branch(branch):
        latest, everyone = (
            [session for session in group if _may_bear_on(session, branch, has_thread=bool(told))]
            for group in (latest, everyone)
        )
    own = _list_distinct(store, latest, told, since)
    if not (own or told):  # after a long absence, the last piece of work is still of use
        own = _list_distinct(store, latest, told, 0)[:1]
    shared = _list_distinct(store, [s for s in everyone if s.owner], told, since)[:_MAX_TEAMMATES]
    return [
        RecalledSession(
            session,
            "recent work in this project",
            _describe_last_turn(store, session) if session in newest else "",
        )
        for session in own + shared
    ]


def format_thread(
    store: Store,
    config: Config,
    thread: list[RecalledSession],
    running: Session | None,
    budget: int,
    has_tools: bool,
) -> tuple[list[str], list[RecalledSession]]:
    """Return lines with a thread's goal, standing decisions and open work, and the sessions shown.

    The last session gets room first, then the goal, then the others from the newest. The `running`
    session is not shown, but has the last word.
    """
    if not thread:
        return [], []
    members = [entry.session for entry in thread]
    current = threads.read_current_digests(store, [*members, running] if running else members)
    telling = [n for n, session in enumerate(members) if not _is_trivial(store, session)]
    active = [n for n, session in enumerate(members) if _has_response(store, session)]
    last = active[-1] if active else len(members) - 1
    first = min(telling or [last], key=lambda place: members[place].started_at)
    disclaimer = render.format_history_disclaimer(has_tools)
    is_last_work = any(entry.reason == _LAST_HERE for entry in thread)
    subject = "Recent sessions here" if is_last_work else f"Work {thread[0].reason}"
    heading = ["", f"{subject}, oldest first ({disclaimer}):"]
    budget -= render.count_characters(heading)
    groups: dict[int, list[str]] = {}
    for place in dict.fromkeys([last, first, *reversed(range(len(members)))]):
        entry, summary = thread[place], current[place]
        is_first, is_last = place == first, place == last
        # Between the first of a long thread and its latest are sessions that were not read.
        is_before_gap = place == 0 and len(thread) > _MAX_FOLLOWED
        choices = _list_choices(summary, current[place + 1 :], is_before_gap)
        if not (is_first or is_last or choices or summary.left or summary.built):
            continue
        session = entry.session
        is_implied = entry.reason == _ON_BRANCH and session.branch == members[-1].branch
        branch = None if is_implied else session.branch
        lines = [f"- {format_label(session, session.updated_at, branch)}"]
        lines += _describe(store, session, summary, choices, is_first, is_last and not running)
        if render.is_verbose(config):
            lines.append(f"  Why: {entry.reason}")
        lines = rules.cut_withdrawn_rules(store, session.project, [session.id], lines)
        # What the thread's later sessions edited is its progress, and needs no warning.
        later = {path for following in current[place + 1 :] for path in following.files}
        entry = replace(entry, changed=[path for path in entry.changed if path not in later])
        lines = render.fit_lines(render.insert_note(entry, lines), budget)
        if len(lines) >= (3 if entry.note else 2):  # its label, any note, and one line about it
            groups[place] = lines
            budget -= render.count_characters(lines)
    shown = sorted(groups)
    lines = [line for place in shown for line in groups[place]]
    return (heading + lines if lines else []), [thread[place] for place in shown]


def format_others(
    store: Store, config: Config, others: list[RecalledSession], budget: int, has_tools: bool
) -> tuple[list[str], list[RecalledSession]]:
    """Return a heading and one line for each of the sessions that fit, and those sessions."""
    lines = ["", f"Recent sessions ({render.format_history_disclaimer(has_tools)}):"]
    shown = []
    for entry in others:
        session = entry.session
        label = format_label(session, session.updated_at, session.branch)
        group = [f"- {label} · {format_title(store, session)}"]
        if entry.match:
            group[0] += f" · {entry.match}"
        if entry.reverted or (entry.match and entry.changed):  # a title cannot be out of date
            group.append(f"  Note: {entry.format_note(group)}")
        if render.is_verbose(config):
            group.append(f"  Why: {entry.reason}")
        group = rules.cut_withdrawn_rules(store, session.project, [session.id], group)
        if len(fitted := render.fit_lines(lines + group, budget)) == len(lines + group):
            lines = fitted
            shown.append(entry)
    return (lines if shown else []), shown


def _describe_last_turn(store: Store, session: Session) -> str:
    """Return the start of a session's closing reply, or "" if it has none.

    The last request comes before it, unless the title gives that or it says nothing.
    """
    closing = digest_sources.get_closing_reply(store, session.id)
    if not (closing and (answer := key_sentences.read_opening(closing.text, _LINE_LENGTH))):
        return ""
    prompts = message_ranges.list_latest_prompts(store, session.id, 2)
    if len(prompts) > 1:
        last = max(prompts, key=lambda prompt: prompt.ordinal)
        asked, meaning = headlines.from_request(last.text)
        if meaning is not Meaning.NONE and asked != session.title:
            return f"Last asked: {asked} · Ended: {answer}"
    return f"Ended: {answer}"


def _list_choices(
    summary: Digest, later: list[Digest], is_before_gap: bool
) -> list[tuple[str, str]]:
    """Return (label, sentence) for a session's decisions, and for a change that the user asked for.

    The label says so if `later` sessions may have replaced it.
    """
    choices = [(_DECIDED, text) for text in summary.decisions[-_MAX_DECISIONS:]]
    if summary.change and (_DECIDED, summary.change) not in choices:
        choices.append(("Asked for", summary.change))
    return [
        (label + _DOUBTED if is_before_gap or threads.is_in_doubt(text, later) else label, text)
        for label, text in choices
    ]


def _describe(
    store: Store,
    session: Session,
    summary: Digest,
    choices: list[tuple[str, str]],
    is_first: bool,
    is_last: bool,
) -> list[str]:
    """Return the lines on one session of a thread. Only the last one's ending is still news."""
    title = format_title(store, session, _LINE_LENGTH)
    lines = [f"  {title}"]
    is_planned = bool(titles.get_plan_heading(store, session.id))
    if is_first and (is_planned or len(summary.files) >= _MIN_GOAL_FILES):  # not a mere errand
        lines = [f"  Goal: {one_line(session.title, _LINE_LENGTH)}"]
    if not is_first and any(text == session.title for _, text in choices):
        lines = []  # the choice says it all
    # A later choice is set out even if the title has it, or an earlier one would stand alone.
    lines += (
        f"  {label}: {text}"
        for label, text in choices
        if not (is_first and label == _DECIDED and text[:60] in title)
    )
    lines += (f"  Open: {text}" for text in summary.left[:_MAX_OPEN] if text[:60] not in title)
    if summary.built:
        lines.append(f"  Built: {summary.built}")
    if is_last:
        lines += render.format_ending(store, session, summary, _LINE_LENGTH)
    return lines


def _is_elsewhere(session: Session, branch: str | None) -> bool:
    """Return whether a session ran on a feature branch other than this one."""
    return session.branch != branch and threads.is_feature_branch(session.branch)


def _may_bear_on(session: Session, branch: str | None, has_thread: bool) -> bool:
    """Return whether a session may matter on a feature branch, though it is not of its thread.

    It does if the two branches' names share a word, as those of one ticket do. A branch that has no
    thread yet may also have been cut for what was just discussed on the trunk.
    """
    if not threads.is_feature_branch(session.branch):
        return not has_thread and session.updated_at > times.now() - _VERY_RECENT
    own, other = (
        key_sentences.find_terms((name or "").rpartition("/")[2].replace("_", " "))
        for name in (branch, session.branch)
    )
    return len(own & other) >= min(2, len(own), len(other)) > 0


def _find_unfinished(
    store: Store, latest: list[Session], state: git.CheckoutStatus | None
) -> tuple[Session, str] | None:
    """Return the session that a start with no thread of its branch may continue, and why, or None.

    It is a recent one that edited files that are still uncommitted, or else the very last one, if
    it just stopped with work open. Sessions of other feature branches do not count.
    """
    now = times.now()
    branch = state.branch if state else None
    here = [
        s
        for s in latest
        if s.updated_at > now - _MAX_UNCOMMITTED_AGE and not _is_elsewhere(s, branch)
    ]
    if changed := render.get_uncommitted_paths(state):
        for session in here:
            if not changed.isdisjoint(sessions.touched_files(store, session.id, edited_only=True)):
                return session, "on files that have uncommitted changes"
    is_fresh = here and here[0].updated_at > now - _VERY_RECENT
    if is_fresh and digest.get_or_build(store, here[0].id).left:
        return here[0], "that was just left unfinished"
    return None


def _find_last_work(
    store: Store, latest: list[Session], branch: str | None, root: str, agent: str | None
) -> list[Session]:
    """Return the sessions that "go on" would mean on a branch with no thread, newest first.

    They are the last one on this branch, and if that names no subject, those back to one that
    does. This folder's sessions go before those of the machine's other clones. The user has moved
    on if a later session in the same folder ran on another branch, unless they now bring in another
    agent. A new feature branch goes on from the trunk only with another agent, and at once.
    """
    here = [s for s in latest if files.is_within(s.cwd, root) or not files.is_folder(s.cwd)]
    telling = (
        s
        for s in here or latest
        if not _is_elsewhere(s, branch) and (not _is_trivial(store, s) or _has_substance(store, s))
    )
    if not (last := next(telling, None)):
        return []
    age = times.now() - last.updated_at
    later = latest[: latest.index(last)]
    is_newest = not any(s.cwd == last.cwd and _is_elsewhere(s, branch) for s in later)
    is_handed_over = agent not in (None, last.agent)
    if threads.is_feature_branch(branch):
        is_continued = is_newest and is_handed_over and age < _VERY_RECENT
    else:
        is_continued = is_newest or (is_handed_over and age < _MAX_PAUSE)
    if not is_continued:
        return []
    found = [last]
    while len(found) < _MAX_FOLLOWED and not _opens_with_subject(store, found[-1]):
        if not (earlier := next(telling, None)):
            break
        found.append(earlier)
    return found


def _opens_with_subject(store: Store, session: Session) -> bool:
    """Return whether a session began with a plan, or with a request that says more than "go on"."""
    if titles.get_plan_heading(store, session.id):
        return True
    request = messages.first_request(store, session.id)
    return not request or headlines.from_request(request.text).meaning is not Meaning.NONE


def _has_substance(store: Store, session: Session) -> bool:
    """Return whether a session edited files, decided something or left work open."""
    summary = digest.get_or_build(store, session.id)
    return bool(summary.files or summary.decisions or summary.left)


def _list_own_latest(store: Store, scope: Scope) -> list[Session]:
    """Return the user's own sessions that ended last, newest first."""
    return sessions.list_newest(store, replace(scope, own_only=True), _CANDIDATES, "updated_at")


def _list_distinct(
    store: Store, latest: list[Session], thread: list[Session], since: int
) -> list[Session]:
    """Return the first few sessions since a time that are outside the thread and not trivial.

    A feature branch, or a title, gets one place.
    """
    seen = {key for session in thread for key in (session.id, session.title)}
    chosen: list[Session] = []
    for session in latest:
        keys = {session.id, session.title}
        if session.branch and threads.is_feature_branch(session.branch):
            keys.add(session.branch)
        is_new = session.updated_at >= since and seen.isdisjoint(keys)
        if is_new and len(chosen) < _MAX_OTHERS and not _is_trivial(store, session):
            chosen.append(session)
            seen |= keys | {session.planned_in or "", session.parent or ""}
    return chosen


def _is_trivial(store: Store, session: Session) -> bool:
    """Return whether a session's title says nothing, or says little and got no response."""
    meaning = headlines.from_request(session.title).meaning
    if meaning is Meaning.TERSE:
        return not _has_response(store, session)
    return meaning is not Meaning.CLEAR


def _has_response(store: Store, session: Session) -> bool:
    """Return whether the agent replied or acted in a session."""
    return any(messages.last_of_type(store, session.id, kind) for kind in ("reply", "call"))
