"""Splits what schemas ask of a value into cases: lists of facts, with no choice left in them.

Any value that meets a case meets the schemas. Leaving a case out is therefore always safe, and the guesses
that are made here decide only how many of the valid values can be written.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from .. import limits
from .document import Document, Node
from .facts import (
    ALTERNATIVES,
    FALSE,
    NOTHING,
    TYPES,
    Every,
    Fact,
    Formula,
    Formulas,
    Some,
    Term,
    absent,
    every,
)
from .patterns import matches
from .validation import Validator

Goal = tuple[Term, ...]  # a value must meet them all
Case = tuple[Fact, ...]
_WAYS_TO_BREAK, _STEPS, _LOOK_INSIDE = 8, 500_000, 3


def goal_of(terms: Iterable[Term]) -> Goal:
    """Equal goals are equal tuples, which is how recursion is noticed."""
    kept: dict[Term, None] = {}
    for node, holds in terms:
        while node.keywords.keys() == {"$ref"}:
            node = node.keywords["$ref"]
        if node.keywords:
            kept[Term(node, holds)] = None
        elif (node.schema is False) == holds:
            return (NOTHING,)
    return tuple(kept)


def of_kind(case: Iterable[Fact], kind: str, holds: bool = True) -> list[Fact]:
    return [fact for fact in case if fact.kind == kind and fact.holds == holds]


def size_range(case: Case) -> tuple[int, int | None]:
    least = max((fact.value for fact in of_kind(case, "least")), default=0)
    return least, min((fact.value - 1 for fact in of_kind(case, "least", False)), default=None)


def unlisted_terms(node: Node, name: str) -> list[Term]:
    """What the node's `patternProperties` and `additionalProperties` ask of one property."""
    if name not in node.matching:
        patterns = node.keywords.get("patternProperties", {})
        node.matching[name] = [inner for pattern, inner in patterns.items() if matches(pattern, name)]
    terms = list(map(Term, node.matching[name]))
    if terms or name in node.keywords.get("properties", ()) or "additionalProperties" not in node.keywords:
        return terms
    return [Term(node.keywords["additionalProperties"])]


class Properties:
    """What a case says about properties by name. `named` is in the order in which the schema lists them."""

    def __init__(self, case: Case) -> None:
        self.required = dict.fromkeys(fact.value[0] for fact in of_kind(case, "property", False))
        self.unlisted = [fact.value for fact in of_kind(case, "unlisted")]
        self.named: dict[str, list[Term]] = {}
        for name, term in (fact.value for fact in of_kind(case, "property")):
            self.named.setdefault(name, []).append(term)
        self.named |= {name: [] for name in self.required if name not in self.named}

    def goal(self, name: str, *more: Term) -> Goal:
        unlisted = (term for node in self.unlisted for term in unlisted_terms(node, name))
        return goal_of([*self.named.get(name, ()), *unlisted, *more])


class Solver:
    def __init__(self, document: Document) -> None:
        self._document, self._validator = document, None
        self._formulas = {type_: Formulas(type_) for type_ in TYPES}
        self._cases: dict[tuple[Goal, str], list[Case]] = {}
        self._empty: dict[Goal, bool] = {}
        self._steps = self._depth = 0

    def cases(self, goal: Goal, type_: str) -> list[Case]:
        """A case with an `enum` has nothing else, and lists just the values that meet the goal."""
        if (goal, type_) not in self._cases:
            found = self._cases[goal, type_] = list(islice(self._solve(goal, type_), ALTERNATIVES + 1))
            limits.check(
                len(found), ALTERNATIVES, "alternatives for one value", goal[0].node.path if goal else None
            )
        return self._cases[goal, type_]

    def meets(self, goal: Goal, value: object) -> bool:
        self._validator = self._validator or Validator(self._document)
        return all(self._validator.accepts(node, value) == holds for node, holds in goal)

    def _solve(self, goal: Goal, type_: str) -> Iterator[Case]:
        formula = every(self._formulas[type_].of(term) for term in goal)
        listed = {"null": ("null",), "boolean": ("true", "false")}.get(type_)
        start = every([Fact("enum", listed), formula]) if listed else formula
        texts: dict[str, bool] = {}  # whether each is known to meet the goal
        for chosen in self._branch((), [start], False):
            for case, left in islice(self._branch(*chosen, True), _WAYS_TO_BREAK):
                if not (enums := of_kind(case, "enum")):
                    yield case
                elif left or any(fact not in (enums[0], Fact("integer", None)) for fact in case):
                    texts |= {text: texts.get(text, False) for text in enums[0].value}
                else:
                    texts |= {text: len(case) == 1 or text.lstrip("-").isdigit() for text in enums[0].value}
        if kept := tuple(text for text, sure in texts.items() if sure or self.meets(goal, json.loads(text))):
            yield (Fact("enum", kept),)

    def _branch(self, case: Case, left: list[Formula], all_: bool) -> Iterator[tuple[Case, list[Formula]]]:
        """Makes the choices that the schemas list, and with `all_` also those of how to break a schema."""
        stack = [(case, left)]
        while stack:
            case, choices = self._absorb(*stack.pop())
            properties = Properties(case)
            if FALSE in choices or self._contradicts(case, properties):
                continue
            listed = [choice for choice in choices if isinstance(choice, Some) and not choice.negation]
            if of_kind(case, "enum") or not (choices if all_ else listed):
                yield case, choices
                continue
            if listed:
                choices.remove(listed[0])
                stack += [(case, [part, *choices]) for part in reversed(listed[0].parts)]
                continue
            ways = [self._ways(choice, properties) for choice in choices]
            free = [next((way for way in its if self._is_free(way, case, properties)), None) for its in ways]
            if any(free):
                stack.append((case, [way or choice for way, choice in zip(free, choices, strict=True)]))
            else:
                stack += [(case, [way, *choices[1:]]) for way in reversed(ways[0])]

    def _absorb(self, case: Case, left: list[Formula]) -> tuple[Case, list[Formula]]:
        """Moves plain facts into the case, and returns the choices beside it."""
        facts, choices, stack, seen = dict.fromkeys(case), list[Formula](), left[::-1], set[Formula]()
        while stack:
            if (formula := stack.pop()) in seen:
                continue
            seen.add(formula)
            if isinstance(formula, Every):
                stack += reversed(formula.parts)
            elif isinstance(formula, Some) or (formula.kind == "unlisted" and not formula.holds):
                choices.append(formula)
            else:
                facts[formula] = None
        self._steps += len(seen) + len(facts)
        limits.check(self._steps, _STEPS, "steps to combine a schema's anyOf, oneOf, not and if")
        return tuple(facts), choices

    def _ways(self, choice: Formula, properties: Properties) -> list[Formula]:
        if isinstance(choice, Some):
            return [way for part in choice.parts for way in self._ways(part, properties)]
        if isinstance(choice, Every) or choice.kind != "unlisted" or choice.holds:
            return [choice]
        # Some property breaks it. Only those that the case names are tried.
        broken = ((name, ~term) for name in properties.named for term in unlisted_terms(choice.value, name))
        return [every([absent(name, False), Fact("property", (name, term))]) for name, term in broken]

    def _is_free(self, way: Formula, case: Case, properties: Properties) -> bool:
        """Whether it rules out nothing that would have been written."""
        if not isinstance(way, Fact):
            found = (self._is_free(part, case, properties) for part in way.parts)
            return all(found) if isinstance(way, Every) else any(found)
        if way.kind != "property" or not way.holds:
            return way in case
        name, term = way.value
        return name not in properties.named or self._is_empty(properties.goal(name, ~term))

    def _contradicts(self, case: Case, properties: Properties) -> bool:
        least, most = size_range(case)
        goals = (properties.goal(name) for name in properties.required)
        if most is not None and least > most:
            return True
        return any(goal == (NOTHING,) or (len(goal) > 1 and self._is_empty(goal)) for goal in goals)

    def _is_empty(self, goal: Goal) -> bool:
        """False where it is not plain to see."""
        if goal not in self._empty and self._depth < _LOOK_INSIDE:
            self._depth += 1
            self._empty[goal] = not any(next(self._solve(goal, type_), None) is not None for type_ in TYPES)
            self._depth -= 1
        return self._empty.get(goal, goal == (NOTHING,))
