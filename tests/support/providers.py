"""A local server that holds a client to the contract of OpenAI, Anthropic or Azure OpenAI."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("openai", "anthropic", "azure")
KEY = "dummy-key-0123456789"

_ROUTES = {
    "openai": "/v1/chat/completions",
    "anthropic": "/v1/messages",
    "azure": ("/openai/deployments/small/chat/completions?api-version=", "/openai/v1/chat/"),
}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


class Provider(ThreadingHTTPServer):
    """`script` holds a step for each request: an answer, or a function of the `Handler`."""

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.key = name, KEY
        self.endpoint = f"http://127.0.0.1:{self.server_port}{'/v1' * (name == 'openai')}"
        self.script, self.requests = deque(), []
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has timed out or been killed is gone by the time it is answered."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self.body)
        if not self.path.startswith(_ROUTES[self.server.name]):
            self.refuse(404)
        elif self._key() != self.server.key:
            self.refuse(401, f"Incorrect API key provided: {self._key()}")
        elif fault := self._fault():
            self.refuse(400, fault)
        elif callable(step := self.server.script.popleft()):
            step(self)
        else:
            self.answer(step)

    def _key(self):
        if self.server.name == "openai":
            scheme, _, key = self.headers.get("Authorization", "").partition(" ")
            return key if scheme == "Bearer" else None
        return self.headers["x-api-key" if self.server.name == "anthropic" else "api-key"]

    def _fault(self):
        body, name = self.body, self.server.name
        allowed, roles = {"model", "messages", "max_completion_tokens"}, {"system", "user"}
        if name == "anthropic":
            allowed, roles = {"model", "messages", "max_tokens", "system"}, {"user"}
            if not (self.headers["anthropic-version"] and body.get("max_tokens")):
                return "anthropic-version and max_tokens are required"
        elif "api-version=" in self.path and self.path.rpartition("=")[2] < "2024-09-01":
            allowed = {"model", "messages", "max_tokens"}
        if self.headers["Content-Type"] != "application/json" or not body["model"]:
            return "not JSON, or no model"
        if any(m["role"] not in roles or not m["content"] for m in body["messages"]):
            return "a message has a wrong role or no content"
        return next((f"Unrecognized request argument supplied: {k}" for k in {*body} - allowed), "")

    def answer(self, value, *, is_cut=False):
        text = value if isinstance(value, str) else json.dumps(value)
        if self.server.name == "anthropic":
            thought = {"type": "thinking", "thinking": "{Hm.", "signature": "x"}
            body = {
                "type": "message",
                "role": "assistant",
                "content": [thought, {"type": "text", "text": text}],
                "stop_reason": "max_tokens" if is_cut else "end_turn",
                "usage": {"input_tokens": 100, "output_tokens": 20},
            }
        else:
            message = {"role": "assistant", "content": text, "refusal": None}
            ending = "length" if is_cut else "stop"
            body = {
                "object": "chat.completion",
                "choices": [{"index": 0, "message": message, "finish_reason": ending}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
            }
        self.send(200, json.dumps(body))

    def refuse(self, status, message="No.", code=None, headers=None):
        kind = _ERROR_TYPES.get(status, "api_error")
        details = {"details": {"error_code": code}} if code else {}
        body = {
            "openai": {"error": {"message": message, "type": kind, "param": None, "code": code}},
            "anthropic": {"type": "error", "error": {"type": kind, "message": message} | details},
            "azure": {"error": {"code": code or str(status), "message": message}},
        }
        self.send(status, json.dumps(body[self.server.name]), headers)

    def hold(self, value):
        self.server.released.wait()
        self.answer(value)

    def send(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
