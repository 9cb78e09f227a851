"""QGIS's proxy settings, as the environment variables that pip and uv read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import quote, urlsplit
from urllib.request import getproxies

from qgis.core import QgsApplication, QgsAuthMethodConfig, QgsSettings

from .socks_relay import serve_socks_relay


def _read_qgis_proxy() -> tuple[str, list[str]] | None:
    """Return the URL of QGIS's proxy and the hosts that bypass it, or None if it has no proxy."""
    settings = QgsSettings()
    settings.beginGroup("proxy")
    host, proxy_type = settings.value("proxyHost", ""), settings.value("proxyType", "")
    is_enabled = settings.value("proxyEnabled", False, type=bool)
    if not is_enabled or not host or proxy_type == "DefaultProxy":
        return None
    user, password = settings.value("proxyUser", ""), settings.value("proxyPassword", "")
    if auth_config_id := settings.value("authcfg", ""):
        auth_config = QgsAuthMethodConfig()
        QgsApplication.authManager().loadAuthenticationConfig(auth_config_id, auth_config, True)
        user, password = auth_config.config("username"), auth_config.config("password")
    user_info = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    port = settings.value("proxyPort", "")
    scheme = "socks5h" if proxy_type == "Socks5Proxy" else "http"
    proxy_url = f"{scheme}://{user_info}{host}" + (f":{port}" if port else "")
    bypass_urls = settings.value("noProxyUrls", [], type=list)
    return proxy_url, [name for url in bypass_urls if url and (name := urlsplit(url).hostname)]


def _find_system_socks_proxy() -> str:
    """Return the system's proxy URL if it is a SOCKS proxy. pip finds an HTTP proxy itself."""
    proxies = getproxies()
    url = proxies.get("https") or proxies.get("all", "")
    return url if url.startswith("socks") else ""


@contextmanager
def open_proxy() -> Iterator[dict[str, str]]:
    """Yield the environment variables that select the user's proxy. They expire on exit."""
    proxy_url, bypass_hosts = _read_qgis_proxy() or (_find_system_socks_proxy(), [])
    with ExitStack() as stack:
        if proxy_url.startswith("socks"):
            proxy_url = stack.enter_context(serve_socks_relay(proxy_url))
        values = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), proxy_url)
        values["no_proxy"] = ",".join(bypass_hosts)
        # pip prefers the lower-case names, and uv the upper-case ones.
        yield {
            variant: value
            for name, value in values.items()
            for variant in (name, name.upper())
            if value
        }
