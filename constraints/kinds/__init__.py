"""The kinds of constraint, a file for each. `tree.Constraint` is their interface."""

from ..tree import Constraint
from .combinations import AnyOf, Not
from .ends_with import EndsWith
from .exclude import Ban
from .include import Clause, Ordered
from .lengths import Characters, Sentences, Words
from .regex import Regex

__all__: list[str] = []

# The registration. A JSON object's fields are read in this order.
KINDS: tuple[type[Constraint], ...]
KINDS = (Clause, Ordered, Ban, Words, Sentences, Characters, EndsWith, Regex, AnyOf, Not)
