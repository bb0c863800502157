"""Łukasiewicz truth values of formulas, for all values of their variables at once.

A conjunction is max(0, Σz − |Z| + 1) and a disjunction min(1, Σz). A tensor here has the batch as its last
axis, and each variable's axis to the left of those bound before it, so that broadcasting lines them up.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

from ...errors import TooComplex
from ..formulas import And, Atom, Formula, Iff, Implies, Not, Or, Quantified, Range, Variable
from ..traversal import atoms
from .cycles import Node
from .neurons import position_of
from .pushes import Bindings, Push

MOST_GROUNDINGS = 2**28  # of one formula in one batch: 1 GB a tensor
Scope = Mapping[str, Tensor]  # each variable's values, along its own axis


@dataclass(frozen=True)
class _Real:
    """False where these variables' values name padding, or a place that an offset puts outside a tensor."""

    variables: frozenset[str]
    where: Tensor


@dataclass(frozen=True)
class _Truth:
    value: Tensor
    real: list[_Real]


class Grounding:
    """`truths` are [B, …], and a mask has its predicate's shape. A neuron's shape is that of its scores."""

    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self.truths: dict[Node, Tensor] = {}
        self.masks: dict[str, Tensor] = {}
        self.shapes: dict[str, torch.Size] = {}

    def distances(self, push: Push, scores: Tensor, threshold: float | None) -> Tensor:
        """In the shape of the target's `scores`: d(z), summed over the groundings that name each entry.

        With a threshold, a grounding gives 1 if d(z) is above it, and else 0.
        """
        self._batch = torch.arange(len(scores), device=scores.device)
        self._dtype = torch.promote_types(scores.dtype, torch.float32)
        scope: Scope = {}
        for over in push.ranges:
            scope = self._bound(over, scope, [*push.reads(), push.target])
        truth, (places, real) = self._truth(And(push.conditions), scope), self._places(push.target, scope)
        value = truth.value if threshold is None else (truth.value > threshold).to(self._dtype)
        value = value * _all([*truth.real, *real, *self._members(push.ranges, scope)], self._batch)
        *places, value = torch.broadcast_tensors(*places, value)
        return value.new_zeros(scores.shape).index_put(tuple(places), value, accumulate=True)

    def _truth(self, formula: Formula, scope: Scope) -> _Truth:
        match formula:
            case Atom():
                return self._read(formula, scope)
            case Not(part):
                truth = self._truth(part, scope)
                return _Truth(1 - truth.value, truth.real)
            case And(parts) | Or(parts):
                truths = [self._truth(part, scope) for part in parts]
                total = sum((it.value for it in truths), torch.zeros_like(self._batch, dtype=self._dtype))
                value = (
                    total.clamp_max(1) if isinstance(formula, Or) else (total - (len(parts) - 1)).clamp_min(0)
                )
                return _Truth(value, [real for it in truths for real in it.real])
            case Implies(left, right):
                return self._truth(Or((Not(left), right)), scope)
            case Iff(left, right):
                first, second = self._truth(left, scope), self._truth(right, scope)
                return _Truth(1 - (first.value - second.value).abs(), first.real + second.real)
            case Quantified(True, over, body):
                return self._truth(Not(Quantified(False, over, Not(body))), scope)
            case Quantified(False, over, body):
                inner = self._bound(over, scope, atoms(formula))
                truth = self._truth(body, inner)
                total = truth.value * _all([*truth.real, *self._members([over], inner)], self._batch)
                own = len(scope) + 1  # the axes of the batch and the outer variables
                real = [  # an outer value is real if it is so with some inner one
                    _Real(outer, _outer(it.where, own).any(0))
                    for it in truth.real
                    if (outer := it.variables - set(over.variables)) or not it.variables
                ]
                return _Truth(_outer(total, own).sum(0).clamp_max(1), real)
        raise TypeError(formula)

    def _read(self, atom: Atom, scope: Scope) -> _Truth:
        tensor = self.truths[atom.name, atom.primed]
        if atom.is_set and tensor.ndim == 2 and len(atom.indices) > 1:
            return self._truth(And(tuple(replace(atom, indices=(index,)) for index in atom.indices)), scope)
        places, real = self._places(atom, scope)
        value = tensor.to(self._batch.device)[places]
        return _Truth((value != 0 if atom.is_set else value).to(self._dtype), real)

    def _members(self, ranges: Sequence[Range], scope: Scope) -> list[_Real]:
        truths = [self._read(atom, scope) for over in ranges for atom in over.sets]
        return [factor for truth in truths for factor in (_Real(frozenset(), truth.value != 0), *truth.real)]

    def _places(self, atom: Atom, scope: Scope) -> tuple[tuple[Tensor, ...], list[_Real]]:
        """An index for each axis of the atom's tensor, and where they are real."""
        binding, rows = self._bindings[atom.name], self.shapes[atom.name][0]
        if rows not in (1, len(self._batch)):
            raise atom.fault(f"{atom.name} has a batch of {rows}, and the rule's target {len(self._batch)}")
        places, real = [self._batch % rows], []
        for axis, (index, size) in enumerate(zip(atom.indices, self._sizes(atom), strict=True), 1):
            if isinstance(index, Variable):
                place = scope[index.name] + index.offset
                if index.offset:
                    real.append(_Real(frozenset([index.name]), (place >= 0) & (place < size)))
                places.append(place.clamp(0, size - 1))
                continue
            if isinstance(index, str) and axis != binding.dim % (len(atom.indices) + 1):
                raise atom.fault(
                    f"in {atom}, {index!r} is no quantified variable, and not on the labels' axis"
                )
            if isinstance(index, str) and len(binding.labels) > size:
                raise atom.fault(f"{atom.name} has {len(binding.labels)} labels, and an axis of {size}")
            position = position_of(index, binding.labels) if isinstance(index, str) else index
            if position is None or not 0 <= position < size:
                raise atom.fault(f"in {atom}, {index!r} is outside an axis of {size}")
            places.append(self._batch.new_tensor(position))
        if atom.name in self.masks:
            variables = frozenset(index.name for index in atom.indices if isinstance(index, Variable))
            real.append(_Real(variables, self.masks[atom.name].to(self._batch.device)[tuple(places)]))
        return tuple(places), real

    def _sizes(self, atom: Atom) -> Sequence[int]:
        """Of the axis that each index is on."""
        shape = self.shapes[atom.name]
        sizes = list(shape[1:]) * (len(atom.indices) if atom.is_set and len(shape) == 2 else 1)
        if len(sizes) != len(atom.indices):
            wanted = f"so it takes {len(sizes)} indices: the first axis is the batch"
            raise atom.fault(f"{atom} does not fit: {atom.name} has the shape {list(shape)}, {wanted}")
        return sizes

    def _bound(self, over: Range, scope: Scope, users: Iterable[Atom]) -> Scope:
        """A variable runs over the axes that it indexes, which must be of one size."""
        found = dict[str, tuple[Atom, int]]()
        for atom in users:
            for index, size in zip(atom.indices, self._sizes(atom), strict=True):
                if isinstance(index, Variable) and index.name in over.variables:
                    first, its = found.setdefault(index.name, (atom, size))
                    if its != size:
                        raise atom.fault(f"{index} runs over {its} places in {first}, but {size} in {atom}")
        scope = dict(scope)
        for name in over.variables:  # one may index only another literal of a conjunctive consequent
            size = found[name][1] if name in found else 1
            scope[name] = torch.arange(size, device=self._batch.device).view(-1, *[1] * (len(scope) + 1))
        if len(self._batch) * math.prod(map(len, scope.values())) > MOST_GROUNDINGS or len(scope) > 20:
            raise TooComplex(f"a formula has over 20 variables, or {MOST_GROUNDINGS:,} groundings", "rules")
        return scope


def _all(factors: list[_Real], batch: Tensor) -> Tensor:
    return reduce(torch.logical_and, [it.where for it in factors], torch.ones_like(batch, dtype=torch.bool))


def _outer(tensor: Tensor, axes: int) -> Tensor:
    """With all but its last `axes` axes made into one."""
    shape = (1,) * axes + tensor.shape
    return tensor.reshape(-1, *shape[-axes:])
