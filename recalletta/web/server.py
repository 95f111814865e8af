"""The dashboard's socket and token, which last for one run."""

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
from recalletta.web.auth import HOST, Keys

_STOP_SECONDS = 3


class Dashboard:
    def __init__(self, port: int) -> None:
        self._socket = _listen(port)
        self.port: int = self._socket.getsockname()[1]
        self.keys = Keys()
        self.url = self._address(self.keys.token)
        self.file = Path(paths.in_data(f"ui-{self.port}.token"))
        self._server = uvicorn.Server(
            uvicorn.Config(
                app.build(self.keys, self.port),
                log_config=None,
                log_level="critical",  # its logs would quote requests
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=_STOP_SECONDS,
            )
        )

    def __enter__(self) -> "Dashboard":
        files.replace(self.file, self.keys.token.encode())
        return self

    def __exit__(self, *_: object) -> None:
        self.file.unlink(missing_ok=True)
        self._socket.close()

    def serve(self) -> None:
        """Until `stop`, Ctrl-C or SIGTERM."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again
        with suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def open_browser(self) -> None:
        """Other users can read a browser's command line, so it gets a ticket that works once."""
        has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        if has_screen or sys.platform != "linux":  # or a text browser would take the terminal
            address = self._address(self.keys.ticket())
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def _address(self, key: str) -> str:
        """A fragment is sent to no server, and is in no Referer."""
        return f"http://{HOST}:{self.port}/#token={key}"


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        problem = "is in use, perhaps by another `recalletta ui`" if is_taken else "cannot be used"
        raise RecallettaError(
            f"Port {port} {problem}.", fix="recalletta ui --port 0, which takes any free port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
