"""What processes tell each other about mail with neither daemon nor store. Standard library only.

A *bell* is a named pipe on which a session's waiter sleeps. A *receipt* is an empty file that
says a lease has been handed over; whoever next reads the mail enters it in the store.
"""

import os

from recalletta import paths

RECEIPT_KEY = "recalletta/receipt"  # asks the relay for one, in the `_meta` of a tool's result


def folder(name: str) -> str:
    return os.path.join(paths.data_dir(), "mail", name)


def prepared(name: str) -> str:
    """`folder`, made if it is missing."""
    for path in (paths.in_data("mail"), folder(name)):
        os.makedirs(path, mode=0o700, exist_ok=True)
    return folder(name)


def bell(session: str) -> str:
    return os.path.join(folder("bells"), session)


def ring(session: str, *, dismiss: bool = False) -> None:
    """Have the session's waiter, if it has one, look for mail. A dismissed one ends instead."""
    if not hasattr(os, "mkfifo"):
        return
    try:
        descriptor = os.open(bell(session), os.O_RDWR | os.O_NONBLOCK)
        try:
            if dismiss:
                os.unlink(bell(session))
            os.write(descriptor, b".")
        finally:
            os.close(descriptor)
    except OSError:
        pass


def leave_receipt(token: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to load)
        os.close(os.open(os.path.join(prepared("receipts"), token), os.O_CREAT, 0o600))
    except OSError:
        pass  # the lease runs out, and the mail is repeated


def listed(name: str) -> list[str]:
    try:
        return os.listdir(folder(name))
    except OSError:
        return []
