"""A real HTTP server that stands in for executors, and remembers what it got."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes
    handler: BaseHTTPRequestHandler

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = None
    """Bytes go as they are, and anything else as JSON."""
    status: int = 200
    headers: dict | None = None


HANG_UP = object()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body, self)
        self.server.requests.append(request)
        reply = self.server.behaviours.get(self.path.partition("?")[0], _echo)
        reply = reply(request) if callable(reply) else reply
        if reply is HANG_UP:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        is_raw = isinstance(reply.body, bytes)
        content = reply.body if is_raw else json.dumps(reply.body).encode()
        headers = {
            "Content-Type": "text/plain" if is_raw else "application/json",
            "Content-Length": len(content),
        }
        self.send_response(reply.status)
        for name, value in (headers | (reply.headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


def _echo(request):
    return {"echo": request.json if request.body else None}


class Executor(ThreadingHTTPServer):
    """Echoes its arguments as `{"echo": …}`, except on paths given another behaviour."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.behaviours = {}
        self.released = threading.Event()
        """For a behaviour that hangs to wait on. It is set at the end of the test at the latest."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def on(self, path, behaviour):
        """A behaviour is a JSON value, a `Reply`, `HANG_UP`, or a function from the request to one. Returns the URL."""
        self.behaviours[path] = behaviour
        return self.url + path

    def hang(self, request):
        self.released.wait(60)
        return _echo(request)

    def got(self, path):
        return [request for request in self.requests if request.path.partition("?")[0] == path]

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()
