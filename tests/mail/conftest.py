import pytest

from tests.mail.live import Live


@pytest.fixture
def shop(machine):
    return machine.repository()


@pytest.fixture
def live(machine, shop):
    """Starts a session, with a daemon unless its `env` says otherwise."""
    started = []

    def start(agent="claude", *arguments, cwd=shop, env=None):
        if "RECALLETTA_NO_DAEMON" not in (env or {}) and not machine.daemons():
            machine.run("daemon", "start")
        started.append(session := Live(machine, cwd, agent, *arguments, env=env))
        session.greeting = session.fire("start", source="startup")
        return session

    yield start
    for session in started:
        if session.process.returncode is None:
            session.kill()
