"""A test that takes a service, or `database_url`, runs once on each engine.

To keep it to one, mark it with `on_sqlite` or `on_postgres` from account.py.
"""

import uuid
from contextlib import ExitStack, closing

import pytest

from recalletta_service.storage import open_database
from tests.service.account import Account, project
from tests.service.follower import OTHER_REMOTE, REMOTE, Follower, share
from tests.service.in_process import ThreadedService
from tests.support.postgres import PROGRAMS, Postgres
from tests.support.service import Service


@pytest.fixture(scope="session")
def _shared():
    """Servers by name, each started by the first test to need it, and so in a scratch HOME."""
    servers = {}

    def server(name, make):
        if name not in servers:
            servers[name] = running.enter_context(make())
        return servers[name]

    with ExitStack() as running:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def postgres(home, _shared):
    if not PROGRAMS:
        pytest.skip("PostgreSQL is not installed, or only where root alone can run it")
    return _shared("cluster", Postgres)


@pytest.fixture
def new_database(home, request, tmp_path_factory):
    """Makes an empty database on an engine, and gives its path or URL."""

    def make(engine):
        if engine == "sqlite":
            return tmp_path_factory.mktemp("database") / "service.db"
        return request.getfixturevalue("postgres").create_database()

    return make


@pytest.fixture
def database_url(engine, new_database):
    return str(new_database(engine))


@pytest.fixture
def service(engine, new_database, _shared, tmp_path_factory):
    """One process for all tests, each with users of its own."""

    def make():
        return Service(tmp_path_factory.mktemp("service"), database=new_database(engine))

    service = _shared(engine, make).start()
    if engine == "postgres":  # connecting for each new user would take longer than most tests
        service.pool = _shared("pool", lambda: closing(open_database(service.database)))
    return service


@pytest.fixture
def own_service(engine, new_database, tmp_path):
    """For a test that kills or damages it."""
    with Service(tmp_path / "service", database=new_database(engine)) as service:
        yield service


@pytest.fixture
def threaded_service(engine, new_database, tmp_path):
    """For a test that needs a database of its own, but not a process."""
    with ThreadedService(tmp_path / "service", database=new_database(engine)) as service:
        yield service


@pytest.fixture
def alice(service):
    return Account(service, f"alice-{uuid.uuid4().hex}")


@pytest.fixture
def bob(service):
    return Account(service, f"bob-{uuid.uuid4().hex}")


@pytest.fixture
def reader(alice, bob):
    """Bob's feed, once Alice has shared the project `shop` with him, and not `diary`."""
    alice.send(project(aliases=[REMOTE]), project("diary", aliases=[OTHER_REMOTE]))
    share(alice, bob)
    return Follower(bob)
