"""Makes a row of the tables in docs/augment.md. Unlike `foreword augment`, it trains each baseline once.

    python scripts/augment_tables.py RUNS.jsonl '{"task": "nli", "data": "snli", "fraction": 0.01}' - N1 N2,N3

The JSON holds flags of `foreword augment`. Each further argument is a column: the rules that are on, or `-`
for none. Every run is added to RUNS.jsonl, and one that is there already is not made again.
"""

import json
import sys
import time
from pathlib import Path
from statistics import fmean, stdev

import torch
from foreword.training.augment.fitting import fit
from foreword.training.augment.rulebook import Rulebook
from foreword.training.augment.study import Study
from foreword.training.flags import Augmenting


def run(study: Study, column: str, seed: int) -> dict[str, object]:
    book = None if column == "-" else Rulebook.of(study.flags.task, None, column.split(","))
    model, split, started = (
        study.model(book, study.flags.rho_scale[0], seed),
        study.split(seed),
        time.monotonic(),
    )
    curve = list[float | None]()
    fit(
        model,
        split.train,
        split.held_out,
        study.plan(split, seed),
        {},
        lambda _, it, __: curve.append(it.get("held_out")),
    )
    test = model.score(study.rows(study.data.test))
    return {
        "test": test,
        "held_out": [round(it, 2) for it in curve if it],
        "seconds": round(time.monotonic() - started),
    }


def main(runs: Path, given: dict, columns: list[str]) -> None:
    torch.set_flush_denormal(True)
    paths = {"data": Path(given["data"]), "related": [Path(it) for it in given.get("related", [])]}
    study = Study(Augmenting(**given | paths | {"name": "table"}).settled(), torch.device("cpu"))
    seeds = range(study.flags.seed, study.flags.seed + given.pop("seeds", 1))
    runs.touch()
    for column in columns:
        scores = []
        for seed in seeds:
            key, known = [given, column, seed], map(json.loads, runs.read_text().splitlines())
            if not (found := next((it for it in known if it["run"] == key), None)):
                found = {"run": key} | run(study, column, seed)
                with runs.open("a") as file:
                    print(json.dumps(found), file=file)
            scores.append(found["test"])
        print(column, f"{fmean(scores):.2f}", f"± {stdev(scores):.2f}" if len(scores) > 1 else "", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:])
