"""One transcript that two machines read, as when a home folder is synced by other means."""

import json

import pytest
from msgspec.structs import replace

from recalletta import agents, config
from recalletta.capture.ingest import Ingest
from recalletta.model import stable_id
from recalletta.store import messages, projects
from recalletta.store.privacy.policy import Policy
from recalletta.store.privacy.upload_filter import UploadFilter, Verdict
from tests.support.transcripts import Claude, Codex


def read(replica, transcript):
    with replica:
        ingest = Ingest(replica.store, importing=True)
        ingest.read(agents.get_agent(transcript.agent), str(transcript.path))


@pytest.fixture
def transcript(home):
    (home / "notes").mkdir()
    return Claude(home, home / "notes").turn("First", "One")


@pytest.mark.parametrize("syncs_between", [True, False])
def test_a_session_captured_on_both_stays_one(fleet, ann, ben, transcript, syncs_between):
    read(ann, transcript)
    if syncs_between:
        fleet.sync()
    read(ben, transcript.turn("Second", "Two"))
    (session,) = fleet.agreed()["sessions"]
    assert ann.texts(session.id) == ["First", "One", "Second", "Two"]
    assert session.updated_at == messages.last_of_type(ann.store, session.id, "reply").at
    read(ann, transcript)
    assert ann.queued() == []


def test_a_pulled_session_that_goes_on_in_a_local_only_folder_stays_here(
    fleet, ann, ben, transcript
):
    read(ann, transcript)
    fleet.sync()
    here = projects.register_folder(
        ben.store, projects.inspect_folder(config.load(), transcript.cwd)
    )
    projects.save(ben.store, replace(here, local_only=True))
    read(ben, transcript.turn("The walrus"))
    fleet.sync()
    assert "walrus" not in json.dumps(fleet.hub.uploads)


def test_a_first_prompt_that_comes_last_is_still_the_first(fleet, ann, ben):
    session = ann.say("one", "Later", at=2000)
    fleet.sync()
    ann.say("one", "Earlier", at=1000)
    fleet.sync()
    assert messages.first_request(ben.store, session).text == "Earlier"
    assert messages.last_of_type(ben.store, session, "prompt").text == "Later"


@pytest.mark.parametrize("writer", [Claude, Codex])
def test_an_exclusion_covers_a_pulled_session_once_it_was_read_here_too(
    fleet, ann, ben, home, writer
):
    transcript = writer(home, home / "notes").turn("First", "One")
    read(ann, transcript)
    fleet.sync()
    session = stable_id(transcript.agent, transcript.id)
    uploads = UploadFilter(ben.store, Policy(exclude=(transcript.cwd,)))
    assert uploads.check_session(session) == Verdict.ALLOWED
    read(ben, transcript)
    assert uploads.check_session(session) == Verdict.BLOCKED
