"""A faulty network before the real service."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

        def forward():
            url = self.server.service.url + self.path
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
            response = self.server.client.request(self.command, url, content=body, headers=headers)
            return response.status_code, response.content, {}

        self.server.routes.append(self.path)
        fault = self.server.fault if self.server.route in (None, self.path) else no_fault
        with suppress(httpx.HTTPError, OSError):  # either side may have been killed
            if answer := fault(body, forward):
                status, content, headers = answer
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def no_fault(body, forward):
    return forward()


@contextmanager
def before(service):
    """Its `fault(body, forward)` answers in the service's place: on `route`, or on all."""
    client = httpx.Client(timeout=60, trust_env=False, verify=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy, client:
        proxy.service, proxy.client, proxy.routes = service, client, []
        proxy.fault, proxy.route, proxy.block_on_close = no_fault, None, False
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        proxy.shutdown()
