import subprocess
import sys


def test_many_processes_can_open_a_new_store_at_once(machine):
    code = "import sys; from recalletta.store.database import Store; sys.stdin.read(); print(Store().machine)"
    options = {"env": machine.environment(), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    openers = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(8)]
    for opener in openers:
        opener.stdin.close()
    ids = set()
    for opener in openers:
        with opener:
            ids.add(opener.stdout.read())
        assert opener.returncode == 0
    assert len(ids) == 1


def test_a_damaged_store_is_an_error_and_not_an_empty_result(machine):
    machine.data.mkdir()
    (machine.data / "store.db").write_bytes(b"garbage" * 1000)
    assert "damaged" in machine.run("search", "x", code=1).stderr
    assert (machine.data / "store.db").read_bytes() == b"garbage" * 1000
