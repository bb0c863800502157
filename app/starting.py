"""Shortens the wait for a command's first text, and shows what it is for."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from ..utils.collector import collector_paused


@contextmanager
def loading() -> Iterator[None]:
    """For imports and the first model, which last as long as the process, and are never collected."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():
            gc.freeze()


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """At the first start, another process compiles some of the kernels meanwhile."""
    from ..cpu.jit import kernel_folder

    with suppress(OSError):
        kernel_folder().mkdir(parents=True, exist_ok=True)
    if not os.access(kernel_folder(), os.W_OK) or any(kernel_folder().glob("kernels._fill-*")):
        yield
        return
    command, nothing = [sys.executable, "-P", "-m", "foreword.decoding.ahead"], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def status_line(stage: str) -> Iterator[Any]:
    """On a terminal, one line that says what the command waits for: a `tqdm`, which `close` wipes."""
    from tqdm.contrib.logging import tqdm_logging_redirect

    from ..cpu.compiling import compiling

    usual, kernels = compiling.announce, count(1)
    with tqdm_logging_redirect(
        desc=stage, bar_format="{desc} [{elapsed}]", leave=False, disable=None
    ) as line:
        compiling.announce = lambda: line.set_description_str(f"compiling kernel {next(kernels)}, once only")
        try:
            yield line
        finally:
            compiling.announce = usual
