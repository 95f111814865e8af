"""An assistant's calls to one container of a running service."""

import json
import time


class Assistant:
    def __init__(self, account, container="home"):
        self.account, self.http, self.container = account, account.http, container

    def post(self, content=None, **fields):
        body = {"container": self.container, "content": content} | fields
        return self.http.post("/v1/memories", json={k: v for k, v in body.items() if v is not None})

    def save(self, content=None, **fields):
        """Returns the document's id once it has been read."""
        return self.settled(self.post(content, **fields).raise_for_status().json()["id"])

    def settled(self, id):
        deadline = time.monotonic() + 60
        while (status := self.document(id)["status"]) == "queued" and time.monotonic() < deadline:
            time.sleep(0.05)
        assert status == "done"
        return id

    def document(self, id):
        return self.http.get(f"/v1/documents/{id}").raise_for_status().json()["document"]

    def profile(self, **query):
        asked = {"container": self.container} | query
        return self.http.get("/v1/profile", params=asked).raise_for_status().json()

    def hits(self, q, **fields):
        asked = {"container": self.container, "q": q} | fields
        return self.http.post("/v1/search", json=asked).raise_for_status().json()["results"]

    def found(self, q, **fields):
        return [hit["text"] for hit in self.hits(q, **fields)]

    def result(self, name, **arguments):
        params = {"name": name, "arguments": {"container": self.container} | arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        accept = {"Accept": "application/json, text/event-stream"}
        return (
            self.http.post("/mcp", json=message, headers=accept).raise_for_status().json()["result"]
        )

    def tool(self, name, **arguments):
        result = self.result(name, **arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def memories(self, **arguments):
        return self.tool("list_memories", **arguments)["memories"]

    def facts(self, **arguments):
        """Oldest first."""
        return [memory["fact"] for memory in reversed(self.memories(**arguments))]

    def delete(self, fact):
        [id] = [memory["id"] for memory in self.memories(history=True) if memory["fact"] == fact]
        self.http.delete(f"/v1/memories/{id}").raise_for_status()
