"""The constraint language, and its compilation to automata over characters, then tokens."""

from .checker import Match, Report, Violation, check
from .language import characters, ends_with, exclude, include, regex, sentences, words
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
