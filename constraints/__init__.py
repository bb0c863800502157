"""The constraint language, and its compilation to automata over characters, then tokens."""

from .checker import Match, Report, Violation, check
from .kinds.choice import choice
from .kinds.ends_with import ends_with
from .kinds.exclude import exclude
from .kinds.include import include
from .kinds.json_schema import json_schema
from .kinds.lengths import characters, sentences, words
from .kinds.regex import regex
from .kinds.starts_with import starts_with
from .kinds.vocabulary import vocabulary
from .tree import Constraint

__all__ = [
    "Constraint",
    "Match",
    "Report",
    "Violation",
    "characters",
    "check",
    "choice",
    "ends_with",
    "exclude",
    "include",
    "json_schema",
    "regex",
    "sentences",
    "starts_with",
    "vocabulary",
    "words",
]
