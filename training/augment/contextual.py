"""Word vectors that depend on their sentence: a frozen encoder, in ELMo's place."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from cachetools import LRUCache

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_KEPT_BYTES = 4 << 30  # the encoder costs far more than an epoch, so each text passes through it once


class Contextual:
    """A word's vector is the mean over its pieces and over the encoder's layers."""

    def __init__(self, network: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase", keep: bool) -> None:
        self._network, self._tokenizer, self.width = network, tokenizer, network.config.hidden_size
        self._window = min(getattr(network.config, "max_position_embeddings", 512), 512) - 4
        self._kept = LRUCache[tuple[str, ...], np.ndarray](_KEPT_BYTES, getsizeof=lambda it: it.nbytes)
        self._keep, self._lock = keep, threading.Lock()

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """[len(words), width]."""
        with self._lock:
            if (vectors := self._kept.get(tuple(words))) is None:
                vectors = self._computed(words)
                if self._keep:
                    self._kept[tuple(words)] = vectors
            return vectors

    @torch.inference_mode()
    def _computed(self, words: Sequence[str]) -> np.ndarray:
        pieces = self._tokenizer([" " + word[:100] for word in words], add_special_tokens=False).input_ids
        flat, states = [piece for its in pieces for piece in its], [torch.zeros(0, self.width)]
        marks = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        before, after = ([] if mark is None else [mark] for mark in marks)
        for start in range(0, len(flat), self._window):
            window = flat[start : start + self._window]
            inputs = torch.tensor([before + window + after], device=self._network.device)
            layers = self._network(input_ids=inputs, output_hidden_states=True).hidden_states[1:]
            states.append(torch.cat(layers).mean(0)[len(before) :][: len(window)].cpu())
        states = torch.nn.functional.layer_norm(torch.cat(states), [self.width])
        means = [its.sum(0) / max(len(its), 1) for its in states.split([len(its) for its in pieces])]
        return torch.stack(means).half().numpy()
