"""The constraint state: the guarantee and the lookahead behind one interface, for any decoding loop."""

from ..constraints.tokens.spelling import vocabulary_of
from ..constraints.tokens.vocabulary import Vocabulary
from .compiled import load_hmm
from .state import ConstraintState

__all__ = ["ConstraintState", "Vocabulary", "load_hmm", "vocabulary_of"]
