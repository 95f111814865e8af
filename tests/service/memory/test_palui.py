"""The calls that Palui makes, in its order and with its formats."""

import json

import anyio
import httpx2
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

CHAT = """\
Owner: Hi! I keep bees on the roof. What should I feed them in March?
Palui: Sugar syrup works well.
I would start with a thin one.
Owner: Thanks. I'm planning to buy a second hive next week.
Sam (in Family): I live in Leeds."""
DOCKER = {"Host": "host.docker.internal:4800"}


async def call_tools(account):
    headers = {"Authorization": f"Bearer {account.key}"} | DOCKER
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        streamable_http_client(f"{account.service.url}/mcp", http_client=http) as streams,
        ClientSession(*streams) as session,
    ):
        await session.initialize()
        answers = {"tools": (await session.list_tools()).tools}
        for name, arguments in {
            "add_memory": {"content": "Allergic to peanuts", "source_id": "note-1", "wait": True},
            "search_memories": {"query": "bees", "limit": 5},
            "ask_memory": {"question": "What am I allergic to?"},
            "get_profile": {"query": "hive"},
            "list_memories": {},
        }.items():
            result = await session.call_tool(name, arguments | {"container": "home"})
            [block] = result.content
            assert not result.is_error, block.text
            answers[name] = json.loads(block.text)
        return answers


def test_palui_connects_saves_recalls_and_forgets(alice, palui):
    http = alice.http
    http.headers.update(DOCKER)
    assert http.get("/health", headers={"Authorization": ""}).json()["ok"] is True
    assert http.get("/v1/containers").json() == {
        "containers": [
            {"container": "default", "memories": 0, "documents": 0, "lastActivity": None}
        ]
    }
    assert palui.profile(q="what do I do for fun") == {
        "container": "home",
        "static": "",
        "dynamic": "",
        "updatedAt": None,
        "staticMemories": [],
        "dynamicMemories": [],
        "searchResults": [],
    }

    first, again = (palui.post(CHAT, title="Palui chat", source_id="s7:1-9") for _ in range(2))
    document = first.json()["id"]
    saved = {"id": document, "container": "home", "sourceId": "s7:1-9"}
    assert document.startswith("doc_")
    assert (first.status_code, again.status_code) == (202, 200)
    assert first.json() == saved | {"status": "queued", "duplicate": False}
    assert again.json() == saved | {"status": "done", "duplicate": True}

    profile = palui.profile(q="how are the bees doing today")
    [bees], [hive] = profile["staticMemories"], profile["dynamicMemories"]
    assert bees == {"id": bees["id"], "fact": "I keep bees on the roof.", "kind": "static"}
    assert (profile["static"], profile["dynamic"]) == (bees["fact"], hive["fact"])
    assert hive["fact"] == "I'm planning to buy a second hive next week."
    assert [(hit["type"], hit["id"]) for hit in profile["searchResults"]] == [
        ("memory", bees["id"])
    ]
    home, default = http.get("/v1/containers").json()["containers"]
    assert (home["memories"], home["documents"], default["container"]) == (2, 1, "default")
    assert home["lastActivity"] == profile["updatedAt"] > 10**12

    answers = anyio.run(call_tools, alice)
    assert [tool.name for tool in answers["tools"]] == list(answers)[1:]
    assert all("container" in tool.input_schema["properties"] for tool in answers["tools"])
    added = answers["add_memory"]
    assert (added["status"], added["sourceId"], added["duplicate"]) == ("done", "note-1", False)
    assert added["note"]
    [hit] = answers["search_memories"]
    assert hit.pop("score") > 0
    assert hit == {"type": "memory", "id": bees["id"], "text": bees["fact"], "kind": "static"}
    listed = answers["list_memories"]
    peanuts = listed["memories"][0]
    assert (listed["nextCursor"], listed["containers"]) == (None, ["home", "default"])
    assert (peanuts["current"], peanuts["createdAt"][10], len(listed["memories"])) == (True, "T", 3)
    assert answers["ask_memory"] == {
        "answer": "Allergic to peanuts [1]",
        "covered": True,
        "citations": [{"ref": 1, "type": "memory", "id": peanuts["id"], "text": peanuts["fact"]}],
        "model": None,
    }
    profile = answers["get_profile"]
    assert profile["staticFacts"] == [peanuts["fact"], bees["fact"]]
    assert profile["dynamicFacts"] == profile["searchResults"] == [hive["fact"]]

    memory = f"/v1/memories/{bees['id']}"
    assert http.get(memory).json()["memory"]["container"] == "home"
    assert http.delete(memory).json()["memory"]["fact"] == bees["fact"]
    assert palui.document(document)["container"] == "home"
    assert palui.document(document)["title"] == "Palui chat"
    assert palui.found("bees") == []
    assert http.delete(f"/v1/documents/{document}").json() == {"deleted": True}
    for path in (memory, f"/v1/documents/{document}"):
        for response in (http.get(path), http.delete(path)):
            assert (response.status_code, response.json()["error"]["type"]) == (404, "not_found")
    assert palui.facts() == [hive["fact"], peanuts["fact"]]
