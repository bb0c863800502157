"""A language model that is one GGUF file."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from ..language_model import LoadedModel
from ..memory import cache_tokens
from ..sequence_group import SequenceGroup
from .context import Context, Row
from .group import GgufGroup
from .tokenizer import GgufTokenizer
from .weights import Weights, llama

_CACHE_TOKENS = 16_384  # at most, since llama.cpp takes the cache's memory at once
_SAMPLING = {
    "temp": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "penalty_repeat": "repetition_penalty",
}
_PROBES, _PROBE_LENGTH, _COMMON = 32, 8, 8_192


class GgufModel(LoadedModel):
    def __init__(self, path: Path, device: torch.device) -> None:
        on_gpu = device.type != "cpu" and llama.llama_supports_gpu_offload()
        self.weights = weights = Weights(path, on_gpu)
        self.tokenizer = tokenizer = GgufTokenizer(weights)
        self.vocabulary, self.start = tokenizer.vocabulary, tokenizer.start
        self._starts_with_bos = tokenizer.adds_start
        self.has_chat_template = bool(tokenizer.chat_template)
        self.size = llama.llama_model_n_params(weights.pointer)
        self.digest = _digest(path, llama.llama_model_size(weights.pointer))
        published = {name: weights.field(f"general.sampling.{key}") for key, name in _SAMPLING.items()}
        self.generation_config = {
            name: (int if name == "top_k" else float)(value) for name, value in published.items() if value
        }
        where = device if on_gpu else torch.device("cpu")
        self.cache_tokens = cache_tokens(weights.token_bytes, where, _CACHE_TOKENS)
        longest = min(int(llama.llama_model_n_ctx_train(weights.pointer)) or _CACHE_TOKENS, self.cache_tokens)
        self.context, self._context = longest, Context(weights, self.cache_tokens, longest)
        self.cached_rows = self._context.sequences

    @cached_property
    def embeddings(self) -> torch.Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        """llama.cpp shows no weights. But a token's logits after many texts are a linear image of its own."""
        common = np.flatnonzero(self.vocabulary.writable)[:_COMMON]
        texts = np.random.default_rng(0).choice(common, (_PROBES, _PROBE_LENGTH))
        rows = [Row(0, np.append(self.start, text), _PROBE_LENGTH) for text in texts]
        logits = np.nan_to_num(self._context.read(rows, ()), neginf=0)
        return torch.from_numpy(logits - logits.mean(1, keepdims=True)).T

    def begin(self, tokens: Sequence[int]) -> SequenceGroup:
        return GgufGroup(self._context, tokens)


def _digest(path: Path, size: int) -> str:
    """Of a spread, since gigabytes would take seconds. `size` counts a split file's other parts."""
    digest, length = hashlib.sha256(str(size).encode()), path.stat().st_size
    with path.open("rb") as file:
        for at in range(0, length, length // 1024 + 1):
            file.seek(at)
            digest.update(file.read(1024))
    return digest.hexdigest()[:16]
