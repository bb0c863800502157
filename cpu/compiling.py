"""What happens while one of our kernels is compiled."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from numba.core import event

from ..utils.collector import collector_paused


@cache
def _say_why_it_is_slow() -> None:
    if sys.stderr and sys.stderr.isatty():
        logging.getLogger("foreword").warning(
            "compiling kernels for this processor; they are kept for next time"
        )


class _Compiling(event.Listener):
    """numba compiles under one lock, so the events of two threads never interleave."""

    def __init__(self) -> None:
        self.announce: Callable[[], None] = _say_why_it_is_slow
        self._open = list[ExitStack]()

    def on_start(self, event: Any) -> None:
        self._open.append(stack := ExitStack())
        if event.data["dispatcher"].py_func.__module__.startswith("foreword."):
            stack.enter_context(collector_paused())
            self.announce()

    def on_end(self, event: Any) -> None:
        if self._open:  # else it began before this module was imported
            self._open.pop().close()


compiling = _Compiling()
