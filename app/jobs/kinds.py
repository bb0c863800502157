"""What a client may ask of each kind of job, and the command's flags that this comes to."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from ...decoding import store
from ...errors import InvalidRequest
from ...fields import Fields, check_text
from ...files import replacing
from ...settings import home
from ...training.flags import Detoxifying, Distilling, Tuning, ban_of
from . import datasets


class Training(Fields):
    STAGES: ClassVar[dict[str, tuple[float, float]]]  # where each begins and ends, as shares of the whole

    name: str
    model: str | None = None
    dataset: str | None = None
    seed: int | None = Field(None, ge=0, lt=2**32)
    steps: int | None = Field(None, ge=1, le=10_000_000)
    minutes: float | None = Field(None, ge=0.001, le=1e6)

    def flags(self) -> Any:
        """Settled, so a request that gives them will not fail for its own sake."""
        raise NotImplementedError

    def _given(self, **renamed: str) -> dict[str, Any]:
        given = self.model_dump(exclude_none=True)
        for name, value in given.items():
            if isinstance(value, str):
                check_text(value, name)
            if name in ("dataset", "prompts"):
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

    def flags(self) -> Tuning:
        if self.dataset is None:
            raise InvalidRequest("is required; POST /training/datasets gives an id", "dataset")
        if self.keywords and not datasets.find(self.dataset, "dataset")["keywords"]:
            raise InvalidRequest("with keywords, every example needs 'concepts'", "dataset")
        if self.reranker is not None:
            store.find_installed(self.reranker, "reranker")
        return Tuning(**self._given(dataset="data")).settled()


class Detoxify(_Descent):
    STAGES: ClassVar = {"sampling": (0, 0.15), "training": (0.15, 1)}

    words: list[str] | None = Field(None, min_length=1)
    prompts: str | None = None
    weight: float | None = Field(None, ge=0, le=1e3)

    def flags(self) -> Detoxifying:
        flags = Detoxifying(**self._given(dataset="data")).settled()
        return replace(flags, words=_list_file(self.words) if self.words else None)


KINDS: dict[str, type[Training]] = {"distill": Distill, "finetune": Finetune, "detoxify": Detoxify}


def _list_file(words: list[str]) -> Path:
    """Named by its contents, so that the same request finds the checkpoint of an earlier job."""
    ban_of(words)
    content = "".join(json.dumps({"word": word}) + "\n" for word in words).encode()
    path = home() / "lists" / f"words-{hashlib.sha256(content).hexdigest()[:20]}.jsonl"
    if not path.exists():
        with replacing(path, "the words") as draft:
            draft.write_bytes(content)
    return path
