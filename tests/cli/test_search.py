import pytest

from tests.support.transcripts import Claude


@pytest.mark.slow
def test_a_file_is_found_however_it_is_spelled(home, machine):
    shop = machine.repository()
    (shop / "src").mkdir()
    (shop / "src/tax.py").touch()
    wanted = Claude(home, shop).prompt("mend the rounding").edit("src/tax.py")
    Claude(home, shop).prompt("mend the rounding").edit("src/fee.py")
    machine.run("import")
    for cwd, file in ((shop / "src", "./tax.py"), (home, shop / "src/tax.py"), (home, "tax.py")):
        assert machine.found("--file", file, cwd=cwd) == [wanted.id]
    assert machine.found("rounding", "--file", "src/tax.py", cwd=shop) == [wanted.id]
    assert len(machine.found("--file", ".", cwd=shop / "src")) == 2
    assert "--file" in machine.run("search", code=2).stderr
    assert "--remote" in machine.run("search", "x", "--file", "x", "--remote", code=2).stderr
    assert "use -r" in machine.run("search", "--file", ".", cwd=shop, code=2).stderr
