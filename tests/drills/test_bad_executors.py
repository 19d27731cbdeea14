import socket
import struct
from pathlib import Path

from tests.drills.drill import NOTHING_BROKEN, WRITE
from tests.support.executor import HANG_UP

MEGABYTE = b" " * 2**20


def peak_memory(replica):
    status = Path(f"/proc/{replica.process.pid}/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else 0


def test_executors_that_hang_drip_reset_or_answer_100_mb(drill):
    executor = drill.executor

    def drip(request):
        request.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
        while not executor.released.wait(0.05):
            request.handler.wfile.write(b" ")
        return HANG_UP

    def reset(request):
        request.handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(request.handler.connection.detach())
        return HANG_UP

    def flood(request):
        request.handler.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        for _ in range(100):
            request.handler.wfile.write(MEGABYTE)
        return HANG_UP

    memory = peak_memory(drill.replicas[0])
    for name, behaviour, timeout, read_code in [
        ("hang", executor.hang, 0.5, "executor_timeout"),
        ("drip", drip, 0.5, "executor_timeout"),
        ("reset", reset, 30, "executor_failed"),
        ("flood", flood, 30, "executor_failed"),
    ]:
        for skill, fields, code in [
            (f"get_{name}", {}, read_code),
            (f"set_{name}", WRITE, "outcome_unknown"),
        ]:
            url = executor.on(f"/{skill}", behaviour)
            drill.world.publish(skill, executor={"url": url, "timeout_seconds": timeout}, **fields)
            assert [drill.agent.invoke(skill, key=skill).json()["code"] for _ in range(2)] == [code, code]
        assert len(executor.got(f"/set_{name}")) == 1

    assert peak_memory(drill.replicas[0]) - memory < 60 * len(MEGABYTE)
    assert drill.broken_promises() == NOTHING_BROKEN
    assert (set(drill.reads), set(drill.writes)) == ({"ok"}, {"ok"})
