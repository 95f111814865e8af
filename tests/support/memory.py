"""The store and ingest in the test's own process, for cases too many to start a command for."""

from recalletta import agents, config
from recalletta.capture import refresh_derived
from recalletta.capture.ingest import Ingest
from recalletta.search import engine
from recalletta.search.index import Index
from recalletta.store import messages, sessions
from recalletta.store.database import Store


class Memory:
    def __init__(self):
        self.store, self.index = Store(), Index()

    def read(self, agent, path):
        return Ingest(self.store, importing=True).read(agents.get_agent(agent), str(path))

    def take(self, transcript):
        """Ingest a transcript, and return the texts now stored for its session."""
        self.read(transcript.agent, transcript.path)
        return self.texts(transcript.id)

    def session(self, own_id):
        return next(iter(sessions.select(self.store, "session_id = ?", own_id)), None)

    def messages(self, own_id):
        session = self.session(own_id)
        return list(messages.iter_in_order(self.store, session.id)) if session else []

    def texts(self, own_id):
        return [message.text for message in self.messages(own_id)]

    def hits(self, query, limit=10, **scope):
        assert refresh_derived.refresh(self.store, config.load(), self.index, wait=30)
        return engine.search(self.store, self.index, query, sessions.Scope(**scope), limit)

    def found(self, query, limit=10, **scope):
        return [hit.session.session_id for hit in self.hits(query, limit, **scope)]
