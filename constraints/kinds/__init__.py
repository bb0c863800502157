"""The kinds of constraint, a file for each. `tree.Constraint` is their interface."""

from ..tree import Constraint
from .choice import Choice
from .combinations import AnyOf, Not
from .ends_with import EndsWith
from .exclude import Ban
from .include import Clause, Ordered
from .json_schema import JsonSchema
from .lengths import Characters, Sentences, Words
from .regex import Regex
from .sequence import Sequence
from .starts_with import StartsWith
from .vocabulary import AllowedWords

__all__: list[str] = []

# The registration. A JSON object's fields are read in this order.
KINDS: tuple[type[Constraint], ...]
KINDS = (Clause, Ordered, Ban, AllowedWords, Words, Sentences, Characters, StartsWith, EndsWith)
KINDS += (Regex, Choice, JsonSchema, Sequence, AnyOf, Not)
