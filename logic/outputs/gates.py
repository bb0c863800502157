"""Writes a formula out as Boolean gates over the entries of the logits, for the compiler."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from ...errors import InvalidRequest, TooComplex
from ..formulas import And, Atom, Formula, Iff, Implies, Not, Or, Quantified, Scan, Variable
from ..rules.neurons import position_of
from ..traversal import atoms
from .helpers import exactly_one
from .space import Space

FALSE, TRUE = 0, 1
Gate = tuple[str, *tuple[int, ...]]
Scope = Mapping[str, int]


@dataclass(frozen=True)
class Limits:
    seconds: float
    size: int
    started: float = field(default_factory=time.monotonic)

    @property
    def left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def passed(self, name: str) -> TooComplex:
        limit = f"in {self.seconds:g} seconds" if name == "seconds" else f"within a size of {self.size:,}"
        advice = "raise the limit, or split it into parts and sum their losses"
        return TooComplex(f"the constraint does not compile {limit}; {advice}", name)


class Gates:
    """A gate is known by its number, and reads only earlier ones. None is made twice.

    It is `("entry", index)`, `("and", …)`, `("or", …)`, or `("if", condition, then, otherwise)`.
    """

    def __init__(self, space: Space, limits: Limits) -> None:
        self._space, self._limits = space, limits
        self._gates: list[Gate] = [("or",), ("and",)]  # FALSE and TRUE
        self._numbers = {gate: number for number, gate in enumerate(self._gates)}

    def program(self, root: int) -> list[Gate]:
        """The last gate is `root`, and that each softmax which it names has one value."""
        gates, values, parts = self._gates, self._space.values, self._flat("and", [root])
        named = (its[0] for kind, *its in gates if kind == "entry" and self._space.categorical)
        outputs = dict.fromkeys(entry // values for entry in named)
        one_value = exactly_one(range(values))
        assert isinstance(one_value, Scan)
        for output in outputs:
            entries = [[self._gate("entry", output * values + value)] for value in range(values)]
            parts.append(self._scanned(one_value, entries))
        return [*gates, ("and", *parts)]

    def of_truths(self, truths: Sequence[bool]) -> int:
        """From the truth of every possible output, the last output changing fastest."""
        space, level = self._space, [TRUE if truth else FALSE for truth in truths]
        count = space.count * (space.values if space.categorical else 1)
        entries = [self._gate("entry", at) for at in range(count)]
        for output in reversed(range(space.count)):
            rests = [level[at : at + space.values] for at in range(0, len(level), space.values)]
            if space.categorical:
                own = entries[output * space.values : (output + 1) * space.values]
                level = [self._joined("or", map(self._if, own, rest, [FALSE] * len(own))) for rest in rests]
            else:
                level = [self._if(entries[output], rest[1], rest[0]) for rest in rests]
        return level[0]

    def of(self, formula: Formula, scope: Scope) -> int:
        self._check(0)
        match formula:
            case Atom():
                return self._gate("entry", self._entry(formula, scope))
            case Not(part):
                return self._if(self.of(part, scope), FALSE, TRUE)
            case And(parts) | Or(parts):
                kind = "and" if isinstance(formula, And) else "or"
                return self._joined(kind, [self.of(part, scope) for part in parts])
            case Implies(left, right):
                return self._if(self.of(left, scope), self.of(right, scope), TRUE)
            case Iff(left, right):
                first, second = self.of(left, scope), self.of(right, scope)
                return self._if(first, second, self._if(second, FALSE, TRUE))
            case Quantified(universal, over, body):
                for atom in over.sets:
                    raise _fault(atom, f"outputs have no set {atom.name}; list its members, as in {{0, 2}}")
                cases = product(*(self._range(name, body) for name in over.variables))
                scopes = ({**scope, **dict(zip(over.variables, case, strict=True))} for case in cases)
                return self._joined("and" if universal else "or", [self.of(body, inner) for inner in scopes])
            case Scan(groups):
                return self._scanned(formula, [[self.of(part, scope) for part in group] for group in groups])
        raise TypeError(formula)

    def _scanned(self, scan: Scan, groups: list[list[int]]) -> int:
        """Forward to find the states, and then backward to make a gate for each."""
        states, steps, count = {scan.start: 0}, list[list[int | None]](), 0
        for at, group in enumerate(groups):
            readings, following, targets = list(product((0, 1), repeat=len(group))), {}, []
            for state in states:
                self._check(count := count + 1)
                for values in readings:
                    after = scan.step(state, at, values)
                    targets.append(None if after is None else following.setdefault(after, len(following)))
            states = following
            steps.append(targets)
        level = [TRUE if scan.accepts(state) else FALSE for state in states]
        for group, targets in zip(reversed(groups), reversed(steps), strict=True):
            level = [FALSE if target is None else level[target] for target in targets]
            for condition in reversed(group):
                level = [self._if(condition, level[at + 1], level[at]) for at in range(0, len(level), 2)]
        return level[0]

    def _range(self, name: str, body: Formula) -> range:
        """The values that keep every index inside its axis."""
        uses = [
            (-index.offset, size - index.offset, size)
            for atom in atoms(body)
            for index, size in zip(atom.indices, self._sizes(atom), strict=True)
            if isinstance(index, Variable) and index.name == name
        ]
        starts, stops, sizes = zip(*uses, strict=True)
        if len(set(sizes)) > 1:
            raise InvalidRequest(
                f"{Variable(name)} indexes axes of different sizes: {sorted(set(sizes))}", "condition"
            )
        return range(max(0, *starts), min(sizes[0], *stops))

    def _sizes(self, atom: Atom) -> tuple[int, ...]:
        if atom.name != "Y" or atom.primed:
            raise _fault(atom, f"the outputs are called Y, so {atom} means nothing")
        if len(atom.indices) != len(self._space.shape):
            wanted = f"{atom} needs an index for each axis of the shape {list(self._space.shape)}"
            if not self._space.categorical and len(atom.indices) == len(self._space.shape) + 1:
                wanted += "; outputs with values need an axis for them, and 'softmax'"
            raise _fault(atom, wanted)
        return self._space.shape

    def _entry(self, atom: Atom, scope: Scope) -> int:
        entry = 0
        for axis, (index, size) in enumerate(zip(atom.indices, self._sizes(atom), strict=True), 1):
            if isinstance(index, Variable):
                position = scope[index.name] + index.offset
            elif isinstance(index, str):
                position = position_of(index, self._space.labels) if axis == len(atom.indices) else None
                if position is None:
                    raise _fault(
                        atom, f"in {atom}, {index!r} is neither quantified nor one of the last axis's labels"
                    )
            else:
                position = index
            if not 0 <= position < size:
                raise _fault(atom, f"in {atom}, {index} is outside an axis of {size}")
            entry = entry * size + position
        return entry

    def _if(self, condition: int, then: int, otherwise: int) -> int:
        if then == otherwise or condition in (FALSE, TRUE):
            return then if condition == TRUE else otherwise
        return self._gate("if", condition, then, otherwise)

    def _joined(self, kind: str, parts: Iterable[int]) -> int:
        kept = self._flat(kind, parts)
        return kept[0] if len(kept) == 1 else self._gate(kind, *kept)

    def _flat(self, kind: str, parts: Iterable[int]) -> list[int]:
        """With the parts of parts of the same kind, so that the compiler can join them in the best order."""
        nested = (self._gates[part][1:] if self._gates[part][0] == kind else [part] for part in parts)
        return list(dict.fromkeys(part for its in nested for part in its))

    def _gate(self, kind: str, *parts: int) -> int:
        if (gate := (kind, *parts)) not in self._numbers:
            self._check(len(self._gates))
            self._numbers[gate] = len(self._gates)
            self._gates.append(gate)
        return self._numbers[gate]

    def _check(self, size: int) -> None:
        if size > self._limits.size or self._limits.left < 0:
            raise self._limits.passed("size" if size > self._limits.size else "seconds")


def _fault(atom: Atom, message: str) -> InvalidRequest:
    return InvalidRequest(atom.fault(message).message, "condition")
