import pytest

from skill_registry_server.invoke.background import calls, jobs, worker


@pytest.fixture(autouse=True)
def _poll_often(monkeypatch):
    monkeypatch.setattr(worker, "CLAIM_SECONDS", 0.05)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(calls, "CANCEL_WAIT_SECONDS", 0)
    monkeypatch.setattr(jobs, "MIN_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(jobs, "MAX_PAUSE_SECONDS", 0.02)
