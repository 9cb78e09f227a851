"""The CONNECT method of the SOCKS5 relay, which carries every HTTPS download."""

import base64
import runpy
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest

from support.commands import REPOSITORY_ROOT
from support.plugin.mock_servers import SOCKS_PASSWORD, SOCKS_USER, SocksHandler, serve_directory

RELAY_PATH = REPOSITORY_ROOT / "mural_qgis" / "engine" / "socks_relay.py"
serve_socks_relay = runpy.run_path(str(RELAY_PATH))["serve_socks_relay"]
CONTENT = bytes(range(256)) * 4000


@pytest.fixture
def socks_proxy(tmp_path):
    (tmp_path / "file").write_bytes(CONTENT)
    with serve_directory(SocksHandler, tmp_path) as server:
        yield server


def download_through_tunnel(socks_proxy, socks_password=SOCKS_PASSWORD, relay_credentials=None):
    user_info = f"{quote(SOCKS_USER)}:{quote(socks_password)}"
    with serve_socks_relay(f"socks5h://{user_info}@127.0.0.1:{socks_proxy.port}") as relay_url:
        relay = urlsplit(relay_url)
        credentials = relay_credentials or f"{relay.username}:{relay.password}"
        header = f"Basic {base64.b64encode(credentials.encode()).decode()}"
        with closing(HTTPConnection(relay.hostname, relay.port)) as connection:
            connection.set_tunnel("index.invalid", 443, {"Proxy-Authorization": header})
            connection.request("GET", "/file")
            return connection.getresponse().read()


def test_tunnel_carries_the_data_of_the_named_host(socks_proxy):
    assert download_through_tunnel(socks_proxy) == CONTENT
    assert socks_proxy.requests == ["index.invalid:443", "/file"]


def test_rejected_socks_password_is_reported(socks_proxy):
    with pytest.raises(OSError, match="rejected the user name or password"):
        download_through_tunnel(socks_proxy, socks_password="incorrect")


def test_client_without_the_relay_credentials_is_refused(socks_proxy):
    with pytest.raises(OSError, match="407"):
        download_through_tunnel(socks_proxy, relay_credentials="mural:incorrect")
    assert not socks_proxy.requests
