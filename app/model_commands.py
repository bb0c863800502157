"""`foreword models`, `distill` and `finetune`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Device

Model = Annotated[
    str, Option("--model", "-m", help="The model to start from: a name, a folder or a Hugging Face id.")
]
Name = Annotated[str, Option(help="The new model's name.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]


def models() -> None:
    """List the installed models."""
    from .catalogue import catalogue

    rows = [(e["id"], str(e["hmm_states"] or "-"), e.get("error") or e["base"]) for e in catalogue()]
    width = max(len(row[0]) for row in rows) if rows else 0
    for name, states, base in [("NAME", "HMM STATES", "LANGUAGE MODEL"), *rows]:
        print(f"{name:{width}}  {states:10}  {base}")


def distill(
    name: Name,
    model: Model = "gpt2",
    states: Annotated[int, Option(help="Hidden states: a multiple of 4.")] = 4096,
    tokens: Annotated[
        int, Option(min=1, help="Tokens to sample. They are kept, so a second run resumes.")
    ] = 500_000,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fit an HMM to a language model's own text, and store the two as a new model."""
    from ..training.distill import distill

    with _progress() as progress:
        made = distill(model, name, states=states, tokens=tokens, seed=seed, device=device, progress=progress)
    print(made.folder)


def finetune(
    name: Name,
    data: Annotated[Path, Option(help="A text file with one example a line, gzipped or not.")],
    model: Model = "gpt2",
    tidy: Annotated[
        bool, Option("--tidy", help="Make each line a sentence: a capital first, a stop last.")
    ] = False,
    steps: Annotated[int, Option(min=1)] = 800,
    batch_size: Annotated[int, Option(min=1, help="Examples in a step.")] = 16,
    rank: Annotated[
        int, Option(min=1, help="The adapter's rank. A model that has an adapter keeps its own.")
    ] = 8,
    learning_rate: Annotated[float, Option(min=1e-9, max=1)] = 8e-4,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Adapt a language model to your text with LoRA, and store it as a new model."""
    from ..training.finetune import finetune

    with _progress() as progress:
        made = finetune(
            model,
            name,
            data,
            tidy=tidy,
            steps=steps,
            batch_size=batch_size,
            rank=rank,
            learning_rate=learning_rate,
            seed=seed,
            device=device,
            progress=progress,
        )
    print(made.folder)
    print(f"To give it an HMM of its own, run: foreword distill --model {name} --name NAME", file=sys.stderr)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int, str], None]]:
    """Bars on a terminal, and a line every ten seconds in a log."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console, tasks, last = Console(stderr=True), dict[str, TaskID](), dict[str, float]()
    bars = Progress(*Progress.get_default_columns(), "{task.fields[note]}", console=console)

    def report(stage: str, done: int, total: int, note: str) -> None:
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
