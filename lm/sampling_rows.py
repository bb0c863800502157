"""The rows of many prompts that the sampler extends together, with logits on the network's device."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from . import attention
from .language_model import HuggingFaceModel, LanguageModel
from .sequence_group import cache_argument, forward, takes_cpu_kernels


class GroupedRows:
    """For a CPU: a sequence group for each prompt, whose rows share its keys and values."""

    def __init__(self, lm: LanguageModel, prompts: Sequence[list[int]]) -> None:
        self._groups = [lm.begin(prompt) for prompt in prompts]

    @property
    def logits(self) -> torch.Tensor:
        """[rows, V]. At first there is a row for each prompt."""
        forward(self._groups)
        return torch.cat([torch.from_numpy(group.logits) for group in self._groups])

    def advance(self, parents: torch.Tensor, tokens: torch.Tensor) -> None:
        """The new row i is the old row `parents[i]` followed by `tokens[i]`. Both are on the host."""
        groups, self._groups, first = self._groups, [], 0
        for group in groups:
            last = first + len(group.logits)
            if (its := (parents >= first) & (parents < last)).any():
                group.advance((parents[its] - first).tolist(), tokens[its].tolist())
                self._groups.append(group)
            first = last


class PaddedRows:
    """The same for a GPU: one batch, padded on the left, so a pass has as many launches for any prompts."""

    def __init__(self, network: Any, prompts: Sequence[list[int]]) -> None:
        self._network, self._cache, self._cache_name = network, None, cache_argument(network)
        self._takes = inspect.signature(network.forward).parameters
        tokens = pad_sequence([*map(torch.tensor, prompts)], True, -1, "left").to(network.device)
        self._mask = (tokens >= 0).long()  # [rows, length]
        self._read(tokens.clamp(min=0))

    def advance(self, parents: torch.Tensor, tokens: torch.Tensor) -> None:
        if self._cache is not None and not parents.equal(torch.arange(len(self._mask))):
            self._cache.reorder_cache(rows := parents.to(self._mask.device))
            self._mask = self._mask[rows]
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._read(tokens[:, None].to(self._mask.device))

    def _read(self, tokens: torch.Tensor) -> None:
        positions = (self._mask.cumsum(1)[:, -tokens.shape[1] :] - 1).clamp(min=0)
        options = {"position_ids": positions, "logits_to_keep": 1, self._cache_name: self._cache}
        options = {name: value for name, value in options.items() if name in self._takes}
        output = self._network(tokens, attention_mask=self._mask, use_cache=True, **options)
        self._cache, self.logits = output[self._cache_name], output.logits[:, -1]


@contextmanager
def rows_of(lm: LanguageModel, prompts: Sequence[list[int]]) -> Iterator[GroupedRows | PaddedRows]:
    if not isinstance(lm, HuggingFaceModel) or takes_cpu_kernels(lm.network):
        yield GroupedRows(lm, prompts)
    elif not lm.shares_passes:
        yield GroupedRows(lm, prompts) if lm.network.device.type == "cpu" else PaddedRows(lm.network, prompts)
    else:
        lm.network.set_attn_implementation("sdpa")
        try:
            yield PaddedRows(lm.network, prompts)
        finally:
            lm.network.set_attn_implementation(attention.NAME)
