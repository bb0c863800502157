"""Server-sent events."""

import json

from starlette.types import Send

from ...errors import ForewordError

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the events back
]


class EventStream:
    """The reply begins with its first event, so an error before that keeps its HTTP status."""

    def __init__(self, send: Send, begun: bool = False) -> None:
        self._send, self.begun = send, begun

    async def send(self, event: object) -> None:
        await self._write(json.dumps(event, allow_nan=False))  # ASCII: some readers split lines at U+2028

    async def finish(self) -> None:
        await self._write("[DONE]", last=True)

    async def fail(self, error: ForewordError) -> None:
        await self._write(json.dumps(error.body()), last=True)

    async def _write(self, data: str, last: bool = False) -> None:
        if not self.begun:
            self.begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
        body = f"data: {data}\n\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})
