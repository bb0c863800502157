"""Lets a process follow the one that started it."""

import os
import threading
from collections.abc import Callable


def when_stdin_closes(then: Callable[[], object]) -> None:
    """The parent holds the pipe's other end, so its death closes it too."""
    # On Windows, loading a library such as numpy's touches standard input, and would wait for this read.
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    threading.Thread(target=lambda: (os.read(pipe, 1), then()), daemon=True).start()
