"""Sets up a process that will serve for weeks."""

import ctypes
import logging
import platform
import sys
import threading
import time

from .reporting import log

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_TRIM_SECONDS = 15  # memory that is given back must be cleared again when it is next used


def prepare_process() -> None:
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False
    # The event loop waits this long for the interpreter after each read and write, while others compute.
    sys.setswitchinterval(0.001)
    _return_freed_memory()


def _return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread, and keeps the gaps that requests leave."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)  # tables stay out of the heap, where they would leave wide gaps
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)

    def trim() -> None:
        while True:
            time.sleep(_TRIM_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=trim, daemon=True).start()
