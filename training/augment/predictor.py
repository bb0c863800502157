"""A model that `augment` made: its folder, and its predictions."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from ...errors import InvalidFile, cause_of
from ...store import store
from ...utils.files import invalid_file
from .base import Prediction, Shape
from .contextual import Contextual
from .examples import Example
from .model import Lexicon, TaskModel
from .relatedness import Relatedness
from .rulebook import Rulebook
from .vectors import Vectors, load_encoder

FORMAT = 1
_SETTINGS, _WEIGHTS, _RELATED = "predictor.json", "weights.safetensors", "related.json.gz"


def save(model: TaskModel, book: Rulebook, scale: float, folder: Path) -> None:
    """With everything that it needs but a contextual encoder, which the card names."""
    settings = {"format": FORMAT, "shape": asdict(model.network.shape), "rules": asdict(book), "scale": scale}
    settings["contextual"] = model.lexicon.contextual is not None
    (folder / _SETTINGS).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    save_file({name: it.cpu().clone() for name, it in model.network.state_dict().items()}, folder / _WEIGHTS)
    (folder / _RELATED).write_bytes(gzip.compress(json.dumps(model.lexicon.related.pairs()).encode(), 6))
    model.lexicon.vectors.save(folder)


def load(stored: store.StoredModel, device: torch.device) -> TaskModel:
    task, folder = stored.task(), stored.folder or Path()
    # The tokenizers library raises nothing narrower than Exception.
    with invalid_file(f"the model in {folder} is damaged", Exception, shown=cause_of):
        settings = json.loads((folder / _SETTINGS).read_bytes())
        if settings["format"] > FORMAT:
            newer = f"has format {settings['format']}, newer than {FORMAT}"
            raise InvalidFile(f"{folder / _SETTINGS} {newer}; upgrade Foreword")
        contextual = None
        if settings["contextual"]:
            network, tokenizer = load_encoder(stored.card.base, stored.card.revision)
            contextual = Contextual(network.to(device), tokenizer, keep=False)
        related = Relatedness(json.loads(gzip.decompress((folder / _RELATED).read_bytes())))
        rules = Rulebook(**settings["rules"]).rules(settings["scale"])
        lexicon = Lexicon(Vectors.load(folder), contextual, related)
        model = TaskModel(task, Shape(**settings["shape"]), rules, lexicon, device)
        model.network.load_state_dict(load_file(folder / _WEIGHTS))
        return model


def predict(model: TaskModel, inputs: Sequence[Example]) -> list[Prediction]:
    return model.predict([model.network.row(example, model.lexicon.related) for example in inputs])
