import httpx
import pytest

from tests.web.browser import served


@pytest.fixture
def dashboard(memory, machine):
    with served() as dashboard:
        yield dashboard


@pytest.fixture
def http(dashboard):
    """A client with the token."""
    headers = {"Authorization": f"Bearer {dashboard.keys.token}"}
    address = f"http://127.0.0.1:{dashboard.port}"
    with httpx.Client(base_url=address, headers=headers, timeout=60, verify=False) as client:
        yield client


@pytest.fixture
def ask(http):
    def ask(name, status=200, **request):
        answer = http.post(f"/api/{name}", json=request)
        assert answer.status_code == status, answer.text
        return answer.json()

    return ask


@pytest.fixture
def repo(machine):
    return machine.repository()
