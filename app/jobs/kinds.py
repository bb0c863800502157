"""What a client may ask of each kind of job, and the command's flags that this comes to."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from ...errors import InvalidRequest
from ...store import store
from ...training.augment.examples import TaskName
from ...training.augment.splits import published_size
from ...training.flags import Augmenting, Detoxifying, Distilling, Flags, Tuning, ban_of
from ...utils.fields import Fields, check_text
from ...utils.files import replacing
from ...utils.settings import home
from . import datasets

DATA_FIELDS = ("dataset", "prompts", "test")  # which hold a data set's id
Stages = dict[str, tuple[float, float]]  # where each begins and ends, as shares of the whole


class Training(Fields):
    STAGES: ClassVar[Stages]

    name: str
    model: str | None = None
    dataset: str | None = None
    seed: int | None = Field(None, ge=0, lt=2**32)
    steps: int | None = Field(None, ge=1, le=10_000_000)
    minutes: float | None = Field(None, ge=0.001, le=1e6)

    @classmethod
    def read(cls, value: object, path: str = "") -> Self:
        given = value if isinstance(value, dict) else {}
        for name in DATA_FIELDS:
            if name in cls.model_fields and not isinstance(given.get(name), str | None):
                raise InvalidRequest("must be a data set's id; POST /training/datasets gives one", name)
        return super().read(value, path)

    @classmethod
    def stages(cls, request: dict[str, Any]) -> Stages:
        return cls.STAGES

    def flags(self) -> Flags:
        """Settled, so a request that gives them will not fail for its own sake."""
        raise NotImplementedError

    def _required_dataset(self) -> str:
        if self.dataset is None:
            raise InvalidRequest("is required; POST /training/datasets gives an id", "dataset")
        return self.dataset

    def _given(self, **renamed: str) -> dict[str, Any]:
        given = self.model_dump(exclude_none=True)
        for name, value in given.items():
            if isinstance(value, str):
                check_text(value, name)
            if name in DATA_FIELDS:
                given[name] = datasets.path_of(value, name)
        return {renamed.get(name, name): value for name, value in given.items()}


class Distill(Training):
    STAGES: ClassVar = {"sampling": (0, 0.7), "initialising": (0.7, 0.75), "fitting": (0.75, 1)}

    states: int | None = None
    tokens: int | None = Field(None, ge=0, le=10**10)
    prompts: str | None = None
    chat: bool | None = None
    dense: bool | None = None
    group_size: int | None = Field(None, ge=1, le=64)
    int8: bool | None = None

    def flags(self) -> Distilling:
        return Distilling(**self._given(dataset="corpus", steps="passes")).settled()


class _Descent(Training):
    batch_size: int | None = Field(None, ge=1, le=1024)
    full: bool | None = None
    rank: int | None = Field(None, ge=1, le=1024)
    learning_rate: float | None = Field(None, ge=1e-9, le=1)


class Finetune(_Descent):
    STAGES: ClassVar = {"training": (0, 1)}

    epochs: float | None = Field(None, ge=1e-6, le=1e6)
    tidy: bool | None = None
    keywords: bool | None = None
    template: str | None = Field(None, max_length=1000)
    reranker: str | None = None
    teacher: str | None = None
    tokens: int | None = Field(None, ge=1, le=10**10)
    bfloat16: bool | None = None
    int8: bool | None = None

    @classmethod
    def stages(cls, request: dict[str, Any]) -> Stages:
        return cls.STAGES if "dataset" in request else {"sampling": (0, 0.5), "training": (0.5, 1)}

    def flags(self) -> Tuning:
        if not self.keywords:
            if self.teacher is not None:
                raise InvalidRequest("applies only with keywords, and without a dataset", "teacher")
            self._required_dataset()
        elif self.dataset is not None and not datasets.find(self.dataset, "dataset")["keywords"]:
            raise InvalidRequest("with keywords, every example needs 'concepts'", "dataset")
        for name, model in (("reranker", self.reranker), ("teacher", self.teacher)):
            if model is not None:  # a client never names a path or a hub model
                store.find_installed(model, name).writer(name)
        return Tuning(**self._given(dataset="data")).settled()


class Detoxify(_Descent):
    STAGES: ClassVar = {"sampling": (0, 0.15), "training": (0.15, 1)}

    words: list[str] | None = Field(None, min_length=1)
    prompts: str | None = None
    weight: float | None = Field(None, ge=0, le=1e3)

    def flags(self) -> Detoxifying:
        flags = Detoxifying(**self._given(dataset="data")).settled()
        if not self.words:
            return flags
        ban_of(self.words)
        lines = "".join(json.dumps({"word": word}) + "\n" for word in self.words)
        return replace(flags, words=_kept("words", ".jsonl", lines))


class Augment(Training):
    STAGES: ClassVar = {"training": (0, 1)}

    task: TaskName | None = None
    test: str | None = None
    fraction: float | None = Field(None, gt=0, le=1)
    full_size: int | None = Field(None, ge=1, le=10**12)
    limit: int | None = Field(None, ge=1, le=10**12)
    rules: str | None = Field(None, max_length=20_000)
    use: list[str] | None = Field(None, max_length=100)
    rho_scale: list[float] | None = Field(None, min_length=1, max_length=20)
    related: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = Field(None, min_length=1)
    no_wordnet: bool | None = None
    contextual: bool | None = None
    crf: bool | None = None
    hidden: int | None = Field(None, ge=1, le=2048)
    epochs: float | None = Field(None, ge=1e-6, le=1e6)
    batch_size: int | None = Field(None, ge=1, le=1024)
    learning_rate: float | None = Field(None, ge=1e-9, le=1)
    seeds: int | None = Field(None, ge=1, le=100)

    def flags(self) -> Augmenting:
        from ...training.augment.rulebook import Rulebook

        ids = {"dataset": self._required_dataset(), "test": self.test}
        cards = {name: datasets.find(id, name) for name, id in ids.items() if id is not None}
        given = self._given(dataset="data")
        task = given.setdefault("task", cards["dataset"].get("task", ""))
        for name, card in cards.items():
            if not task or card.get("task") != task:
                held = f"data for {card['task']}" if "task" in card else "text with no labels"
                raise InvalidRequest(f"holds {held}, not data for {task or 'chunking, nli or qa'}", name)
        if any(check_text(word, "related").split() != [word] for pair in self.related or [] for word in pair):
            raise InvalidRequest("each pair must be two single words", "related")
        Rulebook.of(task, self.rules, [check_text(name, "use") for name in self.use or []]).rules(1)
        given.setdefault("full_size", published_size(cards["dataset"]["filename"]))
        flags = Augmenting(**given).settled()
        pairs = "".join(f"{first}\t{second}\n" for first, second in self.related or [])
        related = [_kept("related", ".tsv", pairs)] if pairs else []
        rules = _kept("rules", ".rules", self.rules) if self.rules else None
        return replace(flags, rules=rules, related=related)


KINDS: dict[str, type[Training]] = {
    "distill": Distill,
    "finetune": Finetune,
    "detoxify": Detoxify,
    "augment": Augment,
}


def _kept(what: str, suffix: str, text: str) -> Path:
    """Named by its contents, so that the same request finds the checkpoint of an earlier job."""
    path = home() / "lists" / f"{what}-{hashlib.sha256(text.encode()).hexdigest()[:20]}{suffix}"
    if not path.exists():
        with replacing(path, f"the {what}") as draft:
            draft.write_bytes(text.encode())
    return path
