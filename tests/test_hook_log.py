from recalletta import hook_log


def test_the_hooks_log_keeps_only_the_latest_runs(machine, memory, monkeypatch):
    monkeypatch.setattr(hook_log, "_ROTATE_BYTES", 1000)
    for number in range(300):
        hook_log.record("claude", "prompt", 0.03, number, hook_log.OK)
    assert sum(path.stat().st_size for path in machine.data.glob("hooks.log*")) < 2200
    assert hook_log.read_runs()[-1][4] == 299
