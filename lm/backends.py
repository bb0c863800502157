"""Chooses what runs a stored model's network: `transformers`, or llama.cpp for a GGUF file."""

from pathlib import Path

import torch

from ..store.card import StoredModel
from ..utils.settings import Precision
from .language_model import HuggingFaceModel, LoadedModel
from .pretrained import source_of


def is_gguf(stored: StoredModel) -> bool:
    return Path(source_of(stored).base).is_file()


def load_language_model(
    stored: StoredModel, device: torch.device, precision: Precision | None = None
) -> LoadedModel:
    """`precision` outranks the setting. A GGUF file has its own."""
    if not is_gguf(stored):
        return HuggingFaceModel.load(stored, device, precision)
    from .gguf.model import GgufModel  # which needs an extra

    return GgufModel(Path(stored.card.base), device)
