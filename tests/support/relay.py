"""A TCP relay in front of Postgres, which can stall, or lose a commit or its reply."""

import socket
import socketserver
import threading
from contextlib import suppress

import sqlalchemy as sa


class _Link(socketserver.BaseRequestHandler):
    def handle(self):
        self.doomed = self.reply_is_lost = False
        with socket.create_connection(self.server.target) as self.upstream:
            for end in (self.request, self.upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pump, args=(self.upstream, self.request), daemon=True).start()
            self._pump(self.request, self.upstream)

    def _pump(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and self._passes(data, sink is self.upstream):
                self.server.flowing.wait()
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _passes(self, data, to_postgres):
        relay = self.server
        if not to_postgres:
            return not self.reply_is_lost
        if relay.marker and relay.marker in data:
            self.doomed, relay.marker = True, None
        if self.doomed and b"COMMIT" in data:
            self.reply_is_lost = True
            return relay.commit_arrives
        return True


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, database_url):
        super().__init__(("127.0.0.1", 0), _Link)
        url = sa.make_url(database_url)
        self.target = (url.host, url.port or 5432)
        relayed = url.set(host="127.0.0.1", port=self.server_address[1], query={"sslmode": "disable"})
        self.url = relayed.render_as_string(hide_password=False)
        self.marker = None
        self.flowing = threading.Event()
        """While it is clear, connections are accepted and nothing is answered."""
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def cut_at_commit(self, marker, commit_arrives):
        """Once, in the next transaction that sends these bytes."""
        self.commit_arrives, self.marker = commit_arrives, marker

    def close(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()
