"""Builds a schema's automaton. It takes only valid values, in one layout, and not all of those."""

from collections.abc import Iterator
from dataclasses import replace

from ...errors import TooComplex, Unsatisfiable
from ..tree import Started
from .arrays import add_array
from .cases import Case, Goal, Solver, goal_of, of_kind
from .document import Document
from .facts import Term
from .free import free_dfa
from .intent import intended_types
from .nfa import DEAD, FINAL, Nfa
from .numbers import number_dfa
from .objects import add_object
from .strings import string_dfa
from .values import Room

# The first whose automaton is small enough is used.
ROOMS = Room(5, 5, 2_000, 100, 32), Room(3, 4, 500, 20, 32), Room(2, 3, 250, 10, 8), Room(1, 2, 100, 5, 4)
_LEAST_FREE = 2
# Where no value is found for a schema with one of these, that does not prove that it has none.
_NARROWING = ("oneOf", "not", "if", "minProperties", "patternProperties", "uniqueItems", "maxContains")
_NARROWING += ("x-constraints", "format", "pattern", "multipleOf", "$ref")


def schema_dfa(document: Document) -> Started:
    """It reads one space or none, then the value."""
    solver, refusals = Solver(document), list[TooComplex]()
    for room in ROOMS:
        compiler = _Compiler(solver, room)
        try:
            value = compiler.value(goal_of([Term(document.root)]), FINAL)
            dfa, start = compiler.nfa.deterministic(
                compiler.nfa.either([value, compiler.nfa.text(" ", value)])
            )
        except TooComplex as error:
            if error.param:  # it names one keyword, which less room would not mend
                raise
            refusals.append(TooComplex(error.message))
            continue
        if start:
            return replace(dfa, partial=True), start
        raise refusals[-1] if refusals else _no_value(document, compiler)
    raise refusals[-1]


def _no_value(document: Document, compiler: "_Compiler") -> Exception:
    doubts = [(keyword, node) for keyword in _NARROWING for node in document.nodes.values()]
    names = dict.fromkeys(keyword for keyword, node in doubts if keyword in node.keywords)
    inside = f"; nothing meets {compiler.empty}" * (compiler.empty not in ("", document.root.path))
    if not names and not compiler.cut:
        return Unsatisfiable(f"no value is valid under the schema{inside}", document.root.path)
    why = f"it has none, or its {' and '.join(names) or 'bounds'} cannot be enforced beside the rest"
    return TooComplex(f"found no value to write for the schema: {why}{inside}", document.root.path)


class _Compiler:
    def __init__(self, solver: Solver, room: Room) -> None:
        self.nfa, self.solver, self.room = Nfa(), solver, room
        self.cut = False  # whether values were left out for their depth or their digits
        self.empty = ""  # the path of the first schema for which nothing was found
        self._around: list[Goal] = []  # the arrays and objects that are being built
        self._known: dict[tuple[Goal, int], int] = {}

    def value(self, goal: Goal, then: int) -> int:
        if not goal:
            return self.nfa.embed(free_dfa(max(self.room.free - len(self._around), _LEAST_FREE)), then)
        if then and (goal, then) not in self._known:
            self._known[goal, then] = self.nfa.either(list(self._values(goal, then)))
            if not self._known[goal, then]:
                self.empty = self.empty or goal[0].node.path
        return self._known.get((goal, then), DEAD)

    def string(self, case: Case, then: int) -> int:
        if not then or of_kind(case, "unknown"):
            return DEAD
        return self.nfa.embed(string_dfa(case, self.room.characters), then)

    def _values(self, goal: Goal, then: int) -> Iterator[int]:
        cases = [
            (type_, case)
            for type_ in intended_types(goal, self.solver)
            for case in self.solver.cases(goal, type_)
        ]
        for type_, case in cases:
            if enums := of_kind(case, "enum"):
                yield from (self.nfa.text(text, then) for text in enums[0].value)
            elif type_ == "string":
                yield self.string(case, then)
            elif type_ == "number":
                yield self._number(case, then)
            elif of_kind(case, "unknown") or of_kind(case, "enum", False) or self._too_deep(goal):
                self.cut = True
            else:
                self._around.append(goal)
                yield (add_array if type_ == "array" else add_object)(self, case, then)
                self._around.pop()

    def _number(self, case: Case, then: int) -> int:
        started = number_dfa(case)
        bounds = [abs(fact.value[0]) for fact in case if fact.kind == "above"]
        self.cut |= not started[1] and any(
            bound >= 10**9 or (bound * 10**5).denominator > 1 for bound in bounds
        )
        return self.nfa.embed(started, then)

    def _too_deep(self, goal: Goal) -> bool:
        return len(self._around) >= self.room.levels or self._around.count(goal) >= self.room.recursion
