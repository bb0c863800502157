"""Walks over a formula: lists its atoms, or rewrites them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from ..errors import InvalidRequest
from .formulas import And, Atom, Formula, Iff, Implies, Index, Not, Or, Quantified, Scan, Variable

MOST_ATOMS = 100_000  # in a rule, once its sets and definitions are written out


def atoms(formula: Formula) -> Iterator[Atom]:
    match formula:
        case Atom():
            yield formula
        case Not(part):
            yield from atoms(part)
        case And(parts) | Or(parts):
            for part in parts:
                yield from atoms(part)
        case Implies(left, right) | Iff(left, right):
            yield from atoms(left)
            yield from atoms(right)
        case Quantified(_, over, body):
            yield from over.sets
            yield from atoms(body)
        case Scan(groups):
            yield from atoms(And(tuple(part for group in groups for part in group)))


def rewritten(formula: Formula, change: Callable[[Atom], Formula]) -> Formula:
    """With `change(atom)` in each atom's place."""
    match formula:
        case Atom():
            return change(formula)
        case Not(part):
            return Not(rewritten(part, change))
        case And(parts) | Or(parts):
            return type(formula)(tuple(rewritten(part, change) for part in parts))
        case Implies(left, right) | Iff(left, right):
            return type(formula)(rewritten(left, change), rewritten(right, change))
        case Quantified(universal, over, body):
            return Quantified(universal, over, rewritten(body, change))
    raise InvalidRequest("a count or a path can constrain outputs, but cannot be part of a rule", "rules")


def substituted(formula: Formula, values: Mapping[str, Index]) -> Formula:
    """With each variable in `values` replaced. Offsets add up."""

    def put(index: Index, atom: Atom) -> Index:
        if not isinstance(index, Variable) or index.name not in values:
            return index
        value = values[index.name]
        if isinstance(value, Variable):
            return Variable(value.name, value.offset + index.offset)
        if isinstance(value, str) and index.offset:
            raise atom.fault(f"{index} has an offset, but {value!r} is a label and no quantified position")
        return value if isinstance(value, str) else value + index.offset

    return rewritten(formula, lambda atom: replace(atom, indices=tuple(put(i, atom) for i in atom.indices)))
