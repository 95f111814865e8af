"""Decisions about where code belongs that the layer check cannot see."""

import ast
import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]
SQL = re.compile(
    r"\b(SELECT .*FROM|INSERT .*INTO|DELETE FROM|UPDATE \w+ SET|PRAGMA)\b|\w = \?", re.S
)
HAS_SQL = (
    "recalletta/store/",
    "service/recalletta_service/storage/",
    "recalletta/agents/opencode/database.py",  # it reads opencode's own database
)


def holds_sql(path):
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    strings = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    return any(map(SQL.search, strings))


def test_sql_is_written_only_in_the_stores():
    modules = [*PROJECT.glob("recalletta/**/*.py"), *PROJECT.glob("service/**/*.py")]
    found = [path.relative_to(PROJECT).as_posix() for path in modules if holds_sql(path)]
    assert "recalletta/store/sessions.py" in found
    assert [name for name in found if not name.startswith(HAS_SQL)] == []
