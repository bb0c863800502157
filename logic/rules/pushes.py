"""Compiles rules to pushes: each has an antecedent, and one literal whose score it raises or lowers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from ...errors import TooComplex
from ..formulas import And, Atom, Formula, Iff, Implies, Not, Or, Quantified, Range, Variable
from ..syntax import Rule
from ..traversal import MOST_ATOMS, atoms, rewritten, substituted
from .neurons import Given, Neuron, position_of

Bindings = Mapping[str, Neuron | Given]
_MOST_DEFINITIONS = 8  # one inside another


@dataclass(frozen=True)
class Push:
    """For all values of `ranges`: if all `conditions` hold, `target` is true, or false if not `upward`."""

    rule: Rule
    ranges: tuple[Range, ...]
    conditions: tuple[Formula, ...]
    target: Atom
    upward: bool

    def reads(self) -> list[Atom]:
        return [*(atom for over in self.ranges for atom in over.sets), *atoms(And(self.conditions))]


def compile_rules(rules: Sequence[Rule], bindings: Bindings) -> list[Push]:
    definitions, others = dict[str, tuple[list[str], Formula]](), list[Rule]()
    for rule in rules:
        if not _define(rule.formula, bindings, definitions):
            others.append(rule)
    pushes = []
    for rule in others:
        formula = _inlined(rule.formula, definitions)
        for atom in atoms(formula):
            _check(atom, bindings)
        pushes += split(rule, formula, (), (), True)
    return pushes


def split(
    rule: Rule, formula: Formula, ranges: tuple[Range, ...], conditions: tuple[Formula, ...], upward: bool
) -> Iterator[Push]:
    """Pushes that together make `formula` true, or false if not `upward`."""
    match formula, upward:
        case Atom(), _:
            yield Push(rule, ranges, conditions, formula, upward)
        case Not(part), _:
            yield from split(rule, part, ranges, conditions, not upward)
        case (And(parts), True) | (Or(parts), False) | (And((_,) as parts) | Or((_,) as parts), _):
            for part in parts:
                yield from split(rule, part, ranges, conditions, upward)
        case Implies(left, right), True:
            yield from split(rule, right, ranges, (*conditions, *_conjuncts(left)), True)
        case Implies(left, right), False:
            yield from split(rule, And((left, Not(right))), ranges, conditions, True)
        case Iff(left, right), True:
            if any(atom.primed for atom in atoms(left)) and not any(atom.primed for atom in atoms(right)):
                left, right = right, left
            both = And((Implies(left, right), Implies(~left, ~right)))
            yield from split(rule, both, ranges, conditions, True)
        case Quantified(universal, over, body), _ if universal == upward:
            yield from split(rule, body, (*ranges, over), conditions, upward)
        case _:
            choice = "a choice among literals, and only a conjunction can be pushed"
            scope = "; `exists` reaches to the end of a rule, unless in parentheses"
            hint = scope if isinstance(formula, Quantified) and upward else ""
            raise next(atoms(formula)).fault(f"{rule.name} concludes {choice}{hint}")


def _conjuncts(formula: Formula) -> list[Formula]:
    return (
        [it for part in formula.parts for it in _conjuncts(part)] if isinstance(formula, And) else [formula]
    )


def _define(formula: Formula, bindings: Bindings, definitions: dict[str, tuple[list[str], Formula]]) -> bool:
    """Whether it reads `forall i, j: L <-> Z[i,j]`, either way round, with a Z that is not bound."""
    ranges = list[Range]()
    while isinstance(formula, Quantified) and formula.universal:
        ranges.append(formula.over)
        formula = formula.body
    sides = [(formula.left, formula.right), (formula.right, formula.left)] if isinstance(formula, Iff) else []
    free = [(new, body) for new, body in sides if isinstance(new, Atom) and new.name not in bindings]
    if not free:
        return False
    new, body = min(free, key=lambda side: side[0].name in definitions)
    if new.name in definitions:
        raise new.fault(f"{new.name} is defined twice")
    names = [index.name for index in new.indices if isinstance(index, Variable) and not index.offset]
    quantified = [name for over in ranges for name in over.variables]
    if len(names) != len(new.indices) or sorted(names) != sorted(quantified):
        raise new.fault(f"{new.name} is not bound; to define it, index it by each quantified variable once")
    sets = [atom for over in ranges for atom in over.sets]
    definitions[new.name] = names, And((*sets, body)) if sets else body
    return True


def _inlined(formula: Formula, definitions: Mapping[str, tuple[list[str], Formula]]) -> Formula:
    """An auxiliary neuron is the distance of its definition, which is what a nested formula comes to."""
    met = count(1)

    def change(inside: tuple[str, ...], atom: Atom) -> Formula:
        if next(met) > MOST_ATOMS or len(inside) > _MOST_DEFINITIONS:
            limits = f"{MOST_ATOMS:,} atoms, or {_MOST_DEFINITIONS} deep"
            raise TooComplex(f"{atom.place}: the definitions come to over {limits}", "rules")
        if atom.name not in definitions:
            return atom
        if atom.name in inside:
            cycle = " -> ".join([*inside[inside.index(atom.name) :], atom.name])
            raise atom.fault(f"the definitions are cyclic: {cycle}")
        names, body = definitions[atom.name]
        if len(names) != len(atom.indices):
            raise atom.fault(f"{atom} has {len(atom.indices)} indices, and its definition {len(names)}")
        body = substituted(body, dict(zip(names, atom.indices, strict=True)))
        return rewritten(body, partial(change, (*inside, atom.name)))

    return rewritten(formula, partial(change, ()))


def _check(atom: Atom, bindings: Bindings) -> None:
    if atom.name not in bindings:
        raise atom.fault(f"{atom.name} is not bound; the predicates are {', '.join(bindings) or 'none'}")
    binding = bindings[atom.name]
    if isinstance(binding, Given) and atom.primed:
        raise atom.fault(f"{atom.name} is given from outside, so it has no {replace(atom, indices=())}")
    if isinstance(binding, Neuron) and atom.is_set:
        raise atom.fault(f"{atom.name} is a neuron, and what follows `in` must be given from outside")
    for index in atom.indices:
        if isinstance(index, str) and position_of(index, binding.labels) is None:
            labels = binding.labels.values() if isinstance(binding.labels, Mapping) else binding.labels
            known = f"its labels are {', '.join(list(labels)[:30])}" if labels else "it has no labels"
            raise atom.fault(
                f"{index!r} is neither a quantified variable nor a label of {atom.name}; {known}"
            )
