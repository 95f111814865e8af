"""Runs schemathesis against a service that has data, and a request that works for each route."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import msgspec

from recalletta.redact import make_scrub
from tests.service import follower as f
from tests.service.account import Account, message, project, session, subagent

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
ACCEPT = "application/json, text/event-stream"


def seeded(service):
    """A user who has some of everything, and requests: each with a `route`, `id` and `given`."""
    user, mate = (Account(service, f"fuzz-{uuid.uuid4().hex}") for _ in range(2))
    user.http.headers.update({"Accept": ACCEPT, "Content-Type": "application/json"})
    call = {"type": "call", "tool": "Edit", "files": ["hive.py"]}
    changes = [
        project(aliases=["remote:example.org/bees/shop"]),
        session(title="Bees", branch="main", tags=["bees"], started_at=1, revision=1),
        subagent("helper", "one"),
        message("feed the bees", **call),
        f.rule(evidence=[f.quote("use tabs")], revision=1),
        f.entry(),
        f.version("Bees live in hives."),
        f.pin("setup"),
        f.mail("The bees are fed."),
        f.forget("gone"),
        f.erase("erased"),
        make_scrub("a passphrase"),
        {"kind": "future", "id": "x", "text": "bees", "number": 1},
    ]
    user.send(*changes, session("kept"), message("count the bees", "kept", **call))
    mate.send(project("hive"), session("theirs", project=project("hive").id))
    f.share(mate, user, project=project("hive").id)
    f.share(user, mate)
    [left] = user.http.get("/v1/shares").json()["received"]
    page = user.http.post("/v1/feed", json={}).json()
    home = {"container": "home"}

    def saved(text):
        answer = user.http.post("/v1/memories", json=home | {"content": text})
        return answer.raise_for_status().json()["id"]

    documents = [saved("I keep bees."), saved("My sister lives in Oslo.")]
    memories = [m["id"] for m in user.http.get("/v1/profile", params=home).json()["staticMemories"]]
    note = {"content": "I like honey.", "title": "Honey", "document_date": "2026-03-01"}
    filters = {"project": "shop", "agent": "codex", "limit": 5}
    tools = {
        "add_memory": note | {"source_id": "tool"},
        "search_memories": {"query": "bees", "limit": 5, "include_chunks": True},
        "ask_memory": {"question": "Who keeps bees?"},
        "get_profile": {"query": "bees"},
        "list_memories": {"cursor": "9", "limit": 5},
    }
    requests = [
        *((route, None, None) for route in ("GET /health", "GET /v1/whoami", "GET /v1/shares")),
        *((route, None, None) for route in ("GET /v1/containers", "GET /v1/links")),
        ("POST /v1/changes", None, {"changes": [], "origin": "here", "mark": "lost"}),
        ("POST /v1/feed", None, {"cursor": page["cursor"], "origin": "x", "mark": "y", "wait": 0}),
        ("POST /v1/shares", None, {"project": f.SHOP, "user": mate.name, "scope": "sessions"}),
        ("GET /v1/sessions", None, filters),
        ("GET /v1/sessions/{id}", "kept", {"offset": 0, "limit": 5}),
        ("POST /v1/sessions/search", None, filters | {"query": "bees", "since": 0, "until": 9999}),
        ("POST /v1/links", None, home | {"project": f.SHOP}),
        ("GET /v1/projects/{id}", f.SHOP, None),
        ("GET /v1/profile", None, home | {"q": "bees"}),
        ("POST /v1/search", None, home | {"q": "bees", "limit": 5}),
        ("POST /v1/memories", None, home | note),
        ("POST /v1/memories", None, home | {"content": "I row.", "source_id": "s1"}),
        ("POST /v1/memories", None, {"messages": [{"role": "user", "content": "I sing."}]}),
        ("GET /v1/memories/{id}", memories[0], None),
        ("GET /v1/documents/{id}", documents[0], None),
        *(("POST /mcp", None, _tool_call(name, home | given)) for name, given in tools.items()),
        ("POST /mcp", None, {"jsonrpc": "2.0", "method": "notifications/initialized"}),
        *(("POST /v1/changes", None, {"changes": [c]}) for c in msgspec.to_builtins(changes)),
        ("POST /v1/shares/{id}/accept", left["id"], None),
        ("POST /v1/refusals", None, {"owner": mate.name, "refused": True}),
        ("DELETE /v1/shares/{id}", left["id"], None),
        ("DELETE /v1/memories/{id}", memories[1], None),
        ("DELETE /v1/documents/{id}", documents[1], None),
    ]
    named = [dict(zip(("route", "id", "given"), request, strict=True)) for request in requests]
    return user, json.loads(json.dumps(named))


def _tool_call(name, arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def fuzz(service, folder, *options):
    """The finished process, and the routes that answered with success at least once."""
    user, requests = seeded(service)
    (folder / "requests.json").write_text(json.dumps(requests))
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
            *(f"--header=Authorization: Bearer {user.key}", f"--header=Accept: {ACCEPT}"),
            *(f"--checks={CHECKS}", "--max-redirects=0", "--request-timeout=60", "--no-shrink"),
            *("--generation-database=none", "--suppress-health-check=all", *options),
        ],
        cwd=folder,
        env={
            "HOME": str(folder),
            "PATH": os.defpath,
            "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzer_hooks.py")),
        },
        capture_output=True,
        text=True,
    )
    return done, set((folder / "succeeded.txt").read_text().splitlines())
