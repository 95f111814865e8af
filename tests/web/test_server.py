"""Who may use the dashboard, and the command that serves it."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest

from recalletta import config
from recalletta.store import rules
from recalletta.web import api, app
from recalletta.web.jobs import DispatchJob
from tests.agents.real import wheel
from tests.support.machine import BIN, eventually
from tests.support.maintenance import Shop
from tests.support.providers import Provider
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

POSTS = ["/dispatch/wake", "/api/enter", *(f"/api/{name}" for name in api.HANDLERS)]


def test_no_route_answers_without_the_token_or_to_another_site(http, dashboard):
    token, port = dashboard.keys.token, dashboard.port
    refused = [
        (401, {"Authorization": ""}),
        (401, {"Authorization": f"Bearer {token[:-1]}"}),
        (401, {"Authorization": "Bearer é".encode()}),
        (401, {"Authorization": "", "Cookie": f"token={token}"}),
        (403, {"Host": f"rebound.example:{port}"}),
        (403, {"Host": f"127.0.0.1:{port + 1}"}),
        (403, {"Origin": "null"}),
        (403, {"Origin": f"http://127.0.0.1:{port + 1}"}),
    ]
    for path in POSTS:
        for status, headers in refused:
            answer = http.post(path, json={}, headers=headers, params={"token": token})
            assert (answer.status_code, set(answer.json())) == (status, {"error", "fix"}), path
        assert http.get(path).status_code == 405
    assert http.get("/", headers={"Host": "rebound.example"}).status_code == 403
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert http.post("/api/basics", headers=own).status_code == 200


def test_the_page_holds_no_token_and_may_load_only_itself(http, dashboard):
    answer = http.get("/")
    assert dashboard.keys.token not in answer.text
    for response in (answer, http.post("/api/enter"), http.get("/%2e%2e/app.py")):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert response.headers["referrer-policy"] == "no-referrer"
        assert "set-cookie" not in response.headers
    assert response.status_code == 404


def test_a_ticket_opens_the_page_once_and_nothing_else(http, dashboard):
    ticket = {"Authorization": f"Bearer {dashboard.keys.issue_ticket()}"}
    assert http.post("/api/basics", headers=ticket).status_code == 401
    assert http.post("/api/enter", headers=ticket).json() == {"token": dashboard.keys.token}
    assert http.post("/api/enter", headers=ticket).status_code == 401


def test_a_bad_request_gets_a_reason_and_no_server_error(http):
    odd = "\0%' OR 1 --\u202e"
    names = "session message entry rule project agent folder query text when before seen path"
    bodies = [b"{", b"\xff", b"[]", b'{"text": "\\ud800"}', b'{"x":' + b"[" * 50_000, b"{}"]
    every = dict.fromkeys(names.split(), odd) | {"days": 10**30, "key": 10**30, "page": -1}
    bodies += [json.dumps(request).encode() for request in (every, {"query": odd, "text": odd})]
    for name in set(api.HANDLERS) - {"setup/install"}:
        for body in bodies:
            answer = http.post(f"/api/{name}", content=body)
            assert answer.status_code in (200, 400), (name, body[:80], answer.text)
    assert http.post("/api/kb/save", content=b" " * (app.MAX_REQUEST_BYTES + 1)).status_code == 413


def test_broken_settings_are_explained_on_the_page(ask, machine):
    (machine.data / "config.toml").write_text("[broken")
    assert "config.toml" in ask("health")["warnings"][0]["problem"]
    assert "config.toml" in ask("search", 400, query="cart")["fix"]


def start(machine, *flags, env=None, **streams):
    command, environment = [BIN / "recalletta", "ui", *flags], machine.environment(env)
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, **streams)


@pytest.fixture
def opened(home):
    """A browser that only writes down its address, and the file that it writes."""
    program = home / "browser"
    program.write_text(
        f'#!/bin/sh\nprintf %s "$1" > {home}/draft && mv {home}/draft {home}/opened\n'
    )
    program.chmod(0o755)
    return {"BROWSER": str(program), "RECALLETTA_PORT": "0"}, home / "opened"


def test_a_script_finds_the_token_and_wakes_the_dispatcher(machine, memory, opened):
    memory.take(Claude(machine.home, machine.repository()).turn("From now on, always use pnpm."))
    with start(machine, "--json", env=opened[0]) as ui:
        try:
            shown = json.loads("".join(iter(ui.stdout.readline, "}\n")) + "}")
            token = (file := Path(shown["token_file"])).read_text()
            assert shown["url"] == f"http://127.0.0.1:{shown['port']}/#token={token}"
            assert file.stat().st_mode & 0o077 == 0
            listening = [c.laddr for c in psutil.Process(ui.pid).net_connections()]
            assert listening == [("127.0.0.1", shown["port"])]
            assert not rules.select(memory.store)
            address = f"http://127.0.0.1:{shown['port']}/dispatch/wake"
            answer = httpx.post(address, headers={"Authorization": f"Bearer {token}"}, timeout=60)
            assert (answer.status_code, answer.json()) == (202, {"woken": True})
            assert "pnpm" in eventually(lambda: rules.select(memory.store))[0].text
        finally:
            ui.terminate()
        noted = ui.communicate()[1]
    assert ui.returncode == 0 and "Traceback" not in noted and token not in noted
    assert machine.traces(token.lower()) == [] and not opened[1].exists()


def test_a_wake_sends_to_a_provider_only_while_the_dispatcher_is_on(machine, memory):
    shop, job = Shop(machine, memory), DispatchJob()
    with Provider("openai") as provider:
        shop.use(provider)
        shop.say()
        config.save("dispatcher.enabled", False)
        assert job.request_run(wait=60) and provider.requests == []
        config.save("dispatcher.enabled", True)
        assert job.request_run(wait=60) and len(provider.requests) == 1


def test_at_a_terminal_it_opens_a_browser_without_showing_it_the_token(machine, opened):
    ours, theirs = pty.openpty()
    with start(machine, env=opened[0], stdin=theirs, stderr=theirs) as ui:
        try:
            origin, token = ui.stdout.readline().strip().split("#token=")
            eventually(opened[1].exists)
            ticket = opened[1].read_text().removeprefix(f"{origin}#token=")
            assert ticket != token
            headers = {"Authorization": f"Bearer {ticket}"}
            entered = httpx.post(f"{origin}api/enter", headers=headers, timeout=60)
            assert entered.json() == {"token": token}
        finally:
            ui.send_signal(signal.SIGINT)
    os.close(ours), os.close(theirs)
    assert ui.returncode == 0


def test_a_port_that_is_taken_is_named(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = machine.run("ui", code=1, env={"RECALLETTA_PORT": port})
    assert f"Port {port} is in use" in done.stderr and "--port 0" in done.stderr


def test_the_wheel_has_the_whole_page_which_names_no_other_host(tmp_path_factory, request):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "wheel"
    wheel.installed(folder)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        for file in (path for path in app.STATIC.rglob("*") if path.is_file()):
            text = built.read(f"recalletta/web/static/{file.relative_to(app.STATIC)}").decode()
            assert set(re.findall(r"https?://[\w.]+", text)) <= {"http://www.w3.org"}
            assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|DOMParser|eval\(", text)
