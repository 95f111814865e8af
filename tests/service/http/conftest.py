"""Services that the HTTP tests share."""

from contextlib import ExitStack, closing

import pytest

from recalletta_service.http import (
    app,
)
from recalletta_service.storage import open_database
from tests.service.account import METRICS_TOKEN
from tests.service.http.raw_client import Served
from tests.support.service import Service


@pytest.fixture
def strict(home, tmp_path, monkeypatch):
    monkeypatch.setenv("RECALLETTA_SERVICE_REQUESTS_PER_MINUTE", "5")
    monkeypatch.setenv("RECALLETTA_SERVICE_MIB_PER_MINUTE", "1")
    monkeypatch.setenv("RECALLETTA_SERVICE_METRICS_TOKEN", METRICS_TOKEN)
    with Service(tmp_path / "service") as service:
        yield service


@pytest.fixture
def served(home, tmp_path, monkeypatch):
    with closing(open_database(str(tmp_path / "db"))) as database, ExitStack() as cleanup:
        served = Served(database, cleanup)
        monkeypatch.setattr(app, "OPERATIONS", [*app.OPERATIONS, *served.operations])
        served.start()
        yield served
        served.release.set()
