"""`foreword worker`."""

import logging
import os
import signal
import sys
import threading
from typing import Annotated

from typer import Option

from .options import Device, Queue


def worker(
    queue: Queue = None,
    device: Device = None,
    until_stdin_closes: Annotated[bool, Option("--until-stdin-closes", hidden=True)] = False,
) -> None:
    """Run the service's training jobs, one at a time. It must share FOREWORD_HOME with the server."""
    from ..jobs import worker
    from ..jobs.job import root
    from ..jobs.parent import when_stdin_closes
    from ..jobs.queue import Queue

    jobs, stopping = Queue(queue), threading.Event()
    root().mkdir(parents=True, exist_ok=True)
    if device:
        os.environ["FOREWORD_DEVICE"] = device
    for number in (signal.SIGINT, signal.SIGTERM):  # setting it here could deadlock with a wait on it
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    if until_stdin_closes:
        when_stdin_closes(stopping.set)
    worker.log.setLevel(logging.INFO)
    print(f"foreword: a worker waits for the jobs in {root()}", file=sys.stderr)
    worker.work(jobs, stopping)
