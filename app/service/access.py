"""Turns away other sites' pages, and clients without the key."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ...errors import Forbidden, Unauthorized
from .reporting import record_of

# The pages link by relative addresses, so each has one place. The targets too work under a proxy's prefix.
PAGE_REDIRECTS = {"/jobs/": "../jobs", "/playground": "./", "/playground/": "../"}
OPEN_ROUTES = {"/", "/jobs", "/playground/{name}", "/health", *PAGE_REDIRECTS}


class Access:
    def __init__(
        self, app: ASGIApp, key: str | None, loopback: bool, hosts: set[str], origins: list[str]
    ) -> None:
        self._app, self._key, self._loopback = app, key, loopback
        self._hosts, self._origins = hosts, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            self._check_host(headers.get("host", ""))
            self._check_origin(headers.get("origin"), headers.get("host", ""))
            if self._key and record_of(scope).route not in OPEN_ROUTES:
                _check_key(headers.get("authorization", ""), self._key)
        await self._app(scope, receive, send)

    def _check_host(self, host: str) -> None:
        """Any site can point its name at this machine (DNS rebinding), and so pass for the same origin."""
        if "*" in self._hosts or (self._key and not self._loopback):
            return
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in self._hosts:
                return
            if ipaddress.ip_address(name).is_loopback or not self._loopback:
                return
        except ValueError:  # some other name
            pass
        raise Forbidden(f"this server does not answer to the host {host[:100]!r}; see --allow-host")

    def _check_origin(self, origin: str | None, host: str) -> None:
        own = (f"{scheme}://{host.lower()}" for scheme in ("http", "https"))  # a proxy may have ended TLS
        if origin is not None and origin.lower() not in (*own, *self._origins):
            raise Forbidden(f"pages from {origin[:100]!r} may not use this server; see --allow-origin")


def _check_key(authorization: str, key: str) -> None:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("this server needs its API key, as the header 'Authorization: Bearer KEY'")
    if not hmac.compare_digest(given.strip().encode(), key.encode()):
        raise Unauthorized("the API key is wrong")
