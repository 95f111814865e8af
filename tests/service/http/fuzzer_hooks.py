"""Loaded by schemathesis. Random ids hit nothing, so most requests are given some real ones."""

import json
import random
import re
from pathlib import Path

import schemathesis

_REQUESTS = json.loads(Path("requests.json").read_text())
_ID = re.compile(r"[0-9a-f]{32}")
_IDS = sorted({*_ID.findall(json.dumps([r for r in _REQUESTS if "changes" in r["route"]]))})
_chance = random.Random(1)
_succeeded = set()
Path("succeeded.txt").touch()


def _mixed(real, made):
    """The real request with some parts of the generated one."""
    if isinstance(real, dict) and isinstance(made, dict):
        return real | {name: value for name, value in made.items() if _chance.random() < 0.5}
    return made


def _with_real_ids(value):
    match value:
        case dict():
            return {name: _with_real_ids(item) for name, item in value.items()}
        case list():
            return [*map(_with_real_ids, value)]
        case str() if _ID.fullmatch(value) and _chance.random() < 0.8:
            return _chance.choice(_IDS)
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    route = case.operation.label
    real = _chance.choice([request for request in _REQUESTS if request["route"] == route])
    part = "body" if route.startswith("POST") else "query"
    made = getattr(case, part)
    if route not in _succeeded and case.method == route.split()[0]:
        made = real["given"]
        case.media_type = "application/json" if part == "body" else None
    elif real["given"] and _chance.random() < 0.7:
        made = _mixed(real["given"], _with_real_ids(made))
    if isinstance(made, dict) and isinstance(made.get("wait"), int | float) and made["wait"] <= 25:
        made = made | {"wait": min(made["wait"], 0.01)}
    if made is not None or part == "query":
        setattr(case, part, made)
    if real["id"] and (route not in _succeeded or _chance.random() < 0.5):
        case.path_parameters = {"id": real["id"]}


@schemathesis.hook
def after_call(context, case, response):
    if response.status_code < 300 and case.operation.label not in _succeeded:
        _succeeded.add(case.operation.label)
        Path("succeeded.txt").write_text("\n".join(_succeeded))
