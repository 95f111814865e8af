import logging

from recalletta.daemon import main


def test_the_daemons_log_keeps_only_the_latest_lines(machine, memory, monkeypatch):
    log = logging.getLogger("recalletta")
    for name, value in (("handlers", []), ("level", log.level)):
        monkeypatch.setattr(log, name, value)
    monkeypatch.setattr(logging, "raiseExceptions", True)
    monkeypatch.setattr(main, "_LOG_BYTES", 1000)
    main._start_logging(foreground=False)
    for number in range(300):
        log.error("line %d", number)
    log.handlers[0].close()
    assert sum(path.stat().st_size for path in machine.data.glob("daemon.log*")) <= 3000
    assert (machine.data / "daemon.log").read_text().endswith("line 299\n")
