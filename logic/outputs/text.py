"""The probability that independent tokens spell a text that meets a constraint.

A forward pass over the decoder's own automaton: f_t+1(s′) = Σ_{s, x: δ(s, x) = s′} f_t(s) · p_t(x).
It visits only the states that the candidates reach, and is differentiable in p.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ...constraints import Constraint
from ...constraints.automata.compile import compile_parts
from ...constraints.parse import parse
from ...constraints.tokens.byte_automaton import ByteAutomaton, State
from ...constraints.tokens.spelling import vocabulary_of
from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidRequest
from .pseudo_semantic import PAD, LogProbability

_ENDED = State((-1,), b"")  # an end token came while the constraint held, and later tokens do not count
_NEVER = -1e30  # stands in for log 0, whose gradient is NaN


class TextConstraint:
    """Any constraint that decoding takes, over the tokens of a Hugging Face model."""

    def __init__(self, constraints: Constraint | Mapping[str, object], network: Any, tokenizer: Any) -> None:
        self._tree, self._vocabulary = parse(constraints), vocabulary_of(network, tokenizer)

    def after(self, prompts: Sequence[str]) -> LogProbability:
        """For samples that complete `prompts`, row by row."""
        if isinstance(prompts, str):
            raise InvalidRequest("must be a list, with a prompt for each sample", "prompts")
        return TextProbability(self._tree, self._vocabulary, prompts)


class TextProbability:
    """A `LogProbability` for completions: row b follows `prompts[b]`, and stops at its first end token."""

    def __init__(
        self, constraint: Constraint | Mapping[str, object], vocabulary: Vocabulary, prompts: Sequence[str]
    ) -> None:
        tree = parse(constraint)
        self._machines = [ByteAutomaton(compile_parts(tree, prompt), vocabulary) for prompt in prompts]

    def __call__(self, log_probs: Tensor, candidates: Tensor) -> Tensor:
        if len(candidates) != len(self._machines):
            raise InvalidRequest(f"there are {len(self._machines)} for {len(candidates)} samples", "prompts")
        rows = zip(self._machines, log_probs.clamp_min(_NEVER), candidates.tolist(), strict=True)
        totals = torch.stack([_forward(*row) for row in rows])
        return totals.masked_fill(totals <= _NEVER, -torch.inf)


def _forward(byte_dfa: ByteAutomaton, log_probs: Tensor, candidates: list[list[int]]) -> Tensor:
    """`log_probs` is [T, K]."""
    states, log_mass = [byte_dfa.start], log_probs.new_zeros(1)
    for here, tokens in zip(log_probs, candidates, strict=True):
        reached = dict[State, int]()
        edges = [
            (source, column, reached.setdefault(target, len(reached)))
            for source, state in enumerate(states)
            for column, token in enumerate(tokens)
            if token != PAD and (target := _after(byte_dfa, state, token))
        ]
        sources, columns, targets = torch.tensor(edges, dtype=torch.long, device=here.device).view(-1, 3).T
        states, log_mass = list(reached), _log_sums(log_mass[sources] + here[columns], targets, len(reached))
    accepted = [at for at, state in enumerate(states) if state == _ENDED or byte_dfa.accepts(state)]
    return torch.cat([log_mass[accepted], log_mass.new_full([1], _NEVER)]).logsumexp(0)


def _after(byte_dfa: ByteAutomaton, state: State, token: int) -> State | None:
    if state == _ENDED:
        return _ENDED
    if token in byte_dfa.vocabulary.end_tokens:
        return _ENDED if byte_dfa.accepts(state) else None
    return byte_dfa.after(state, token)


def _log_sums(terms: Tensor, groups: Tensor, count: int) -> Tensor:
    """[count]: the logsumexp of each group's terms. No group is empty."""
    peaks = terms.new_zeros(count).scatter_reduce(0, groups, terms.detach(), "amax", include_self=False)
    return terms.new_zeros(count).index_add(0, groups, (terms - peaks[groups]).exp()).log() + peaks
