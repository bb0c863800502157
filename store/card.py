"""What a model is: a folder with its card, `model.json`, and any of the parts named below."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from ..errors import InvalidFile, InvalidRequest

FORMAT = 1
CARD, HMM, ADAPTER = "model.json", "hmm.safetensors", "adapter"
NETWORK = "network"  # fully fine-tuned weights, which stand in for the card's `base`
TaskName = Literal["chunking", "nli", "qa"]


class Card(BaseModel):
    """The contents of `model.json`."""

    format: int = FORMAT
    base: str  # a Hugging Face id or folder, or a GGUF file
    revision: str | None = None
    starts_with_bos: bool = False  # fine-tuning put the start token before every text
    template: str | None = None  # see lm/template.py
    reranker: str | None = None  # the model whose probability picks among finished beams
    defaults: dict[str, Any] = {}  # request fields; those under a decoding mode's name apply to it alone
    best: dict[str, Any] = {}  # the beam search of `eval commongen --preset best`, if not the usual one
    task: TaskName | None = None  # of a model that predicts, and does not write
    made_by: list[dict[str, Any]] = []  # the training steps, oldest first


@dataclass(frozen=True)
class StoredModel:
    name: str
    card: Card
    folder: Path | None = None  # None for a bare Hugging Face model

    def part(self, name: str) -> Path | None:
        return self.folder / name if self.folder and (self.folder / name).exists() else None

    def made(self) -> int | None:
        """Tells apart two models that have had one name, since a name can be freed and used again."""
        return self.folder and (self.folder / CARD).stat().st_mtime_ns

    def writer(self, param: str = "model") -> Self:
        if self.card.task:
            task = self.card.task
            raise InvalidRequest(f"{self.name} is for {task}, and writes no text; use predict", param)
        return self

    def task(self) -> TaskName:
        if not self.card.task:
            raise InvalidRequest(f"{self.name} writes text; predict takes a model that augment made", "model")
        return self.card.task


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise InvalidFile(f"{path} has format {fields['format']}, newer than {FORMAT}; upgrade Foreword")
        return Card.model_validate(fields)
    except InvalidFile:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidFile(f"{path} is damaged: {first['loc'][0]}: {first['msg']}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidFile(f"{path} is damaged: {error!r}") from error
