"""Linking sessions to commits. Links are worked out when asked for; none is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from recalletta import config, git, times
from recalletta.git import Checkout, history
from recalletta.git.history import Commit, Patch
from recalletta.history import session_changes
from recalletta.history.edits import TELLING, Edit, squeezed
from recalletta.history.session_changes import Made, Work
from recalletta.model import Json, Session
from recalletta.store import redaction
from recalletta.store.database import Store

Evidence = Literal["commit", "command", "text", "time"]

MOST_FILES = 200  # of one session, so that git's command line stays short
_SHOW_SECONDS = 3.0
_LINES_COMPARED = 300  # of a patch


@dataclass(frozen=True)
class Link:
    hash: str
    subject: str
    evidence: Evidence

    def json(self) -> Json:
        return {"hash": self.hash, "subject": self.subject} | evidence_json(self.evidence)

    def __str__(self) -> str:
        return f"{self.hash[:7]} {self.subject}{' (inferred)' * (self.evidence != 'commit')}"


def evidence_json(evidence: Evidence) -> Json:
    return {"link": "certain" if evidence == "commit" else "inferred", "evidence": evidence}


def makers(
    checkout: Checkout, made: Sequence[Made], commits: Sequence[Commit]
) -> dict[str, tuple[Made, Evidence]]:
    """By hash, the command that made each of these commits, or the one it was rewritten from."""
    found: dict[str, tuple[Made, Evidence]] = {
        c.hash: (m, "commit") for c in commits for m in made if m.hash and c.hash.startswith(m.hash)
    }
    # An amend that kept the patch leaves the commit with whoever first made it.
    commits = [c for c in commits if c.hash not in found or found[c.hash][0].only_amended(c.at)]
    made = (
        [m for m in made if all(m is not taken for taken, _ in found.values())] if commits else []
    )
    existing = history.named(checkout, [m.hash for m in made if m.hash])
    suspects: list[tuple[Made, Commit | None, Commit]] = []
    for m in made:
        old = next((c for c in existing if m.hash and c.hash.startswith(m.hash)), None)
        suspects += ((m, old, new) for new in commits if _may_be(m, old, new))
    wanted = {c.hash for _, old, new in suspects for c in (old, new) if c}
    whole = {c.hash: c for c in history.named(checkout, sorted(wanted), whole=True)}
    for m, old, new in suspects:
        evidence = _judge(m, old and whole.get(old.hash), whole.get(new.hash, new))
        is_settled = new.hash in found and found[new.hash][1] == "commit"
        if is_settled and m.only_amended(new.at):
            continue
        if evidence == "commit" or (evidence and new.hash not in found):
            found[new.hash] = m, evidence
    return found


def _may_be(made: Made, old: Commit | None, new: Commit) -> bool:
    """Rewriting keeps the author's time or the subject. A squash merge may add to the latter."""
    is_named_alike = bool(made.subject) and new.subject.startswith(made.subject)
    return made.was_running(new.at) or bool(old and (old.at == new.at or is_named_alike))


def _judge(made: Made, old: Commit | None, new: Commit) -> Evidence | None:
    if old and new.patches and old.change() == new.change():
        return "commit"
    if not (made.was_running(new.at) or (old and old.at == new.at)):
        return None
    if not old and made.size == new.size():  # the original is collected, or in another clone
        return "commit"
    is_named = made.subject == new.subject if made.hash else new.subject in made.call.text
    return "command" if is_named else None


def landings(edits: Sequence[Edit], path: str, commits: Sequence[Commit]) -> Iterator[Commit]:
    """The commits, oldest first, that took these edits in. An edit lands only once."""
    for commit in commits:
        earlier = [edit for edit in edits if edit.call.at < commit.committed_at + 1000]
        if earlier and path in commit.patches and any(own(earlier, commit.patches[path])):
            edits = edits[len(earlier) :]
            yield commit


def own(edits: Sequence[Edit], patch: Patch) -> list[bool]:
    """For each line that tells something about a patch, whether one of the edits accounts for it."""
    removed = _telling(patch.lines("-"))
    if added := _telling(patch.lines("+")):
        altered = {line for edit in edits for line in edit.alter(removed)}
        return [line in altered or any(edit.adds(line) for edit in edits) for line in added]
    return [
        any(edit.removes(line) or (edit.is_whole and not edit.adds(line)) for edit in edits)
        for line in removed
    ]


def _telling(lines: list[str]) -> list[str]:
    short = [line for line in map(squeezed, lines[:_LINES_COMPARED]) if line]
    return [line for line in short if len(line) >= TELLING] or short


def edits_by_file(done: Work) -> dict[str, list[Edit]]:
    files = sorted(done.files)[:MOST_FILES]
    return {path: [edit for edit in done.edits if edit.concerns({path})] for path in files}


def of_session(store: Store, checkout: Checkout | None, session: Session) -> list[Link]:
    """The commits that a session made, under their present hashes, then those that it led to."""
    done = session_changes.of(store, *session_changes.family(store, session))
    links = {m.hash: Link(m.hash, m.subject, "commit") for m in done.made if m.hash}
    edited = edits_by_file(done)
    if not (checkout and (done.made or edited)):
        return list(links.values())
    recent = ["--branches", "HEAD", "--reverse", history.since(session.started_at - times.DAY)]
    commands = [history.log(*recent), history.log(*recent, patches_of=edited)]
    every, touching = map(history.commits, git.run(checkout, commands, _SHOW_SECONDS))
    made_by = makers(checkout, done.made, every)
    redact = redaction.for_display(store, config.load())
    for commit in every:
        if commit.hash in made_by:
            made, evidence = made_by[commit.hash]
            links[made.hash or commit.hash] = Link(commit.hash, redact(commit.subject), evidence)
    for path, edits in edited.items():
        landed = (c for c in landings(edits, path, touching) if c.hash not in made_by)
        links |= {c.hash: Link(c.hash, redact(c.subject), "text") for c in landed}
    return list({link.hash[:7]: link for link in links.values()}.values())
