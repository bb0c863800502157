"""Constraints as training losses."""

from .causal import CausalLikelihood
from .pseudo_semantic import PAD, local_distribution, pseudo_semantic_loss
from .text import TextConstraint

__all__ = ["PAD", "CausalLikelihood", "TextConstraint", "local_distribution", "pseudo_semantic_loss"]
