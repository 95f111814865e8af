import pytest

from recalletta import config
from recalletta.errors import RecallettaError


def write(data):
    config.path().parent.mkdir(parents=True)
    config.path().write_bytes(data)


@pytest.mark.slow
def test_the_environment_beats_the_file_which_beats_the_default(machine):
    assert machine.json("config", "get", "start.budget") == 6000
    machine.run("config", "set", "START_BUDGET", "900")
    machine.run("config", "set", "monitor.watch_files", "No")
    assert (
        machine.json("config", "list").items()
        >= {"start.budget": 900, "monitor.watch_files": False}.items()
    )
    assert (
        machine.json("config", "get", "start.budget", env={"RECALLETTA_START_BUDGET": "500"}) == 500
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(encoding):
    write('\r\n[Capture]\r\nExclude = ["/café"]\r\n\r\n[start]\r\nbudget = "700"'.encode(encoding))
    assert (config.load().capture_exclude, config.load().start_budget) == (("/café",), 700)


@pytest.mark.parametrize(
    "text",
    [
        b"[capture",
        b"\xff\xff",
        b"capture.exclude = 3",
        b"capture.only = ['src']",
        b"start.budget = nan",
    ],
)
def test_a_bad_file_is_an_error_that_names_it(text):
    write(text)
    with pytest.raises(RecallettaError, match=r"config\.toml"):
        config.load()


def test_saving_keeps_settings_that_it_does_not_know():
    write(b"[future]\nthing = 1\n")
    config.save("start.budget", "900")
    assert config.unknown_keys() == ["future.thing"]
