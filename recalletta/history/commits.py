"""Links sessions to git commits. The links are computed on request, and never stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from recalletta import config, git, times
from recalletta.git import Checkout, history
from recalletta.git.history import Commit, Patch
from recalletta.history import session_changes
from recalletta.history.edits import MIN_DISTINCTIVE_LENGTH, Edit, squeeze
from recalletta.history.session_changes import CommitCommand, SessionChanges
from recalletta.model import Json, Session
from recalletta.store import redaction
from recalletta.store.database import Store

# What links a session to a commit, strongest first: git printed the commit or its patch is the same;
# a commit command ran at that time; an edit holds its text; the file was edited shortly before.
LinkEvidence = Literal["commit", "command", "text", "time"]

MAX_FILES = 200  # of one session, so that git's command line stays short
# How long after an edit a commit may still include it, though the file had other commits meanwhile.
MAX_COMMIT_DELAY = 7 * times.DAY
_SHOW_SECONDS = 3.0
_MAX_LINES_COMPARED = 300  # of a patch


@dataclass(frozen=True)
class CommitLink:
    """A commit that a session made or led to, and the evidence for that."""

    hash: str
    subject: str
    evidence: LinkEvidence

    def to_json(self) -> Json:
        """Return the commit and its evidence as JSON."""
        return {"hash": self.hash, "subject": self.subject} | evidence_to_json(self.evidence)

    def __str__(self) -> str:
        """Return the short hash and the subject, then "(inferred)" unless the link is certain."""
        suffix = "" if self.evidence == "commit" else " (inferred)"
        return f"{self.hash[:7]} {self.subject}{suffix}"


def evidence_to_json(evidence: LinkEvidence) -> Json:
    """Return the JSON fields that give a link's evidence, and whether it is certain or inferred."""
    return {"link": "certain" if evidence == "commit" else "inferred", "evidence": evidence}


def match_commit_commands(
    checkout: Checkout, made: Sequence[CommitCommand], commits: Sequence[Commit]
) -> dict[str, tuple[CommitCommand, LinkEvidence]]:
    """Map the hash of each commit that one of the commands `made` created to that command and the
    evidence.

    A rebased or amended commit is matched to the command that made its original, which runs git.
    """
    found: dict[str, tuple[CommitCommand, LinkEvidence]] = {
        c.hash: (command, "commit")
        for c in commits
        for command in made
        if command.hash and c.hash.startswith(command.hash)
    }
    # An amend that kept the patch leaves the commit with whoever first made it.
    commits = [c for c in commits if c.hash not in found or found[c.hash][0].only_amended(c.at)]
    unmatched = (
        command for command in made if all(command is not matched for matched, _ in found.values())
    )
    made = list(unmatched) if commits else []
    existing = history.find_commits(checkout, [command.hash for command in made if command.hash])
    suspects: list[tuple[CommitCommand, Commit | None, Commit]] = []
    for command in made:
        old = next((c for c in existing if command.hash and c.hash.startswith(command.hash)), None)
        suspects += ((command, old, new) for new in commits if _may_have_made(command, old, new))
    wanted = {c.hash for _, old, new in suspects for c in (old, new) if c}
    whole = {c.hash: c for c in history.find_commits(checkout, sorted(wanted), whole=True)}
    for command, old, new in suspects:
        evidence = _weigh_evidence(command, old and whole.get(old.hash), whole.get(new.hash, new))
        is_certain = new.hash in found and found[new.hash][1] == "commit"
        if is_certain and command.only_amended(new.at):
            continue
        if evidence == "commit" or (evidence and new.hash not in found):
            found[new.hash] = command, evidence
    return found


def _may_have_made(made: CommitCommand, old: Commit | None, new: Commit) -> bool:
    """Return whether a command may have made the commit `new`, perhaps as `old` before a rewrite.

    A rewrite preserves the author's time or the subject. A squash merge may add to the subject.
    """
    if made.was_running(new.at) or (old and old.at == new.at):
        return True
    return bool(old and made.subject) and new.subject.startswith(made.subject)


def _weigh_evidence(made: CommitCommand, old: Commit | None, new: Commit) -> LinkEvidence | None:
    """Return how surely a command made the commit `new`: "commit", the weaker "command", or None.

    `old` is the commit that the command printed, if that still exists.
    """
    if old and new.patches and old.changed_lines() == new.changed_lines():
        return "commit"
    if not (made.was_running(new.at) or (old and old.at == new.at)):
        return None
    if not old and made.size == new.diffstat():  # the original was pruned, or is in another clone
        return "commit"
    is_named = made.subject == new.subject if made.hash else new.subject in made.call.text
    return "command" if is_named else None


def find_commits_with_edits(
    edits: Sequence[Edit], path: str, commits: Sequence[Commit]
) -> list[Commit]:
    """Return those of the commits that include these edits to a file. Each edit counts once.

    An edit goes to the first commit that was authored after it and includes it. Only if there is
    none may it go to an older commit, as an amend: a rebase too gives old commits a new time.
    """
    touching = sorted((c for c in commits if path in c.patches), key=lambda commit: commit.at)
    found = set()
    for commit in touching:
        earlier = [edit for edit in edits if edit.call.at < commit.at + 1000]
        if not earlier:
            continue
        if _includes_edits(commit.patches[path], earlier):
            if _is_soon_enough(earlier[-1], commit, touching):
                found.add(commit.hash)
            edits = edits[len(earlier) :]
    for commit in touching:
        earlier = [edit for edit in edits if edit.call.at < commit.committed_at + 1000]
        may_be_amended = earlier and earlier[-1].call.at >= commit.at + 1000
        if may_be_amended and _includes_edits(commit.patches[path], earlier):
            found.add(commit.hash)
            edits = edits[len(earlier) :]
    return [commit for commit in commits if commit.hash in found]


def _is_soon_enough(edit: Edit, commit: Commit, touching: Sequence[Commit]) -> bool:
    """Return whether a commit came within a week of an edit, or was the next to touch its file."""
    if commit.at - edit.call.at <= MAX_COMMIT_DELAY:
        return True
    return not any(edit.call.at < other.at < commit.at for other in touching)


def _includes_edits(patch: Patch, edits: Sequence[Edit]) -> bool:
    """Return whether a patch is largely these edits, or has most of what they wrote."""
    matches = match_patch_lines(edits, patch)
    return any(matches) and is_same_change(edits, map(squeeze, patch.lines("+")), matches)


def is_same_change(edits: Sequence[Edit], added: Iterable[str], matches: Sequence[bool]) -> bool:
    """Return whether edits account for half of a commit's lines in a file, or half of the lines
    that they wrote are among those.

    `added` are the commit's squeezed lines, and `matches` says for each distinctive one whether an
    edit accounts for it. A few common lines prove nothing: unrelated changes share idioms.
    """
    if any(matches) and 2 * sum(matches) >= len(matches):
        return True
    written: set[str] = set()
    for edit in edits:
        written -= edit.removed_lines
        written.update(edit.distinctive_lines)
    return bool(written) and 2 * len(written.intersection(added)) >= len(written)


def match_patch_lines(edits: Sequence[Edit], patch: Patch) -> list[bool]:
    """Return for each distinctive line of a patch whether one of the edits accounts for it.

    The lines are those that the patch adds or, if it adds none, those that it removes.
    """
    removed = _select_distinctive(patch.lines("-"))
    if added := _select_distinctive(patch.lines("+")):
        altered = {line for edit in edits for line in edit.apply_replacement(removed)}
        return [line in altered or any(edit.adds(line) for edit in edits) for line in added]
    return [
        any(edit.removes(line) or (edit.is_whole and not edit.adds(line)) for edit in edits)
        for line in removed
    ]


def _select_distinctive(lines: list[str]) -> list[str]:
    """Return the squeezed lines that are long enough to identify, or all of them if none is."""
    short = [line for line in map(squeeze, lines[:_MAX_LINES_COMPARED]) if line]
    return [line for line in short if len(line) >= MIN_DISTINCTIVE_LENGTH] or short


def group_edits_by_file(changes: SessionChanges) -> dict[str, list[Edit]]:
    """Return a session's edits for each of the first 200 files that it changed."""
    files = sorted(changes.files)[:MAX_FILES]
    return {path: [edit for edit in changes.edits if edit.touches({path})] for path in files}


def list_session_commits(
    store: Store, checkout: Checkout | None, session: Session
) -> list[CommitLink]:
    """Return the commits that a session or its subagents made, as git has them now, then those that
    hold their edits.

    Without a checkout, return only the commits that the session's commands printed.
    """
    changes = session_changes.read_changes(
        store, *session_changes.list_with_subagents(store, session)
    )
    links = {
        m.hash: CommitLink(m.hash, m.subject, "commit") for m in changes.commit_commands if m.hash
    }
    edited = group_edits_by_file(changes)
    if not (checkout and (changes.commit_commands or edited)):
        return list(links.values())
    recent = [
        "--branches",
        "HEAD",
        "--reverse",
        history.since_option(session.started_at - times.DAY),
    ]
    commands = [history.log_command(*recent), history.log_command(*recent, patches_of=edited)]
    every, touching = map(history.parse_commits, git.run(checkout, commands, _SHOW_SECONDS))
    made_by = match_commit_commands(checkout, changes.commit_commands, every)
    redact = redaction.display_redactor(store, config.load())
    for commit in every:
        if commit.hash in made_by:
            made, evidence = made_by[commit.hash]
            links[made.hash or commit.hash] = CommitLink(
                commit.hash, redact(commit.subject), evidence
            )
    for path, edits in edited.items():
        applied = [edit for edit in edits if not session_changes.has_failed(store, edit)]
        landed = (
            c for c in find_commits_with_edits(applied, path, touching) if c.hash not in made_by
        )
        links |= {c.hash: CommitLink(c.hash, redact(c.subject), "text") for c in landed}
    return list({link.hash[:7]: link for link in links.values()}.values())
