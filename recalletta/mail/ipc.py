"""FIFOs and receipts, which signal about mail without a daemon or store. Standard library only.

A session's waiter sleeps on a FIFO. A receipt is an empty file which says that a lease's mail was
delivered; whoever next reads the mail applies it to the store.
"""

import os

from recalletta import paths

FIFOS_FOLDER = "bells"
RECEIPTS_FOLDER = "receipts"
RECEIPT_KEY = "recalletta/receipt"  # in a tool result's `_meta`: the relay leaves this receipt


def get_folder(name: str) -> str:
    """Return the path of a subfolder of the mail folder, which may not exist yet."""
    return os.path.join(paths.data_dir(), "mail", name)


def prepare_folder(name: str) -> str:
    """Return the path of a subfolder of the mail folder, and create it if needed."""
    for path in (paths.prepare_data_path("mail"), get_folder(name)):
        os.makedirs(path, mode=0o700, exist_ok=True)
    return get_folder(name)


def get_fifo_path(session: str) -> str:
    """Return the path of the FIFO on which a session's waiter sleeps."""
    return os.path.join(get_folder(FIFOS_FOLDER), session)


def notify_waiter(session: str, *, dismiss: bool = False) -> None:
    """Write to a session's FIFO, so that its waiter checks for mail. Errors are ignored.

    With `dismiss`, also delete the FIFO, which makes the waiter exit.
    """
    if not hasattr(os, "mkfifo"):
        return
    try:
        descriptor = os.open(get_fifo_path(session), os.O_RDWR | os.O_NONBLOCK)
        try:
            if dismiss:
                os.unlink(get_fifo_path(session))
            os.write(descriptor, b".")
        finally:
            os.close(descriptor)
    except OSError:
        pass


def write_receipt(token: str) -> None:
    """Create the file which says that the mail leased under this token was delivered; ignore
    errors.
    """
    try:  # noqa: SIM105 (contextlib is slow to load)
        os.close(os.open(os.path.join(prepare_folder(RECEIPTS_FOLDER), token), os.O_CREAT, 0o600))
    except OSError:
        pass  # the lease runs out, and the mail is repeated


def list_files(name: str) -> list[str]:
    """Return the file names in a subfolder of the mail folder, or [] if it cannot be read."""
    try:
        return os.listdir(get_folder(name))
    except OSError:
        return []
