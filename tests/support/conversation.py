"""Sessions that are stored message by message, for tests of what reads them."""

from msgspec.structs import replace

from recalletta import config, times
from recalletta.model import Message, Session, new_id, stable_id
from recalletta.store import messages, projects, sessions


class Conversation:
    def __init__(self, store, folder, **facts):
        self.store, self.messages, self.began = store, [], times.now() - times.HOUR
        project = projects.register_folder(
            store, projects.inspect_folder(config.load(), str(folder))
        )
        own_id = new_id()
        self.id = stable_id("claude", own_id)
        self._new = Session(
            id=self.id,
            agent="claude",
            session_id=own_id,
            project=project.id,
            cwd=str(folder),
            **{"started_at": self.began, "updated_at": self.began} | facts,
        )

    @property
    def session(self):
        return sessions.get(self.store, self.id) or self._new

    def add(self, kind, text, **fields):
        """Store one more message, and return it."""
        place = len(self.messages) + 1
        message = Message(
            id=new_id(),
            session=self.id,
            type=kind,
            text=text,
            at=self._new.started_at + place * 1000,
            ordinal=place,
            revision=(2, 0, place),
            **fields,
        )
        self.messages.append(message)
        messages.save(self.store, self.session, [message], 1)
        return message

    def say(self, *pairs):
        for kind, text in pairs:
            self.add(kind, text)
        return self

    def call(self, command, **fields):
        return self.add("call", f"Bash {command}", tool="Bash", **fields)

    def answer(self, call, text, **fields):
        return self.add("output", text, tool=call.tool, call=call.id, **fields)

    def revise(self, *earlier, **fields):
        revised = [replace(message, revision=(2, 0, 10**6), **fields) for message in earlier]
        messages.save(self.store, self.session, revised, 1)
