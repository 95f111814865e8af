"""An agent's end of the relay, a line at a time, for what the official client would never do."""

import json
import subprocess

import psutil

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
ALONE = {"RECALLETTA_NO_DAEMON": "1"}


class Agent:
    def __init__(self, machine, *arguments, cwd=None, env=None):
        self.relay = subprocess.Popen(
            [*machine.command("recalletta-mcp"), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd or machine.home,
            env=machine.environment(env),
        )
        self._asked = 0

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """The relay leaves when its input ends, having said nothing that was not asked for."""
        if failure:
            self.relay.kill()
        rest, _ = self.relay.communicate()
        assert failure or (self.relay.returncode, rest) == (0, b"")

    def write(self, data):
        self.relay.stdin.write(data)
        self.relay.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    def read(self):
        return json.loads(self.relay.stdout.readline())

    def ask(self, method, **params):
        self._asked += 1
        self.send(id=self._asked, method=method, params=params)
        answer = self.read()
        assert answer["id"] == self._asked
        return answer

    def greet(self):
        assert self.ask("initialize", **HELLO)["result"]["serverInfo"]["name"] == "recalletta"
        self.send(method="notifications/initialized")
        return self

    def search(self, query, **meta):
        answer = self.ask("tools/call", name="search", arguments={"query": query}, _meta=meta)
        return answer["result"]["content"][0]["text"]

    def serves_itself(self):
        """Whether the relay has loaded the engine, which takes several times its own size."""
        return psutil.Process(self.relay.pid).memory_info().rss > 40 * 2**20
