"""The dashboard's HTTP server, with a socket and a token that last for one run."""

import errno
import os
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn

from recalletta import files, paths
from recalletta.errors import RecallettaError
from recalletta.web import app
from recalletta.web.auth import HOST, AccessKeys

_STOP_SECONDS = 3


class Dashboard:
    """The dashboard's server. As a context manager, it keeps the token in a file for scripts."""

    def __init__(self, port: int) -> None:
        """Listen on a local port (0 for any free one), make a new token, and prepare the HTTP
        server.

        Nothing is served yet. Raise RecallettaError if the port cannot be used.
        """
        self._socket = _listen(port)
        self.port: int = self._socket.getsockname()[1]
        self.keys = AccessKeys()
        self.url = self._build_url(self.keys.token)
        self.file = Path(paths.prepare_data_path(f"ui-{self.port}.token"))
        self._server = uvicorn.Server(
            uvicorn.Config(
                app.create_app(self.keys, self.port),
                log_config=None,
                log_level="critical",  # uvicorn's logs would quote requests
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=_STOP_SECONDS,
            )
        )

    def __enter__(self) -> "Dashboard":
        """Write the token to a file in the data folder, for scripts, and return the dashboard."""
        files.write_atomically(self.file, self.keys.token.encode())
        return self

    def __exit__(self, *_: object) -> None:
        """Delete the token's file and close the socket."""
        self.file.unlink(missing_ok=True)
        self._socket.close()

    def serve(self) -> None:
        """Serve requests until `stop`, Ctrl-C or SIGTERM."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again
        with suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Ask the server to exit. This may be called from another thread."""
        self._server.should_exit = True

    def open_browser(self) -> None:
        """Open the dashboard in a browser, if there is a screen.

        Other users can read a browser's command line, so it gets a ticket that works once.
        """
        has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        if (
            has_screen or sys.platform != "linux"
        ):  # else a text browser would take over the terminal
            address = self._build_url(self.keys.issue_ticket())
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def _build_url(self, key: str) -> str:
        """Return the page's URL with a token or ticket in its fragment, which no request or Referer
        has.
        """
        return f"http://{HOST}:{self.port}/#token={key}"


def _listen(port: int) -> socket.socket:
    """Return a socket that listens on a local port. Raise if the port cannot be used."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        is_in_use = error.errno == errno.EADDRINUSE
        problem = "is in use, perhaps by another `recalletta ui`" if is_in_use else "cannot be used"
        raise RecallettaError(
            f"Port {port} {problem}.", fix="recalletta ui --port 0, which takes any free port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
