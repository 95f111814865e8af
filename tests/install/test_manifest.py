"""A forgotten string leaves our backups of agents' settings, and never the settings themselves."""

import pytest

SETTINGS = ".claude/settings.json"


@pytest.mark.parametrize("secret", ["wombat-91", 'wombat"\\é9'])
def test_a_backup_with_the_string_is_deleted_and_uninstall_still_works(secret, user, machine):
    user.write(SETTINGS, {"env": {"KEY": secret}})
    user.write(".gemini/settings.json", {"theme": "dark"})
    before = user.files()
    user.init()
    assert machine.traces("wombat")
    machine.run("forget", "--text", "--yes", stdin=secret)
    assert machine.traces("wombat") == []
    assert machine.traces("dark")  # the other backups stay
    user.uninstall()
    assert user.files() == before
    assert machine.traces("wombat") == []


def test_uninstall_leaves_no_switch_of_ours_where_the_backup_is_gone(user, machine):
    user.write(".cursor/hooks.json", {"note": "wombat-91"})
    user.init()
    assert user.read(".cursor/hooks.json")["version"] == 1
    machine.run("forget", "--text", "--yes", stdin="wombat-91")
    user.uninstall()
    assert user.read(".cursor/hooks.json") == {"note": "wombat-91"}
