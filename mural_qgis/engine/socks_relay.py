"""An HTTP proxy on the loopback interface that forwards to a SOCKS5 proxy (RFC 1928 and 1929).

pip supports SOCKS only if PySocks is installed, and it would have to download that first.
"""

from __future__ import annotations

import base64
import secrets
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

TIMEOUT_S = 120
DEFAULT_SOCKS_PORT = 1080
SOCKS_VERSION, AUTH_VERSION, CONNECT_COMMAND = 5, 1, 1
METHOD_NONE, METHOD_CREDENTIALS = 0, 2
ADDRESS_TYPE_DOMAIN = 3
ADDRESS_SIZES = {1: 4, 4: 16}  # IPv4 and IPv6, by address type


def _receive_bytes(connection: socket.socket, byte_count: int) -> bytes:
    data = b""
    while len(data) < byte_count:
        if not (chunk := connection.recv(byte_count - len(data))):
            raise ConnectionError("the SOCKS5 proxy closed the connection")
        data += chunk
    return data


def _prefix_length(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def _authenticate(connection: socket.socket, proxy: SplitResult) -> None:
    methods = bytes([METHOD_NONE, METHOD_CREDENTIALS] if proxy.username else [METHOD_NONE])
    connection.sendall(bytes([SOCKS_VERSION]) + _prefix_length(methods))
    version, method = _receive_bytes(connection, 2)
    if version != SOCKS_VERSION or method not in methods:
        raise ConnectionError("the proxy requires credentials, or does not support SOCKS5")
    if method == METHOD_CREDENTIALS:
        fields = (unquote(field or "").encode() for field in (proxy.username, proxy.password))
        connection.sendall(bytes([AUTH_VERSION]) + b"".join(map(_prefix_length, fields)))
        if _receive_bytes(connection, 2)[1]:
            raise ConnectionError("the SOCKS5 proxy rejected the user name or password")


def _request_connection(connection: socket.socket, host: str, port: int) -> None:
    header = bytes([SOCKS_VERSION, CONNECT_COMMAND, 0, ADDRESS_TYPE_DOMAIN])
    connection.sendall(header + _prefix_length(host.encode("idna")) + port.to_bytes(2, "big"))
    _, reply_code, _, address_type = _receive_bytes(connection, 4)
    if reply_code:
        raise ConnectionError(f"the SOCKS5 proxy replied with code {reply_code} for {host}")
    address_size = ADDRESS_SIZES.get(address_type) or _receive_bytes(connection, 1)[0]
    _receive_bytes(connection, address_size + 2)  # the bound address and port


def _relay_data(client: socket.socket, upstream: socket.socket) -> None:
    """Copy data in both directions until either side closes or TIMEOUT_S passes with none."""
    peers = {client: upstream, upstream: client}
    with suppress(OSError):
        while readable := select.select(list(peers), [], [], TIMEOUT_S)[0]:
            for source in readable:
                if not (data := source.recv(1 << 16)):
                    return
                peers[source].sendall(data)


class _RelayServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, proxy_url: str) -> None:
        super().__init__(("127.0.0.1", 0), _RelayHandler)
        self.proxy = urlsplit(proxy_url)
        # Keeps the computer's other users from using this user's proxy account.
        self.credentials = f"mural:{secrets.token_hex(16)}"


class _RelayHandler(BaseHTTPRequestHandler):
    server: _RelayServer
    rbufsize = 0  # the bytes after the headers must stay in the socket

    def do_CONNECT(self) -> None:
        self._forward(urlsplit(f"//{self.path}"), to_client=b"HTTP/1.1 200 OK\r\n\r\n")

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        lines = [f"{self.command} {url._replace(scheme='', netloc='').geturl() or '/'} HTTP/1.1"]
        lines += [
            f"{name}: {value}"
            for name, value in self.headers.items()
            if not name.lower().startswith(("proxy-", "connection"))
        ]
        # The next request may be for another host, so it needs its own connection.
        request = "\r\n".join([*lines, "Connection: close", "", ""])
        self._forward(url, to_upstream=request.encode("latin-1"))

    do_HEAD = do_GET

    def log_message(self, *_: Any) -> None:
        """Log nothing: `sys.stderr` is None in QGIS on Windows."""

    def _forward(self, url: SplitResult, to_client: bytes = b"", to_upstream: bytes = b"") -> None:
        expected = b"Basic " + base64.b64encode(self.server.credentials.encode())
        if not secrets.compare_digest(
            self.headers.get("Proxy-Authorization", "").encode(), expected
        ):
            self.send_error(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
            return
        proxy = self.server.proxy
        try:
            address = proxy.hostname, proxy.port or DEFAULT_SOCKS_PORT
            with socket.create_connection(address, TIMEOUT_S) as upstream:
                _authenticate(upstream, proxy)
                _request_connection(upstream, url.hostname or "", url.port or 80)
                upstream.sendall(to_upstream)
                self.connection.sendall(to_client)
                _relay_data(self.connection, upstream)
        except (OSError, ValueError) as error:
            with suppress(OSError):  # the client may have been killed
                reason = str(error).encode("ascii", "replace").decode()
                self.send_error(HTTPStatus.BAD_GATEWAY, reason)


@contextmanager
def serve_socks_relay(proxy_url: str) -> Iterator[str]:
    """Yield the URL of an HTTP proxy that forwards to the SOCKS5 proxy at `proxy_url`."""
    with _RelayServer(proxy_url) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{server.credentials}@127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
