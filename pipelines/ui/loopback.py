"""Keeps web pages that are open in the user's browser away from the UI."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_REFUSAL = "This UI answers only its own pages, at localhost, 127.0.0.1 or [::1].\n"


@dataclass(frozen=True)
class LoopbackOnly:
    """Refuses, as middleware, a request for another host's name or from another origin's page."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Passes a request on, or refuses it before Dagster sees it."""
        answer = self.app
        if scope["type"] != "lifespan" and not _is_own(Headers(scope=scope)):
            is_http = scope["type"] == "http"
            answer = PlainTextResponse(_REFUSAL, 403) if is_http else WebSocketClose()
        await answer(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    """Returns whether a request is for a loopback name, and comes from no foreign page."""
    # The port may be any, since a tunnel has its own. A page on another port is a stranger's.
    host = _LOOPBACK.fullmatch(headers.get("host", ""))
    if not host:
        return False
    if "origin" in headers:
        origin = _LOOPBACK.fullmatch(headers["origin"].removeprefix("http://"))
        return origin is not None and origin[1] == host[1]
    # An image or a frame names no origin, and Dagster runs a query that is in an address.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not is_foreign or headers.get("sec-fetch-dest") == "document"
