"""Keeps a process that will serve for weeks responsive and small."""

import ctypes
import gc
import logging
import platform
import sys

from .reporting import log

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def prepare_process() -> None:
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False
    # The event loop and the batch wait this long for the interpreter after each call, while others compile.
    sys.setswitchinterval(0.0002)
    # A full collection stops every thread, for tenths of a second in mid-compile. It is left to `tidy`.
    gc.set_threshold(*gc.get_threshold()[:2], 1 << 30)
    if _GLIBC:  # it keeps what a thread frees for that thread, and keeps the gaps that requests leave
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 4 << 20)  # tables would leave wide gaps in the heap
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def tidy() -> None:
    """Gives free memory back to the system. It is quick between two steps, when few objects are alive."""
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
