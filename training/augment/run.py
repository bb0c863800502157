"""Trains a task's network with and without rules, compares the two, and stores the augmented one."""

import math
from collections.abc import Callable
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from ...errors import InvalidRequest
from ...store import store
from ...utils.progress import Progress, silent
from ..checkpoint import Checkpoint
from ..cluster import Cluster
from ..flags import Augmenting
from ..record import record
from . import predictor
from .fitting import Plan, State, fit
from .model import NETWORKS
from .study import Study


def augment(flags: Augmenting, cluster: Cluster, progress: Progress = silent) -> dict[str, Any]:
    """The report. Only held-out scores choose ρ, the epoch, and the seed whose model is stored."""
    if cluster.size > 1:
        raise InvalidRequest("augment runs in one process; start it without a launcher")
    store.check_name_is_free(flags.name)
    flags = flags.settled()
    study = Study(flags, cluster.device)
    data = {"file": flags.data.name, "sha256": study.digest()}
    checkpoint = Checkpoint(flags.name, [asdict(flags), data])
    runs, seeds = _Runs(study, checkpoint, progress), range(flags.seed, flags.seed + flags.seeds)
    baselines = [runs.tested(None, seed) for seed in seeds]
    tried = {scale: runs.trained(scale, seeds[0])["held_out"] for scale in flags.rho_scale}
    scale = max(tried, key=tried.__getitem__)
    augmented = [runs.tested(scale, seed) for seed in seeds]

    figures = dict[str, float]()
    for side, results in (("baseline", baselines), ("augmented", augmented)):
        scores = [result["test"] for result in results]
        figures |= {side: fmean(scores)} | ({f"{side}_spread": stdev(scores)} if len(scores) > 1 else {})
    model = study.model(scale, 0)
    model.network.load_state_dict(max(augmented, key=lambda result: result["held_out"])["best"])
    given = {name: value for name, value in asdict(flags).items() if name != "task"}
    made = record(["augment", flags.task], given, data, cluster.device, figures | {"rho_scale": scale})
    card = study.base.model_copy(update={"task": flags.task, "made_by": [made]})
    with store.new_model(flags.name, card) as folder:
        predictor.save(model, study.book, scale, folder)
    checkpoint.remove()
    train, held_out = study.data.sample(flags.fraction, flags.seed)
    return {
        **{"model": flags.name, "task": flags.task, "metric": NETWORKS[flags.task].METRIC},
        **made["metrics"],
        "held_out_by_scale": {f"{its:g}": round(score, 4) for its, score in tried.items()},
        "examples": {"train": len(train), "held_out": len(held_out), "test": len(study.data.test)},
        "runs": [
            {"seed": seed, "baseline": round(plain["test"], 4), "augmented": round(ruled["test"], 4)}
            for seed, plain, ruled in zip(seeds, baselines, augmented, strict=True)
        ],
    }


class _Runs:
    """A run is known by its seed and its scale of ρ, which is None for the baseline. None is made twice."""

    def __init__(self, study: Study, checkpoint: Checkpoint, progress: Progress) -> None:
        self._study, self._checkpoint, self._progress = study, checkpoint, progress
        self._saved = {"ended": {}, "running": {}} | checkpoint.load()
        self._count = 2 * study.flags.seeds + len(study.flags.rho_scale) - 1

    def tested(self, scale: float | None, seed: int) -> State:
        if "test" not in (result := self.trained(scale, seed)):
            model = self._study.model(scale, seed)
            model.network.load_state_dict(result["best"])
            result["test"] = model.score(self._study.rows(self._study.data.test))
        return result

    def trained(self, scale: float | None, seed: int) -> State:
        study, flags, ended = self._study, self._study.flags, self._saved["ended"]
        side, key = "augmented" if scale else "baseline", f"{scale} {seed}"
        if key in ended:
            return ended[key]
        train, held_out = map(study.rows, study.data.sample(flags.fraction, seed))
        assert flags.batch_size and flags.learning_rate
        steps = flags.steps or math.ceil((flags.epochs or 0) * math.ceil(len(train) / flags.batch_size))
        seconds = 60 * flags.minutes / self._count if flags.minutes else None
        if seconds and ended:  # the first run sets the steps, so that all are trained alike
            steps, seconds = next(iter(ended.values()))["step"], None
        plan = Plan(steps, seconds, flags.batch_size, flags.learning_rate, seed)
        before = sum(result["step"] for result in ended.values())
        total, note = before + (self._count - len(ended)) * plan.steps, f"{side}, seed {seed}"

        def after_step(step: int, metrics: dict[str, float], state: Callable[[], State]) -> None:
            named = {f"{side}_{name}": value for name, value in metrics.items()}
            self._progress("training", before + step, total, f"{note}, loss {metrics['loss']:.3f}", **named)
            if self._checkpoint.due:
                self._checkpoint.save({"ended": ended, "running": {key: state()}})

        model = study.model(scale, seed)
        ended[key] = fit(model, train, held_out, plan, self._saved["running"].get(key, {}), after_step)
        return ended[key]
