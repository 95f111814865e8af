"""One memory on two machines, each with a HOME, a clone and a daemon of its own."""

import json

from tests.agents.real.conftest import CLIS
from tests.agents.real.runs import PATIENCE
from tests.agents.real.sandbox import Sandbox
from tests.service.account import places_holding
from tests.support.machine import eventually

NEWS = "The orders API changed, so rebase."


def test_a_turn_a_message_and_a_deletion_cross_between_machines(sandbox, tmux, tmp_path):
    a = sandbox
    (tmp_path / "b").mkdir()
    with a.service as service, Sandbox(tmp_path / "b/home", CLIS) as b:
        key = service.create_key("dev")
        for machine in (a, b):
            machine.run("login", service.url, "--key", key)
            machine.init("--trust")

        a.turn("codex", "The staging database is called quokka-blue", "Noted.")
        eventually(lambda: "Noted." in b.stored())
        (told,) = b.sessions()
        assert told["cwd"] == str(a.repo) != str(b.repo)
        assert {"text", "terms"} <= places_holding(service, "quokka")
        eventually(lambda: not b.json("status")["store"]["index_backlog"])

        claude = b.begin("claude", "Which staging database is it?", "That one.", tui=True)
        claude.wait_for("That one.")
        assert any("quokka-blue" in json.dumps(body) for body in claude.requests())

        eventually(lambda: "That one." in a.stored())
        (far,) = (shown for shown in a.json("sessions") if shown["elsewhere"])
        a.run("send", far["id"], NEWS)
        eventually(lambda: any(NEWS in json.dumps(body) for body in claude.requests()), PATIENCE)
        assert json.dumps(claude.requests()[-1]).count(NEWS) == 1
        eventually(lambda: [m["state"] for m in a.json("inbox")] == ["delivered"])

        b.run("forget", told["id"], "--yes")
        eventually(lambda: not (a.traces("quokka") or b.traces("quokka")))
        eventually(lambda: not places_holding(service, "quokka"))
        assert service.client(key).get(f"/v1/sessions/{told['id']}").status_code == 404
        assert [shown["agent"] for shown in a.sessions()] == ["claude"]
