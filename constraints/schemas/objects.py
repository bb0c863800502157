"""Adds a case's objects to the automaton. Named properties come in the schema's order, then any others."""

import json
from collections.abc import Iterator
from itertools import combinations

from .cases import Case, Goal, Properties, goal_of, of_kind, size_range
from .facts import NOTHING, Fact, Term
from .nfa import DEAD
from .values import Values

_FEW_PATTERNS = 4  # of `patternProperties`; with more, an unlisted name matches only one of them


def add_object(values: Values, case: Case, then: int) -> int:
    nfa, properties, (least, most) = values.nfa, Properties(case), size_range(case)
    naming = goal_of(fact.value for fact in of_kind(case, "names"))
    names = [name for name in properties.named if not naming or values.solver.meets(naming, name)]
    if properties.required.keys() - names:
        return DEAD
    others = list(_others(values, case, properties, naming, len(names) < least))
    if least > len(names) + bool(others):
        return DEAD
    if least <= len(properties.required):
        least = 0
    if most is not None and most >= len(names) and not others:
        most = None
    top = max(least, 1) if most is None else min(most, len(names) + values.room.items)
    close = nfa.text("}", then)

    def more(count: int) -> int | None:
        return count + 1 if count < top else top if most is None else None

    def other(then: int) -> int:
        members = ((keys, nfa.text(": ", values.value(goal, then))) for keys, goal in others)
        return nfa.either(values.string(key, value) for keys, value in members for key in keys)

    # For each count of properties so far: the state that reads the next one, and whether the object may end.
    # An automaton cannot tell whether two unlisted names are equal, so only the first counts towards `least`.
    ends = [count >= least for count in range(top + 1)]
    after = [nfa.fork() if others and count and ends[count] else DEAD for count in range(top + 1)]
    member = [
        DEAD if (n := more(count)) is None or not after[n] else other(after[n]) for count in range(top + 1)
    ]
    for count in filter(after.__getitem__, range(top + 1)):
        nfa.join(after[count], [close, nfa.text(", ", member[count])])
    for name in reversed(names):
        goal, key = properties.goal(name), json.dumps(name, ensure_ascii=False) + ": "
        after = [
            nfa.either([close * ends[n], nfa.text(", ", member[n])]) if n else DEAD for n in range(top + 1)
        ]
        own = [nfa.text(key, values.value(goal, state)) for state in after]
        written = [DEAD if (n := more(count)) is None else own[n] for count in range(top + 1)]
        if name in properties.required:
            member, ends = written, [False] * len(ends)
        else:
            either = {pair: nfa.either(pair) for pair in set(zip(written, member, strict=True))}
            member = [either[pair] for pair in zip(written, member, strict=True)]
    return nfa.text("{", nfa.either([close * ends[0], member[0]]))


def _others(
    values: Values, case: Case, properties: Properties, naming: Goal, needed: bool
) -> Iterator[tuple[list[Case], Goal]]:
    """Kinds of unlisted property: the cases for the name, and the goal for the value."""
    nodes = properties.unlisted
    patterns = list(dict.fromkeys(p for node in nodes for p in node.keywords.get("patternProperties", ())))
    # Where properties are listed, nobody wants others unless the schema says what they are like.
    invited = any("additionalProperties" in node.keywords for node in nodes) or needed
    invited = invited or not (of_kind(case, "listed") or patterns)
    taken = tuple(json.dumps(name) for name in properties.named)
    for count in range(not invited, len(patterns) + 1 if len(patterns) <= _FEW_PATTERNS else 2):
        for matched in combinations(patterns, count):
            terms = []
            for node in nodes:
                own = node.keywords.get("patternProperties", {})
                found = [own[pattern] for pattern in matched if pattern in own]
                terms += map(Term, found or filter(None, [node.keywords.get("additionalProperties")]))
            if (goal := goal_of(terms)) == (NOTHING,):
                continue
            facts = [Fact("pattern", pattern, pattern in matched) for pattern in patterns]
            facts += [Fact("enum", taken, False)] * bool(taken)
            yield [(*key, *facts) for key in values.solver.cases(naming, "string")], goal
