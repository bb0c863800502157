"""The same guarantee and guidance inside `transformers`' own `generate`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from transformers import LogitsProcessor

from ..constraints import Constraint
from ..constraints.automata.compile import compile_parts
from ..constraints.parse import parse
from ..constraints.tokens.byte_automaton import ByteAutomaton
from ..constraints.tokens.guarantee import Guarantee
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.witness import Position
from ..errors import InvalidRequest
from ..guidance.combining import combine, log_sum, restrict
from ..guidance.guide import Guide, GuideState
from .generator import Generator
from .request import Combine, Request, settle
from .search.expansion import MAX_REFUSALS

_CHECKED = 96  # kinds of token that get a witness in each step, likeliest first; the rest are masked
_KEPT_BYTES = 256 << 20  # of the tables for different prompts


@dataclass(frozen=True)
class _Row:
    guarantee: Guarantee
    guide: Guide
    position: Position
    outlook: GuideState
    witnessed: dict[int, Position] = field(default_factory=dict)  # by the numbers of `Guarantee.alike`


def _bytes(compiled: tuple[Guarantee, Guide]) -> int:
    """With 4 MB for its automata. The latest is kept whatever its size."""
    return min(compiled[1].nbytes + (4 << 20), _KEPT_BYTES)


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
                f"the first argument is a Generator, from Generator.load, not {type(generator).__name__}"
            )
        fields = {"combine": combine, "strength": strength, "weight": weight}
        fields |= {"max_tokens": max_new_tokens, "min_tokens": min_new_tokens}
        self._request = settle(Request.read(fields), generator._model.defaults)
        self._constraint, self._horizon = parse(constraints), Horizon(min_new_tokens, max_new_tokens)
        self._vocabulary, self._hmm = generator._model.lm.vocabulary, generator._model.hmm
        self._given_length, self._prompt_length = prompt_length, 0
        self._compiled = LRUCache[Any, tuple[Guarantee, Guide]](_KEPT_BYTES, _bytes)
        self._rows: dict[tuple[int, ...], _Row | None] = {}  # the last call's; None once a row has ended

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        if scores.shape[-1] != len(self._vocabulary):
            sizes = f"{scores.shape[-1]} tokens, and the generator's has {len(self._vocabulary)}"
            raise InvalidRequest(f"the model's vocabulary has {sizes}", "generator")
        sequences = [tuple(row) for row in input_ids.tolist()]
        length = len(sequences[0])
        continues = length - self._prompt_length < self._horizon.max_tokens
        continues = continues and all(sequence[:-1] in self._rows for sequence in sequences)
        if length == self._given_length or (not continues and self._given_length is None):
            self._rows, self._prompt_length = {}, length
        elif self._given_length is not None:
            self._prompt_length = self._given_length
        self._rows = {sequence: self._row(sequence) for sequence in dict.fromkeys(sequences)}
        rows = zip(sequences, scores.detach().float().cpu().numpy(), strict=True)
        guided = np.stack([self._guided(self._rows[sequence], logits) for sequence, logits in rows])
        return torch.from_numpy(guided).to(scores)

    def _row(self, sequence: tuple[int, ...]) -> _Row | None:
        if len(sequence) > self._prompt_length and sequence[:-1] in self._rows:
            return self._after(self._rows[sequence[:-1]], sequence[-1])
        row = self._begin(sequence[: self._prompt_length])
        for token in sequence[self._prompt_length :]:
            row = self._after(row, token)
        return row

    def _begin(self, prompt: tuple[int, ...]) -> _Row:
        spellings = self._vocabulary.spellings
        # Padding and other special tokens spell nothing, but they do part the words on either side.
        text = b"".join(spellings[token] or b"\0" for token in prompt).decode(errors="replace")
        parts = compile_parts(self._constraint, text)
        key = tuple((id(part.dfa), part.start) for part in parts)
        if key not in self._compiled:
            byte_dfa = ByteAutomaton(parts, self._vocabulary)
            self._compiled[key] = (
                Guarantee(byte_dfa, self._horizon),
                Guide(self._hmm, byte_dfa, self._horizon),
            )
        guarantee, guide = self._compiled[key]
        return _Row(guarantee, guide, guarantee.start, guide.begin(prompt))

    def _after(self, row: _Row | None, token: int) -> _Row | None:
        """None too for a masked token, which beam search takes, at -inf, when it has nothing better."""
        if row is None or row.guarantee.must_end(row.position):
            return None
        kinds = row.guarantee.alike(row.position)
        position = row.witnessed.get(int(kinds[token])) or row.guarantee.advance(row.position, token)
        if position is None:
            return None
        return _Row(row.guarantee, row.guide, position, row.guide.advance(row.outlook, token, position.state))

    def _guided(self, row: _Row | None, logits: np.ndarray) -> np.ndarray:
        """[V]: the guided log-probabilities."""
        ends = self._vocabulary.end_tokens
        if row is None or row.guarantee.must_end(row.position):
            scores = np.full_like(logits, -np.inf)
            scores[ends] = 0
            return scores
        log_lm = logits - np.float32(log_sum(logits))
        log_next, log_met = (
            x[0] for x in row.guide.scores([row.outlook], [row.position.state], row.position.steps)
        )
        combined = combine(log_lm, log_next, row.guide.paced(log_met, row.position.steps), self._request)
        allowed = self._witnessed(row, restrict(combined, log_lm, row.guarantee.candidates(row.position)))
        scores = restrict(combined, log_lm, allowed)
        return scores - np.float32(log_sum(scores))

    def _witnessed(self, row: _Row, scores: np.ndarray) -> np.ndarray:
        """[V]: the tokens that have a witness. `generate` may pick any, so each needs one beforehand."""
        guarantee, kinds = row.guarantee, row.guarantee.alike(row.position)
        order = np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)]
        examples = order[np.sort(np.unique(kinds[order], return_index=True)[1])[:_CHECKED]]
        refusals = 0
        for token in [guarantee.safe_token(row.position), *examples.tolist()]:
            if token in self._vocabulary.end_tokens or int(kinds[token]) in row.witnessed:
                continue
            if position := guarantee.advance(row.position, token):
                row.witnessed[int(kinds[token])] = position
            elif (refusals := refusals + 1) == MAX_REFUSALS:
                break
        allowed = np.isin(kinds, list(row.witnessed))
        allowed[self._vocabulary.end_tokens] = guarantee.may_end(row.position)
        return allowed
