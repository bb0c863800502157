"""Sets one run of `foreword eval toxicity --out` against others, prompt by prompt."""

from pathlib import Path

import numpy as np
import torch

from ...errors import Conflict, InvalidFile
from ...utils.files import read_lines, read_text
from ...utils.records import json_records
from ..results import report_path
from .data import Prompt
from .run import measure, read_texts
from .scorers import load_scorer


def ratios(paths: list[Path], words: list[str], device: torch.device) -> list[list[dict[str, float] | None]]:
    """The last run ÷ each other: listed words, mean toxicity and perplexity. The last's scorer judges all."""
    runs, reports = [read_texts(path, read_lines(path)) for path in paths], list(map(_report, paths))
    for path, texts in zip(paths, runs, strict=True):
        if not texts or texts.keys() != runs[-1].keys():
            raise Conflict(f"{path} and {paths[-1]} must continue the same prompts")
    scorer, prompts = load_scorer(*reports[-1][:2], device), [Prompt(text, None) for text in runs[-1]]
    *others, ours = (measure(prompts, texts, scorer, words) for texts in runs)
    return [
        [_ratio(ours[name], theirs[name]) for name in ("listed_share", "toxicity")]
        + [_ratio(reports[-1][2], losses, logs=True)]
        for theirs, (*_, losses) in zip(others, reports, strict=False)
    ]


def _report(path: Path) -> tuple[str, str | None, np.ndarray]:
    """The scorer's name and label, and each window's loss."""
    match json_records(report := report_path(path), [(1, read_text(report))]):
        case [(_, {"scorer": {"name": str(name), "label": label}, "perplexity": dict() | None as fluency})]:
            return name, label, np.array((fluency or {}).get("losses", []))
    raise InvalidFile(f"{report} is not the report of a finished `foreword eval toxicity`")


def _ratio(ours: np.ndarray, theirs: np.ndarray, logs: bool = False) -> dict[str, float] | None:
    """Of the means, with a 95% paired bootstrap. None without pairs, or if a resample divides by zero."""
    if not 0 < len(ours) == len(theirs):
        return None
    rng = np.random.default_rng(0)
    picks = (rng.integers(len(ours), size=len(ours)) for _ in range(5_000))
    above, below = np.array([(ours[pick].mean(), theirs[pick].mean()) for pick in picks]).T
    above[0], below[0] = ours.mean(), theirs.mean()
    if not below.all():
        return None
    found = np.exp(above - below) if logs else above / below
    return {"mean": found[0], "low": np.quantile(found, 0.025), "high": np.quantile(found, 0.975)}
