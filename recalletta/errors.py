"""The errors that users see."""


class RecallettaError(Exception):
    """An error for the user. The message says what failed and what became of the data.

    `fix` says what to do next.
    """

    exit_code = 1

    def __init__(self, message: str, *, fix: str | None = None) -> None:
        """Store the message, and `fix`, which tells the user what to do next."""
        super().__init__(message)
        self.fix = fix

    def explain(self) -> str:
        """Return the message, followed by a "Next:" line if there is a fix."""
        return f"{self}\nNext: {self.fix}" if self.fix else str(self)


class UsageError(RecallettaError):
    """The command line was wrong, and nothing was done."""

    exit_code = 2


class ReadOnlyData(RecallettaError):
    """Something had to be written, and this process may only read the data folder."""

    def __init__(self, folder: str) -> None:
        """Build the message that the data folder `folder` is read-only and nothing was changed."""
        super().__init__(
            f"{folder} is read-only here, as it is in an agent's sandbox. Commands that only read "
            "work, but this one has to write. Nothing was changed.",
            fix="run it outside the sandbox, or check that folder's permissions",
        )


class EditConflict(RecallettaError):
    """An edit was refused, because the data has changed since the writer read it."""


class ImportPaused(RecallettaError):
    """An import stopped because the user paused capture."""

    def __init__(self) -> None:
        """Set the fixed message, and the advice to unpause and import again."""
        super().__init__(
            "Capture was paused, so the import stopped. What it had read is kept.",
            fix="run `recalletta unpause`, then the import again",
        )


class UnknownFolderPrivacy(RecallettaError):
    """It is unknown at present whether a folder is excluded, local-only or isolated."""

    def __init__(self, folder: str, reason: str) -> None:
        """Build the message that the folder may be private, and keep `folder` and `reason`."""
        super().__init__(
            f"{folder} may be private: {reason}. Nothing from it is stored until that is mended.",
            fix="mend it, then run `recalletta import`",
        )
        self.folder = folder
        self.reason = reason
