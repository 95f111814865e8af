"""What a newer Python refuses and the one that runs the tests may accept. See matrix.py."""

import ast

from tests.agents.real.wheel import PROJECT


def test_sqlite_is_given_its_options_by_name():
    sources = [*PROJECT.glob("recalletta/**/*.py"), *PROJECT.glob("service/**/*.py")]
    calls = {
        f"{path.name}:{node.lineno}": len(node.args)
        for path in sources
        if "sqlite3.connect(" in (text := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "sqlite3.connect"
    }
    assert set(calls.values()) == {1}, calls  # since 3.15, a second one is a TypeError
