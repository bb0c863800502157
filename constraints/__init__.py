"""The constraint language, and its compilation to automata over characters, then tokens."""

from .checker import Match, Report, Violation, check
from .kinds.ends_with import ends_with
from .kinds.exclude import exclude
from .kinds.include import include
from .kinds.lengths import characters, sentences, words
from .kinds.regex import regex
from .tree import Constraint

__all__ = [
    "Constraint",
    "Match",
    "Report",
    "Violation",
    "characters",
    "check",
    "ends_with",
    "exclude",
    "include",
    "regex",
    "sentences",
    "words",
]
