"""A causal language model as decoding sees it: a vocabulary, and next-token logits over a KV cache."""

import inspect
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch

from ..constraints.tokens.vocabulary import Vocabulary
from ..errors import InvalidRequest
from .pretrained import start_token
from .spelling import vocabulary_of


class Run(Protocol):
    """Texts that grow from one prompt. It begins with one row."""

    logits: np.ndarray  # [rows, V]

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new row i is the old row `parents[i]` followed by `tokens[i]`."""


class LanguageModel(Protocol):
    vocabulary: Vocabulary
    context: int | None  # most tokens in a prompt and its completion

    def encode(self, prompt: str, chat: bool) -> tuple[str, list[int]]:
        """The text that the completion follows, and the tokens that the model reads."""
        ...

    def begin(self, tokens: Sequence[int]) -> Run: ...


class HuggingFaceModel:
    def __init__(self, network: Any, tokenizer: Any, starts_with_bos: bool = False) -> None:
        self.network, self.tokenizer, self._starts_with_bos = network, tokenizer, starts_with_bos
        self.vocabulary = vocabulary_of(network, tokenizer)
        self.context: int | None = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self.start = start_token(network, tokenizer)

    def encode(self, prompt: str, chat: bool) -> tuple[str, list[int]]:
        if chat:
            if not self.tokenizer.chat_template:
                raise InvalidRequest("this model has no chat template", "chat")
            messages = [{"role": "user", "content": prompt}]
            text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            return text, self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        tokens = self.tokenizer.encode(prompt, verbose=False)
        if not tokens or (self._starts_with_bos and tokens[0] != self.start):
            tokens = [self.start, *tokens]
        return prompt, tokens

    def begin(self, tokens: Sequence[int]) -> Run:
        return _CachedRun(self.network, tokens)


class _CachedRun:
    def __init__(self, network: Any, prompt: Sequence[int]) -> None:
        self._network, self._cache = network, None
        trims = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._options = {"logits_to_keep": 1} if trims else {}
        self.logits = self._read([list(prompt)])

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        if self._cache is not None and list(parents) != list(range(len(self.logits))):
            self._cache.reorder_cache(torch.tensor(parents, device=self._network.device))
        self.logits = self._read([[token] for token in tokens])

    @torch.inference_mode()
    def _read(self, rows: list[list[int]]) -> np.ndarray:
        tokens = torch.tensor(rows, device=self._network.device)
        output = self._network(input_ids=tokens, cache=self._cache, use_cache=True, **self._options)
        self._cache = output.cache
        return output.logits[:, -1].float().cpu().numpy()
