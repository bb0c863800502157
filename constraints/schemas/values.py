"""What the builders of arrays and objects need from the compiler."""

from typing import NamedTuple, Protocol

from .cases import Case, Goal, Solver
from .nfa import Nfa


class Room(NamedTuple):
    """How much of an endless set of values is written."""

    recursion: int  # values of one schema, each inside the last
    free: int  # levels of arrays and objects in a value that the schema leaves free
    characters: int  # past the shortest string, where there is a `maxLength`
    items: int  # past `minItems`, where there is a `maxItems`
    levels: int  # of arrays and objects in all


class Values(Protocol):
    nfa: Nfa
    solver: Solver
    room: Room

    def value(self, goal: Goal, then: int) -> int:
        """The state from which a value that meets `goal` is read, and then whatever `then` reads."""
        ...

    def string(self, case: Case, then: int) -> int: ...
