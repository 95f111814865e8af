from recalletta import agents
from recalletta.capture import process_monitor


def test_closed_windows_do_not_pile_up(memory, monkeypatch):
    monkeypatch.setattr(process_monitor, "_MAX_CLOSED_WINDOWS", 5)
    for number in range(30):
        memory.store.run("INSERT INTO windows VALUES (NULL, 'gone', ?, 0, NULL)", number)
    process_monitor.ProcessMonitor().poll(memory.store, [agents.get_agent("empryo")])
    assert memory.store.column("SELECT pid FROM windows WHERE closed_at") == [*range(25, 30)]
