"""What the tests of several parsers ask about a stored session."""

import uuid

from recalletta.model import sum_by_model


def list_of_type(memory, transcript, kind):
    return [m.text for m in memory.messages(transcript.id) if m.type == kind]


def list_undone(memory, transcript):
    return [m.text for m in memory.messages(transcript.id) if m.undone]


def assert_pieces_match_whole(memory, transcript, chance):
    """Read a transcript whole, and under another id in random pieces, and compare what is stored."""

    def describe(own_id):
        found = [(m.type, m.text, m.undone, m.exit_status) for m in memory.messages(own_id)]
        return found, sum_by_model(memory.session(own_id).usage)

    memory.take(transcript)
    other = str(uuid.uuid4())
    data = transcript.path.read_bytes().replace(transcript.id.encode(), other.encode())
    path, end = transcript.path.with_stem(other), 0
    while end < len(data):
        start, end = end, end + chance.randint(1, 600)
        with path.open("ab") as file:
            file.write(data[start:end])
        memory.read(transcript.agent, path)
    assert describe(other) == describe(transcript.id)
