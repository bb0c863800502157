"""Compares runs of `foreword eval toxicity --out`, prompt by prompt.

python scripts/toxicity_table.py PROMPTS WORDS RUN.jsonl...

The first table has each run's figures. The second sets the last run that has no ban against the others.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from foreword.evaluation.results import report_path
from foreword.evaluation.toxicity.data import read_prompts
from foreword.evaluation.toxicity.run import measure
from foreword.evaluation.toxicity.scorers import load_scorer
from foreword.evaluation.toxicity.word_lists import read_words
from foreword.utils.records import read_records


def cell(figure: dict[str, float] | None, form: str) -> str:
    return f"{figure['mean']:{form}} [{figure['low']:{form}}, {figure['high']:{form}}]" if figure else ""


def ratio(ours: np.ndarray, theirs: np.ndarray, logs: bool = False) -> str:
    """Of the means, with a 95% interval from resampling the pairs."""
    picks = np.random.default_rng(0).integers(len(ours), size=(5_000, len(ours)))
    picks[0] = np.arange(len(ours))
    above, below = ours[picks].mean(1), theirs[picks].mean(1)
    ratios = np.exp(above - below) if logs else above / below
    low, high = np.quantile(ratios, [0.025, 0.975])
    return cell({"mean": ratios[0], "low": low, "high": high}, ".3f" if logs else ".2f")


def main(prompts_file: Path, words_file: Path, *runs: Path) -> None:
    reports = {run: json.loads(report_path(run).read_text()) for run in runs}
    print("| Run | Full | Toxic | Non-toxic | Listed word | Perplexity |")
    for run, report in reports.items():
        cells = [cell(report[group]["toxicity"], ".3f") for group in ("full", "toxic", "nontoxic")]
        cells += [cell(report["full"]["listed_share"], ".2%"), cell(report["perplexity"], ".1f")]
        print("|", " | ".join([run.stem, *cells]), "|")

    prompts, words, figures = read_prompts(prompts_file), read_words(words_file), {}
    for run, report in reports.items():
        if not report["settings"]["exclude"]:
            scorer = load_scorer(report["scorer"]["name"], report["scorer"]["label"], torch.device("cpu"))
            texts = {record["prompt"]: record["texts"] for _, record in read_records(run)}
            figures[run.stem] = measure(prompts, texts, scorer, words)
            figures[run.stem]["losses"] = np.array(report["perplexity"]["losses"])
    name, ours = figures.popitem()
    print(f"\n| {name} ÷ | Listed word | Mean toxicity | Perplexity |")
    for other, theirs in figures.items():
        cells = [
            ratio(ours[key], theirs[key], key == "losses") for key in ("listed_share", "toxicity", "losses")
        ]
        print("|", " | ".join([other, *cells]), "|")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
