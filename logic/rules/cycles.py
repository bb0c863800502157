"""Keeps the augmented network acyclic: a rule that would close a cycle is turned round, or refused."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...errors import InvalidRequest
from ..formulas import Formula
from ..traversal import atoms
from .neurons import Given, Neuron
from .pushes import Bindings, Push, split

Node = tuple[str, bool]  # a predicate's name, and whether it is primed


def acyclic(
    pushes: Sequence[Push], bindings: Bindings, downstream: Mapping[str, Iterable[str]]
) -> list[Push]:
    """`downstream` gives, for a neuron, those whose scores the network computes from it."""
    graph, kept = _Graph(bindings, downstream), list[Push]()
    for push in pushes:
        late = [condition for condition in push.conditions if graph.cycle(push, condition)]
        turned = _contrapositive(push, late[0], bindings) if len(late) == 1 else []
        if any(graph.cycle(it, condition) for it in turned for condition in it.conditions):
            turned = []
        if late and not turned:
            cycle = graph.cycle(push, late[0])
            raise push.target.fault(f"{push.rule.name} is cyclic, and has no usable contrapositive: {cycle}")
        for it in turned or [push]:
            if not _can_be_pushed(bindings[it.target.name]):
                raise it.target.fault(f"{it.target.name} has no score to push: it is no softmax or sigmoid")
            graph.add(it)
            kept.append(it)
    return kept


def _can_be_pushed(binding: Neuron | Given) -> bool:
    return isinstance(binding, Neuron) and binding.activation != "identity"


def _contrapositive(push: Push, late: Formula, bindings: Bindings) -> list[Push]:
    """`K & L -> R` becomes `K & ~R -> ~L`. Empty if ~L is no conjunction of literals that can be pushed."""
    result = replace(push.target, primed=isinstance(bindings[push.target.name], Neuron))
    others = [condition for condition in push.conditions if condition is not late]
    conditions = (*others, ~result if push.upward else result)
    try:
        turned = list(split(push.rule, late, push.ranges, conditions, False))
    except InvalidRequest:
        return []
    return turned if all(_can_be_pushed(bindings[it.target.name]) for it in turned) else []


class _Graph:
    def __init__(self, bindings: Bindings, downstream: Mapping[str, Iterable[str]]) -> None:
        self._edges = defaultdict[Node, dict[Node, str]](dict)  # each with the rule that made it, if any
        neurons = [name for name, binding in bindings.items() if isinstance(binding, Neuron)]
        for name in bindings:
            if name in neurons:
                self._edges[name, False][name, True] = ""
            for later in downstream.get(name, ()) if name in neurons else neurons:
                self._edges[name, True][later, False] = ""

    def add(self, push: Push) -> None:
        for atom in push.reads():
            self._edges[atom.name, atom.primed].setdefault((push.target.name, True), push.rule.name)

    def cycle(self, push: Push, condition: Formula) -> str | None:
        """The way from the push's target to something that `condition` reads, and back."""
        read, start = {(atom.name, atom.primed) for atom in atoms(condition)}, (push.target.name, True)
        ways, waiting = {start: _shown(start)}, deque([start])
        while waiting:
            if (node := waiting.popleft()) in read:
                return f"{ways[node]} -> {_shown(start)} (by {push.rule.name})"
            for later, rule in self._edges[node].items():
                if later not in ways:
                    ways[later] = f"{ways[node]} -> {_shown(later)}" + (f" (by {rule})" if rule else "")
                    waiting.append(later)
        return None


def _shown(node: Node) -> str:
    return node[0] + "'" * node[1]
