"""service/deploy/ agrees with the real program. No test here runs Docker or systemd."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from recalletta import paths
from recalletta_service import cli
from recalletta_service.http import server
from tests.service.account import rows
from tests.support.service import Service

PROJECT = Path(__file__).parents[2]
DEPLOY = PROJECT / "service/deploy"
PACKAGE = tomllib.loads((PROJECT / "pyproject.toml").read_text())
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
UNIT = (DEPLOY / "recalletta-service.service").read_text()
MANUAL = (PROJECT / "docs/self-hosting.md").read_text()
PROGRAM = typer.main.get_command(cli.app)
OPTIONS = {option.envvar for option in PROGRAM.commands["run"].params}


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


def image_environment():
    return dict(pair.split("=") for line in instructions("ENV") for pair in line.split())


def test_every_variable_is_one_that_the_program_reads():
    texts = [DOCKERFILE, json.dumps(COMPOSE), UNIT, MANUAL]
    named = set(re.findall(r"RECALLETTA_[A-Z_]+", "\n".join(texts)))
    assert named - OPTIONS == {paths.DATA_VARIABLE, server.METRICS_TOKEN_VARIABLE}


def test_every_command_is_one_that_the_program_takes():
    [entry], [arguments] = map(json.loads, instructions("ENTRYPOINT")), instructions("CMD")
    assert PACKAGE["project"]["scripts"][entry[0]] == f"{cli.__name__}:main"
    written = re.findall(r"(?:bin/|exec service )recalletta-service ([^`\n]+)", UNIT + MANUAL)
    assert len(written) > 2
    for words in [json.loads(arguments), *(shlex.split(line, comments=True) for line in written)]:
        command = PROGRAM
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("recalletta-service", words)


def test_the_image_is_built_from_all_that_the_wheel_needs_and_nothing_else():
    own = [line.split()[:-1] for line in instructions("COPY") if not line.startswith("--from")]
    project, wheel = PACKAGE["project"], PACKAGE["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", project["readme"], *project["license-files"], *wheel["packages"]}
    ignore = (DEPLOY / "Dockerfile.dockerignore").read_text()
    assert {path for line in own for path in line} == needed
    assert set(re.findall(r"^!(.*)", ignore, re.MULTILINE)) == needed
    assert re.search(r'"\.\[(\w+)\]"', DOCKERFILE)[1] in project["optional-dependencies"]
    build = COMPOSE["service"]["build"]
    assert (DEPLOY / build["context"] / build["dockerfile"]).samefile(DEPLOY / "Dockerfile")


@pytest.mark.slow
def test_the_health_check_passes_only_while_the_database_can_be_read(home, tmp_path):
    [line] = instructions("HEALTHCHECK")
    _, *arguments = json.loads(line.partition(" CMD ")[2])

    def check():
        port = {"RECALLETTA_SERVICE_PORT": service.url.rpartition(":")[2], "HOME": str(home)}
        return subprocess.run([sys.executable, *arguments], env=port).returncode

    with Service(tmp_path / "service") as service:
        assert check() == 0
        rows(service, "DROP TABLE service")
        assert check() == 1


def test_nothing_runs_as_root_is_exposed_or_has_a_default_password():
    assert instructions("USER") == ["10001"]
    assert re.search(r"^User=recalletta$", UNIT, re.MULTILINE)
    service, database = COMPOSE["service"], COMPOSE["database"]
    port = image_environment()["RECALLETTA_SERVICE_PORT"]
    assert instructions("EXPOSE") == [port] == [service["environment"]["RECALLETTA_SERVICE_PORT"]]
    assert service["ports"] == [f"${{PUBLISH:-127.0.0.1:4800}}:{port}"]
    assert "ports" not in database
    settings = database["environment"]
    assert settings["POSTGRES_PASSWORD"].startswith("${POSTGRES_PASSWORD:?")
    assert service["environment"]["PGPASSWORD"] == settings["POSTGRES_PASSWORD"]
    url = "postgresql://{POSTGRES_USER}@database/{POSTGRES_DB}".format(**settings)
    assert service["environment"]["RECALLETTA_SERVICE_DATABASE"] == url
