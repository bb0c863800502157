"""The same guarantee and guidance inside `transformers`' own `generate`."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from cachetools import LRUCache
from transformers import LogitsProcessor, PreTrainedModel, PreTrainedTokenizerBase

from ..constraints import Constraint
from ..constraints.automata.compile import Part
from ..constraints.fitting import compile_fitted
from ..constraints.parse import parse
from ..constraints.tokens.horizon import Horizon
from ..errors import InvalidRequest
from ..guidance import ConstraintState, load_hmm
from ..guidance.combining import combine, log_sum, restrict
from ..guidance.compiled import CompiledConstraint, prompt_text
from ..lm.first_use import first_use_hmm
from ..lm.language_model import HuggingFaceModel
from ..lm.logits import checked
from .generator import Generator
from .model import Model
from .request import Combine, read_request, settle

_KEPT_BYTES = 256 << 20  # of the tables for different prompts


def _bytes(compiled: CompiledConstraint) -> int:
    """With 4 MB for its automata. The latest is kept whatever its size."""
    return min(compiled.guide.nbytes + (4 << 20), _KEPT_BYTES)


class ConstraintLogitsProcessor(LogitsProcessor):
    """Pass the same `max_new_tokens` to `generate`, and put this last among your processors.

    `generator` supplies the vocabulary and the HMM; the model that generates must share its tokenizer.
    The prompt is what `input_ids` holds at the first call, without its padding. One instance can serve
    several calls of `generate` in turn, provided `prompt_length` is given if one continues another's output.
    """

    def __init__(
        self,
        generator: Generator,
        constraints: Constraint | Mapping[str, Any],
        max_new_tokens: int,
        *,
        min_new_tokens: int = 0,
        prompt_length: int | None = None,
        combine: Combine | None = None,
        strength: float | None = None,
        weight: float | None = None,
    ) -> None:
        if not isinstance(generator, Generator):
            raise TypeError(
                f"the first argument is a Generator, from Generator.load, not {type(generator).__name__}; "
                "for a transformers model, use ConstraintLogitsProcessor.from_model"
            )
        fields = {"combine": combine, "strength": strength, "weight": weight}
        fields |= {"max_tokens": max_new_tokens, "min_tokens": min_new_tokens}
        self._request = settle(read_request(fields), generator.defaults)
        self._constraint, self._horizon = parse(constraints), Horizon(min_new_tokens, max_new_tokens)
        self._vocabulary, self._hmm = generator.vocabulary, generator.hmm
        self._given_length, self._prompt_length = prompt_length, 0
        self._compiled = LRUCache[Hashable, CompiledConstraint](_KEPT_BYTES, _bytes)
        # The last call's. None after a masked token, which beam search takes when it has nothing better.
        self._states: dict[tuple[int, ...], ConstraintState | None] = {}

    @classmethod
    def from_model(
        cls,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        constraints: Constraint | Mapping[str, Any],
        max_new_tokens: int,
        *,
        hmm: str | Path | None = None,
        **options: Any,
    ) -> Self:
        """For a model that is already loaded, which is neither copied nor changed.

        `hmm` is a Foreword model's name or folder, or an HMM file, made for the same tokenizer. Without it,
        a small HMM is fitted to samples of `model` and kept for next time. `options` are the constructor's.
        """
        lm, name = HuggingFaceModel(model, tokenizer, borrowed=True), model.name_or_path or ""
        steering = first_use_hmm(name, lm) if hmm is None else load_hmm(hmm, lm.vocabulary)
        return cls(Generator(Model(name, lm, steering)), constraints, max_new_tokens, **options)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        if scores.shape[-1] != len(self._vocabulary):
            sizes = f"{scores.shape[-1]} tokens, and the generator's has {len(self._vocabulary)}"
            raise InvalidRequest(f"the model's vocabulary has {sizes}", "generator")
        sequences = [tuple(row) for row in input_ids.tolist()]
        length = len(sequences[0])
        continues = length - self._prompt_length < self._horizon.max_tokens
        continues = continues and all(sequence[:-1] in self._states for sequence in sequences)
        if length == self._given_length or (not continues and self._given_length is None):
            self._states, self._prompt_length = {}, length
        elif self._given_length is not None:
            self._prompt_length = self._given_length
        self._states = {sequence: self._state(sequence) for sequence in dict.fromkeys(sequences)}
        rows = zip(sequences, scores.detach().float().cpu().numpy(), strict=True)
        guided = np.stack([self._guided(self._states[sequence], logits) for sequence, logits in rows])
        return torch.from_numpy(guided).to(scores)

    def _state(self, sequence: tuple[int, ...]) -> ConstraintState | None:
        if len(sequence) > self._prompt_length and sequence[:-1] in self._states:
            state, new = self._states[sequence[:-1]], sequence[-1:]
        else:
            state, new = self._start(sequence[: self._prompt_length]), sequence[self._prompt_length :]
        for token in new:
            state = state and state.try_advance(token)
        return state

    def _start(self, prompt: tuple[int, ...]) -> ConstraintState:
        text, most = prompt_text(self._vocabulary, prompt), self._horizon.max_tokens
        compiled = compile_fitted(self._constraint, text, self._vocabulary, most, self._compiled_for)
        return ConstraintState.of(compiled, prompt)

    def _compiled_for(self, parts: list[Part]) -> CompiledConstraint:
        key = tuple((id(part.dfa), part.start) for part in parts)  # most prompts give the same automata
        if key not in self._compiled:
            self._compiled[key] = CompiledConstraint(parts, self._vocabulary, self._hmm, self._horizon)
        return self._compiled[key]

    def _guided(self, state: ConstraintState | None, logits: np.ndarray) -> np.ndarray:
        """[V]: the guided log-probabilities. `generate` may pick any token, so each needs its witness now."""
        if state is None or state.finished[0]:
            return np.where(self._vocabulary.ending, np.float32(0), np.float32(-np.inf))
        log_lm, lookahead = checked(logits) - np.float32(log_sum(logits)), state.lookahead()
        combined = combine(log_lm, lookahead.log_next[0], lookahead.paced[0], self._request)
        allowed = state.allowed(restrict(combined, log_lm, state.candidates())[None])[0]
        scores = restrict(combined, log_lm, allowed)
        return scores - np.float32(log_sum(scores))
