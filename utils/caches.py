"""What is kept between requests. Each cache is bounded in bytes, since a request decides an entry's size."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import LRUCache, cached

__all__: list[str] = []

Function = TypeVar("Function", bound=Callable[..., object])
_cached: list[Any] = []


def bounded(megabytes: int, size: Callable[[Any], int]) -> Callable[[Function], Function]:
    """Keeps a function's latest results. `size` counts the bytes that one keeps alive, its key included."""

    def decorate(function: Function) -> Function:
        _cached.append(cached(LRUCache(megabytes << 20, getsizeof=size), lock=threading.Lock())(function))
        return _cached[-1]

    return decorate


def clear_all() -> None:
    for function in _cached:
        function.cache_clear()
