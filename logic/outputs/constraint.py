"""A constraint on a network's outputs, and the semantic loss (Xu et al., 2018)."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ...errors import InvalidRequest, TooComplex
from ..formulas import And, Formula
from ..rules.neurons import Labels
from ..syntax import parse_rules
from .circuit import Circuit
from .compiler import circuit_of
from .functions import Check, enumerable, estimated, truth_table, verdicts
from .gates import Gates, Limits
from .helpers import whole
from .pseudo_semantic import PAD
from .space import Activation, Space


class OutputConstraint:
    """`condition` is a formula over `Y`, its text, several of these that must all hold, or a function.

    `shape` is that of one example's logits. A softmax is over its last axis, which `labels` names. Compiling
    may take `seconds`, and come to `size`. A function of too many outputs to enumerate is asked about
    `samples` of them for each example.
    """

    def __init__(
        self,
        condition: Formula | str | Iterable[Formula | str] | Check,
        shape: int | Sequence[int],
        activation: Activation = "sigmoid",
        *,
        labels: Labels = (),
        seconds: float = 60,
        size: int = 1_000_000,
        samples: int = 256,
    ) -> None:
        self._space, self._samples = Space.of(shape, activation, labels), whole(samples, "samples", 2)
        if not isinstance(seconds, int | float) or not seconds > 0:
            raise InvalidRequest(f"must be a number above 0, not {seconds!r:.40}", "seconds")
        limits = Limits(seconds, whole(size, "size", 1))
        self._solver: Circuit | Check
        if callable(condition) and not enumerable(self._space):
            self._solver = condition
            return
        gates = Gates(self._space, limits)
        try:
            if callable(condition):
                root = gates.of_truths(truth_table(condition, self._space, limits))
            else:
                root = gates.of(_formula_of(condition), {})
        except RecursionError:
            raise TooComplex(
                "the formula is nested too deeply; give its parts as a list", "condition"
            ) from None
        self._solver = circuit_of(gates.program(root), self._space, limits)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._space.shape

    @property
    def exact(self) -> bool:
        """False for a function that is solved by sampling."""
        return isinstance(self._solver, Circuit)

    @property
    def size(self) -> int | None:
        """The products in its circuit, which an evaluation's cost follows."""
        return self._solver.size if isinstance(self._solver, Circuit) else None

    def holds(self, outputs: Tensor) -> Tensor:
        """Whether each example's outputs are valid."""
        outputs = self._space.read(outputs, "outputs")
        rows = outputs.reshape(-1, self._space.count)
        if isinstance(self._solver, Circuit):
            return self._solver.log_probability(self._space.certain(rows)).isfinite().view(outputs.shape[:-1])
        return verdicts(self._solver, rows, self._space).view(outputs.shape[:-1])

    def __call__(self, log_probabilities: Tensor, candidates: Tensor) -> Tensor:
        """log p(α) [B] from [B, T, K], as `pseudo_semantic_loss` asks. The T outputs count row by row."""
        count, values = self._space.count, self._space.values
        if candidates.shape[1:-1] != (count,) or candidates.shape != log_probabilities.shape:
            raise InvalidRequest(f"must be [B, {count}, K], not {list(candidates.shape)}", "candidates")
        if ((candidates < PAD) | (candidates >= values)).any():
            raise InvalidRequest(f"must be from 0 to {values - 1}, or {PAD}", "candidates")
        log_probabilities = log_probabilities.to(torch.promote_types(log_probabilities.dtype, torch.float32))
        table = log_probabilities.new_full((len(candidates), count, values + 1), -torch.inf)
        table = table.scatter(2, candidates.masked_fill(candidates == PAD, values), log_probabilities)
        return self._log_probability(table[..., :values])

    def _log_probability(self, table: Tensor) -> Tensor:
        if isinstance(self._solver, Circuit):
            return self._solver.log_probability(table)
        return estimated(self._solver, table, self._space, self._samples)


def semantic_loss(logits: Tensor, constraint: OutputConstraint, given: Tensor | None = None) -> Tensor:
    """−log of the chance that independent outputs meet the constraint: […] for `logits` […, *shape].

    `given` is in the shape of the outputs. It fixes those that are known, and is `PAD` elsewhere. The loss is
    infinite where no valid output is possible.
    """
    space = space_of(constraint)
    return -constraint._log_probability(space.table(logits, given)).view(space.batch_of(logits))


def space_of(constraint: OutputConstraint) -> Space:
    if not isinstance(constraint, OutputConstraint):
        raise InvalidRequest("must be an OutputConstraint(condition, shape)", "constraint")
    return constraint._space


def _formula_of(condition: object) -> Formula:
    if isinstance(condition, Formula):
        return condition
    if isinstance(condition, str):
        try:
            rules = parse_rules(condition)
        except (InvalidRequest, TooComplex) as error:
            raise type(error)(error.message, "condition") from None
        if not rules:
            raise InvalidRequest("holds no formula", "condition")
        for rule in rules:
            if rule.rho not in (1, math.inf):
                raise InvalidRequest(f"{rule.name} has a ρ, but outputs are either valid or not", "condition")
        return And(tuple(rule.formula for rule in rules))
    if not isinstance(condition, Iterable) or isinstance(condition, Tensor | bytes):
        kinds = "a formula, its text, a list of these, or one function"
        raise InvalidRequest(f"must be {kinds}, not {condition!r:.40}", "condition")
    return And(tuple(map(_formula_of, condition)))
