"""No request or job reads more of a log as the log grows."""

from tests.support.long_logs import LongLogs, explain_all

SIZE = 20_000


def test_no_request_or_job_scans_a_log(world):
    logs, scans = LongLogs(world, SIZE), {}
    statements = explain_all(logs.registry.db)
    for name, request in logs.requests().items():
        statements.clear()
        request()
        if (most := max(statements, default=(0, "")))[0] > SIZE / 8:
            scans[name] = most[0]
    assert not scans, "\n".join(f"{rows:8} {name}" for name, rows in scans.items())
