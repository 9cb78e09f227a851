"""A mock package index and a mock SOCKS5 proxy, on the loopback interface. Neither forwards."""

import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

SOCKS_USER, SOCKS_PASSWORD = "李", "p@ss:word"


class IndexHandler(SimpleHTTPRequestHandler):
    """Serves the server's directory, also to a client that uses the server as an HTTP proxy."""

    def __init__(self, request, client_address, server):
        super().__init__(request, client_address, server, directory=server.directory)

    def do_GET(self):
        self.server.requests.append(self.path)
        self.path = urlsplit(self.path).path
        super().do_GET()

    def do_CONNECT(self):
        self.server.requests.append(self.path)
        self.send_error(403)

    def log_message(self, *_):
        pass


class SocksHandler(IndexHandler):
    """Completes a SOCKS5 handshake with credentials, and then answers as the requested host."""

    def handle(self):
        def read_field():
            return self.rfile.read(self.rfile.read(1)[0])

        assert self.rfile.read(1) == b"\5" and 2 in read_field()
        self.wfile.write(b"\5\2")
        assert self.rfile.read(1) == b"\1"
        if (read_field().decode(), read_field().decode()) != (SOCKS_USER, SOCKS_PASSWORD):
            self.wfile.write(b"\1\1")
            return
        self.wfile.write(b"\1\0")
        assert self.rfile.read(4) == b"\5\1\0\3"
        host, port = read_field().decode(), int.from_bytes(self.rfile.read(2))
        self.server.requests.append(f"{host}:{port}")
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


@contextmanager
def serve_directory(handler_class, directory):
    """Yield a running server, which has a `port` and records its `requests`."""
    with ThreadingTCPServer(("127.0.0.1", 0), handler_class) as server:
        server.directory, server.requests, server.port = directory, [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
