"""A command's words tell its job, and the name that its variants share."""

import random
import shlex

import pytest

from recalletta import shell
from recalletta.history.command_kinds import classify


@pytest.mark.parametrize(
    ("command", "name", "job", "is_narrow"),
    [
        ("pytest -q tests/", "pytest", "test", False),
        (".venv/bin/pytest -x tests/test_a.py::test_b", "pytest", "test", True),
        ("uv run --with pytest-cov python -m pytest -k tax", "uv run python pytest", "test", True),
        ("python -m unittest", "python unittest", "test", False),
        ("python manage.py test", "python manage.py test", "test", False),
        ("go test -race ./...", "go test", "test", False),
        ("go test -run TestTax ./...", "go test", "test", True),
        ("cargo test rounding", "cargo test", "test", True),
        ("cargo nextest run --workspace", "cargo nextest run", "test", False),
        ("./gradlew :app:testDebugUnitTest", "gradlew :app:testDebugUnitTest", "test", False),
        ("make -j 8 V=1 test", "make test", "test", False),
        ("bundle exec rspec", "bundle exec rspec", "test", False),
        ("./scripts/run-tests.sh", "scripts/run-tests.sh", "test", False),
        ("docker compose exec -T web pytest", "docker compose exec pytest", "test", False),
        ("pnpm --filter web lint", "pnpm web lint", "lint", True),
        ("ruff check .", "ruff check", "lint", False),
        ("ruff format", "ruff format", "format", False),
        ("mypy shop", "mypy", "typecheck", False),
        ("npm run check:types", "npm run check:types", "typecheck", False),
        ("just verify", "just verify", "check", False),
        ("make", "make", "build", False),
        ("npm ci", "npm ci", "install", False),
        ("docker compose up -d", "docker compose up", "run", False),
        ("npm run migrate", "npm run migrate", "other", False),
    ],
)
def test_a_command_has_a_name_and_a_job(command, name, job, is_narrow):
    assert classify(shlex.split(command)) == (name, job, is_narrow)


@pytest.mark.parametrize(
    "command",
    ["ls tests", "git status", "test -f a", "go test --help", "docker ps", "python -c pass", "npx"],
)
def test_looking_around_is_no_command(command):
    assert classify(shlex.split(command)) is None


def test_any_line_is_read_without_an_error():
    pieces = """npm run uv python -m bun docker exec test a.py -p --filter cd X=1 && || | & ; ( ) ' "
        '' $( ` <<E > 2>&1 \\ for #""".split()  # noqa: SIM905
    rng = random.Random(1)
    for _ in range(2000):
        line = " ".join(rng.choices([*pieces, "\n"], k=rng.randrange(9)))
        for step in shell.split_steps(line):
            assert step.operator in ("&&", "||", "|", "&", ";", "(", ")", "")
            kind = classify([shell.unquote(word) for word in step.words])
            assert kind is None or kind.name
