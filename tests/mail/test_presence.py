"""What hooks report about a session survives a half-written line."""

from pathlib import Path

from recalletta.mail import ipc, presence


def test_the_latest_whole_report_counts_and_the_file_stays_small(memory):
    report = presence.Presence("claude", "s", "/shop", 0)
    for report.seen_at in range(500):
        presence._save(report)
        assert presence.get(report.id) == report
    path = Path(ipc.get_folder("sessions"), report.id)
    assert path.stat().st_size < 20_000
    path.write_bytes(path.read_bytes() + b'\n{"agent": "cla')
    assert presence.get(report.id) == report
