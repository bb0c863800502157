"""Shows a long command's progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ...utils.progress import Progress


@contextmanager
def show_progress(shown: bool = True) -> Iterator[Progress]:
    """Bars on a terminal, and a line every ten seconds in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, TaskID
    from rich.progress import Progress as Bars

    console, tasks, last = Console(stderr=True), dict[str, TaskID](), dict[str, float]()
    bars = Bars(*Bars.get_default_columns(), MofNCompleteColumn(), "{task.fields[note]}", console=console)

    def report(stage: str, done: int, total: int, note: str, /, **metrics: float) -> None:
        if not shown:
            return
        if console.is_terminal:
            bars.start()
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, note="")
            bars.update(tasks[stage], completed=done, total=total, note=note)
        elif done == total or stage not in last or time.monotonic() - last[stage] > 10:
            last[stage] = time.monotonic()
            print(f"{stage} {done}/{total} {note}".strip(), file=sys.stderr)

    try:
        yield report
    finally:
        if tasks:
            bars.stop()
