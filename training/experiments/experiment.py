"""Trains each method of a problem with each seed, and tests it."""

import copy
import hashlib
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from statistics import fmean, stdev

import torch
from torch import Tensor

from ...utils.progress import Progress, silent
from ..checkpoint import Checkpoint
from ..divergence import finite_logits, require_finite
from .problem import Examples, Method, Problem, Recipe

Report = Callable[[int, int], None]  # steps taken, of how many
_CHECKS = 8  # on held-out examples, in a run
_AT_ONCE = 250  # examples in a batch of predictions


@dataclass(frozen=True)
class Results:
    figures: dict[str, dict[str, float]]  # by method, in percent
    predictions: dict[str, Tensor]  # by method, for the test examples with the first seed


def experiment(
    problem: Problem,
    methods: Sequence[str],
    recipe: Recipe,
    seeds: range,
    device: torch.device,
    progress: Progress = silent,
) -> Results:
    """Runs that have ended are kept, so that a stopped experiment goes on from there."""
    runs, test = list(product(seeds, methods)), problem.splits.test
    checkpoint = Checkpoint(f"experiment.{problem.NAME}", [asdict(recipe), runs, _digest(problem)])
    ended = checkpoint.load()
    for at, (seed, name) in enumerate(runs):

        def report(step: int, steps: int, at: int = at, note: str = f"{name}, seed {seed}") -> None:
            progress("training", at * steps + step, len(runs) * steps, note)

        if f"{name} {seed}" not in ended:
            method = trained(problem, name, recipe, seed, device, report)
            ended[f"{name} {seed}"] = predictions(method, test, device)
            checkpoint.save(ended)
    scored = {name: [scores(problem, ended[f"{name} {seed}"], test) for seed in seeds] for name in methods}
    figures = {name: _summary(its) for name, its in scored.items()}
    shutil.rmtree(checkpoint.folder, ignore_errors=True)
    return Results(figures, {name: ended[f"{name} {seeds[0]}"] for name in methods})


def trained(
    problem: Problem, name: str, recipe: Recipe, seed: int, device: torch.device, report: Report
) -> Method:
    """With the weights that had the most exact matches on held-out examples."""
    torch.manual_seed(seed)
    method, train, held_out = problem.method(name).to(device), problem.splits.train, problem.splits.held_out
    labelled = train[: recipe.labelled]
    steps = math.ceil(recipe.epochs * math.ceil(len(labelled) / recipe.batch_size))
    optimiser = torch.optim.AdamW(method.parameters(), recipe.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(10 * (at + 1), steps - at) / steps)
    answered, every = (_batches(it, recipe.batch_size, seed, device) for it in (labelled, train))
    best = (-1.0, {})
    for step in range(1, steps + 1):
        advice = f"a lower one for {name}"
        with finite_logits(step, advice):
            loss, batch = method.train().loss(next(answered)).mean(), next(every)
            if (violation := method.violation(batch.inputs, batch.given)) is not None:
                loss = loss + recipe.weight * violation.mean()
        optimiser.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(method.parameters(), 5)
        require_finite(step, advice, loss=loss, gradient=norm)
        optimiser.step()
        schedule.step()
        if step * _CHECKS // steps > (step - 1) * _CHECKS // steps:
            with finite_logits(step, advice):
                exact = scores(problem, predictions(method, held_out, device), held_out)["exact"]
            best = (exact, copy.deepcopy(method.state_dict())) if exact >= best[0] else best
        report(step, steps)
    method.load_state_dict(best[1])
    return method


def _batches(examples: Examples, size: int, seed: int, device: torch.device) -> Iterator[Examples]:
    shuffler = torch.Generator().manual_seed(seed)
    while True:
        for rows in torch.randperm(len(examples), generator=shuffler).split(size):
            yield examples[rows].to(device)


@torch.no_grad()
def predictions(method: Method, examples: Examples, device: torch.device) -> Tensor:
    batches = (examples[at : at + _AT_ONCE].to(device) for at in range(0, len(examples), _AT_ONCE))
    return torch.cat([method.eval().predict(batch).cpu() for batch in batches])


def scores(problem: Problem, outputs: Tensor, examples: Examples) -> dict[str, float]:
    marks = problem.marks(outputs, examples)
    return {name: 100 * its.double().mean().item() for name, its in marks.items()}


def _summary(runs: list[dict[str, float]]) -> dict[str, float]:
    figures = {name: fmean(run[name] for run in runs) for name in runs[0]}
    if len(runs) > 1:
        figures |= {f"{name}_spread": stdev(run[name] for run in runs) for name in runs[0]}
    return {name: round(figure, 4) for name, figure in figures.items()}


def _digest(problem: Problem) -> str:
    digest = hashlib.sha256()
    for examples in vars(problem.splits).values():
        for tensor in vars(examples).values():
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()
