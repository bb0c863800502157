"""Tells someone at a terminal why the first request is slow."""

import logging
import sys
from typing import Any

from numba.core import event


class _Notice(event.Listener):
    told = False

    def on_start(self, event: Any) -> None:
        ours = event.data["dispatcher"].py_func.__module__.startswith("foreword.")
        if ours and not self.told and sys.stderr and sys.stderr.isatty():
            self.told = True
            logging.getLogger("foreword").warning(
                "compiling kernels for this processor; they are kept for next time"
            )

    def on_end(self, event: Any) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
