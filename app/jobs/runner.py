"""The process in which one job trains. It reports to its worker in JSON lines, and dies with it."""

import json
import math
import os
import sys
import traceback
from collections.abc import Callable

from ...errors import ForewordError, InternalError, cause_of
from ...utils.files import needing_space
from ...utils.progress import Progress
from ..starting import loading
from .job import Job
from .kinds import KINDS
from .parent import when_stdin_closes


def main(id: str) -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what libraries print is not a report
    when_stdin_closes(lambda: os._exit(1))
    if hasattr(os, "nice"):
        os.nice(10)  # requests for text come first

    def report(stage: str, done: int, total: int, note: str, /, **metrics: float) -> None:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        where = {"name": stage, "done": done, "total": total, "note": note}
        print(json.dumps({"stage": where, "metrics": finite}), file=reports)

    try:
        with needing_space("what training makes"):
            _train(Job(id), report)
    except ForewordError as error:
        error.param = "dataset" if error.param in ("data", "corpus") else error.param  # as a request calls it
        print(json.dumps(error.body()), file=reports)
    except Exception as error:
        traceback.print_exc()
        cause = InternalError(f"{type(error).__name__}: {cause_of(error)}")
        print(json.dumps(cause.body()), file=reports)


def _train(job: Job, progress: Progress) -> None:
    with loading():
        from ...training import record
        from ...training.augment.run import augment
        from ...training.cluster import Cluster
        from ...training.detoxify.run import detoxify
        from ...training.distill.run import distill
        from ...training.finetune.run import finetune

    commands = {"distill": distill, "finetune": finetune, "detoxify": detoxify, "augment": augment}
    command: Callable[..., object] = commands[job.kind]
    record.JOB.set(job.id)
    with Cluster() as cluster:
        command(KINDS[job.kind].read(job.request).flags(), cluster, progress)


if __name__ == "__main__":
    main(sys.argv[1])
