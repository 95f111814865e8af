"""The description is valid and true, and no request makes the service fail."""

import json
import random
import re
import string
from urllib.parse import quote, urlencode

import jsonschema_rs
import pytest
from schemathesis.specs.openapi.definitions import OPENAPI_31_VALIDATOR

from recalletta_service.http import openapi
from recalletta_service.http.app import OPERATIONS
from tests.service.account import on_postgres, on_sqlite
from tests.service.http.fuzzer import fuzz, seeded

pytestmark = pytest.mark.slow

DESCRIPTION = openapi.describe(OPERATIONS)
ROUTES = {
    f"{method.upper()} {path}": operation
    for path, methods in DESCRIPTION["paths"].items()
    for method, operation in methods.items()
}
AWKWARD = {
    str: [
        "a\0b \ud800 '\"%_\\ NEAR(* & | ! :* ?",
        "".join(random.Random(1).choices(string.ascii_letters, k=9000)),  # too long for a b-tree
        "\N{ZERO WIDTH SPACE}\N{SUPERSCRIPT TWO}",
    ],
    int: [2**62, 10**400],
}


@on_sqlite
def test_the_description_is_valid_openapi_and_needs_no_key(service):
    served = service.client("none").get("/openapi.json").raise_for_status().json()
    OPENAPI_31_VALIDATOR.validate(served)
    for schema in served["components"]["schemas"].values():
        jsonschema_rs.meta.validate(schema)
    text = json.dumps(served)
    for group, name in re.findall(r'"#/components/(\w+)/([^"]+)"', text):
        assert name in served["components"][group]
    assert "\\\\Z" not in text
    assert len({operation["operationId"] for operation in ROUTES.values()}) == len(OPERATIONS) + 1


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_describes_the_fields_of_its_answer(route):
    reference = ROUTES[route]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
    assert DESCRIPTION["components"]["schemas"][reference.rpartition("/")[2]]["required"]


@on_postgres
def test_schemathesis_finds_no_failure_and_no_answer_that_is_not_described(service, tmp_path):
    done, succeeded = fuzz(service, tmp_path, "--phases=fuzzing", "--max-examples=10", "--seed=1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert succeeded == ROUTES.keys()


def variants(value):
    """The value with one of its strings or numbers replaced, in every way."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from (value | {name: other} for other in variants(item))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in variants(item))
    else:
        yield from AWKWARD.get(type(value), [])


def send(user, route, id, given):
    method, path = route.split()
    path = path.format(id=quote(id or "", safe="", errors="surrogatepass"))
    if method == "POST":
        return user.http.post(path, content=json.dumps(given))
    return user.http.request(method, f"{path}?{urlencode(given or {}, errors='surrogatepass')}")


def test_no_awkward_text_or_number_in_any_place_makes_the_service_fail(service):
    """Schemathesis sends no lone surrogate, and seldom gets so far with the rest."""
    user, requests = seeded(service)
    failed = []
    for request in requests:
        route, *parts = request.values()
        for other in [parts, *variants(parts)]:
            answer = send(user, route, *other)
            assert other is not parts or answer.is_success, (request, answer.text)
            if answer.is_server_error or "its log says why" in answer.text:  # also a tool's failure
                failed.append((route, ascii(other)[:300]))
    assert failed == [], service.log.read_text()[-3000:]
    assert {request["route"] for request in requests} == ROUTES.keys()
