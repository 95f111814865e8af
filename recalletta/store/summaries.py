"""What a model has written about a session."""

from recalletta.store.database import Store


def of(store: Store, session: str) -> str | None:
    query = "SELECT text FROM summaries WHERE session = ? ORDER BY pk DESC"
    return next(iter(store.column(query, session)), None)


def add(store: Store, session: str, change: str, text: str) -> None:
    store.run("INSERT INTO summaries VALUES (NULL, ?, ?, ?)", session, change, text)
