"""Which examples a run trains on, holds out and is tested on."""

import random
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ...errors import InvalidFile, InvalidRequest
from ...utils.files import read_text
from .examples import Example, TaskName, examples_in

# A fraction is of the published training set, where a file has its name and may hold only a part of it.
_PUBLISHED = {"snli_1.0_train": 549_367, "train-v1.1": 87_599}
_ROLES = {"train": "train|training", "dev": "dev|valid|validation|testa", "test": "test|testb"}
_LEAST, _HELD_OUT = 10, 1_000  # examples to train on; examples drawn from a development file
_ENOUGH = 400  # held out. A few dozen would pick the epoch by luck.


@dataclass(frozen=True)
class Data:
    train: list[Example]
    dev: list[Example]  # may be empty
    test: list[Example]
    full_size: int

    def sample(self, fraction: float | None, seed: int) -> tuple[list[Example], list[Example]]:
        """(to train on, held out). With no development file, a tenth of the sample is held out, and
        examples that were not drawn fill that up."""
        count = len(self.train) if fraction is None else round(fraction * self.full_size)
        if not _LEAST <= count <= len(self.train):
            share = f"{fraction:g} of {self.full_size:,} is {count:,} examples, and " if fraction else ""
            message = (
                f"{share}the data has {len(self.train):,} to train on; a run needs from {_LEAST} to that many"
            )
            raise InvalidRequest(message, "fraction" if fraction else "data")
        mixed = _shuffled(self.train, seed)
        drawn, spare = mixed[:count], mixed[count:]
        if self.dev:
            return drawn, _shuffled(self.dev, seed)[: max(_HELD_OUT, len(self.dev) * count // self.full_size)]
        train, held_out = _parted(drawn)
        return train, held_out + spare[: max(_ENOUGH - len(held_out), 0)]


def read_data(
    task: TaskName, path: Path, test: Path | None, full_size: int | None, limit: int | None
) -> Data:
    """A folder's files are known by their names. With no test file, a fixed tenth is set apart."""
    files = _files_in(path) if path.is_dir() else {"train": path}
    if test:
        files["test"] = test
    elif "test" not in files and "dev" in files:  # as with SQuAD, whose test set is hidden
        files["test"] = files.pop("dev")
    if test and "dev" in files and files["dev"].resolve() == test.resolve():
        del files["dev"]
    found = {role: examples_in(task, read_text(file), str(file)) for role, file in files.items()}
    full_size = full_size or published_size(files["train"].name) or len(found["train"])
    if "test" not in found:
        found["train"], found["test"] = _parted(_shuffled(found["train"], 0))
    tested = _shuffled(found["test"], 0)[:limit] if limit else found["test"]
    return Data(found["train"], found.get("dev", []), tested, full_size)


def published_size(filename: str) -> int | None:
    return next((size for start, size in _PUBLISHED.items() if filename.startswith(start)), None)


def _files_in(folder: Path) -> dict[str, Path]:
    files = {}
    for role, words in _ROLES.items():
        pattern = re.compile(rf"(?!\.)(.*[^a-z])?({words})([^a-z].*)?")
        found = sorted(it for it in folder.iterdir() if it.is_file() and pattern.fullmatch(it.name.lower()))
        if len({path.name.removesuffix(".gz").rpartition(".")[0] for path in found}) > 1:
            raise InvalidFile(f"{folder} has several {role} files: {', '.join(path.name for path in found)}")
        if found:  # several are one set in several forms, as in SNLI's own archive
            files[role] = found[0]
    if "train" not in files:
        raise InvalidFile(f"{folder} has no file with 'train' in its name")
    return files


def _groups(examples: list[Example]) -> list[list[Example]]:
    """The questions on one paragraph stay together."""
    return [list(group) for _, group in groupby(examples, lambda it: it.get("context") or id(it))]


def _shuffled(examples: list[Example], seed: int) -> list[Example]:
    random.Random(seed).shuffle(groups := _groups(examples))
    return [example for group in groups for example in group]


def _parted(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    groups = _groups(examples)
    groups = groups if len(groups) >= _LEAST else [[example] for example in examples]
    last = sum(map(len, groups[-max(len(groups) // 10, 1) :]))
    return examples[:-last], examples[-last:]
