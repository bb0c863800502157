"""The life of a request that brings work: its place in the queue, its body, its deadline, its hang-up."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from ...constraints import limits
from ...errors import Overloaded, Timeout, TooLarge
from ...utils.fields import parse_json
from .events import EventStream
from .reporting import Record, record_of

_VALUES = 200_000


@dataclass(frozen=True)
class Call:
    body: bytes
    content_type: str
    events: EventStream
    record: Record

    def json(self) -> object:
        """The parser lets no other thread run, and its time goes by the number of values."""
        limits.check(sum(map(self.body.count, b"[{,")), _VALUES, "brackets and commas in a body")
        return parse_json(self.body)


Answer = Callable[[Call], Awaitable[object]]  # returns the reply or its JSON, unless it has sent events


class AdmissionQueue:
    """It counts a request from its first byte, so the bodies in memory are bounded as the queue is."""

    def __init__(self, timeout: float, places: int, body_bytes: int, why_full: str) -> None:
        self._timeout, self._places, self._body_bytes = timeout, places, body_bytes
        self._why_full, self.in_flight = why_full, 0

    def route(self, answer: Answer) -> Any:
        return _Route(self, answer)

    async def serve(self, answer: Answer, scope: Scope, receive: Receive, send: Send) -> None:
        if self.in_flight >= self._places:
            raise Overloaded(f"the server is full ({self._why_full}); try again soon")
        self.in_flight += 1
        try:
            async with asyncio.timeout(self._timeout):
                with suppress(ClientDisconnect):
                    request = Request(scope, receive)
                    body, kind = await self._body(request), request.headers.get("content-type", "")
                    call = Call(body, kind, EventStream(send), record_of(scope))
                    result = await _unless_hung_up(answer(call), receive)
                    if call.events.begun:
                        return await call.events.finish()
                    reply = result if isinstance(result, Response) else JSONResponse(result)
                    await reply(scope, receive, send)
        except TimeoutError:
            raise Timeout(f"the request passed the server's deadline of {self._timeout:g} seconds") from None
        finally:
            self.in_flight -= 1

    async def _body(self, request: Request) -> bytes:
        data, most = bytearray(), self._body_bytes
        if int(request.headers.get("content-length", 0)) <= most:
            async for chunk in request.stream():
                data += chunk
                if len(data) > most:
                    break
            else:
                return bytes(data)
        raise TooLarge(f"the body is larger than {most:,} bytes")


@dataclass(frozen=True)
class _Route:
    """Starlette hands an object the raw connection, so it can choose between JSON and events as it goes."""

    admission: AdmissionQueue
    answer: Answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.admission.serve(self.answer, scope, receive, send)


async def _unless_hung_up(work: Awaitable[object], receive: Receive) -> object:
    working = asyncio.ensure_future(work)
    hang_up = asyncio.ensure_future(receive())  # after the body, nothing else can come
    try:
        await asyncio.wait([working, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        hang_up.cancel()
