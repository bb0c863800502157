"""Passes on the part of each growing text that can no longer change."""

import codecs
from collections.abc import Callable

from ..request import Request

Listener = Callable[[int | None, str], object]  # a choice's index or None for the reasoning, and more text


class Streamer:
    """It holds back the bytes of an unfinished character, and whatever may yet become a stop string."""

    def __init__(self, request: Request, listener: Listener) -> None:
        self._listener, self._stops = listener, [stop.encode() for stop in request.stops]
        self._decoders = [codecs.getincrementaldecoder("utf-8")() for _ in range(request.n)]
        self._passed = [0] * request.n  # bytes

    def update(self, index: int, spelled: bytes, finished: bool) -> None:
        fresh = spelled[self._passed[index] :]
        settled = len(fresh) if finished else self._before_any_stop(fresh)
        self._passed[index] += settled
        if piece := self._decoders[index].decode(fresh[:settled]):
            self._listener(index, piece)

    def _before_any_stop(self, fresh: bytes) -> int:
        starts = (at for at in range(len(fresh)) if any(stop.startswith(fresh[at:]) for stop in self._stops))
        return next(starts, len(fresh))
