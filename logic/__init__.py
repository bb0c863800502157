"""Constraints in training: as losses, and as rules compiled into a network."""

from .augmented import Augmented
from .causal import CausalLikelihood
from .neurons import Given, Neuron
from .pseudo_semantic import PAD, local_distribution, pseudo_semantic_loss
from .syntax import Rule, parse_rules
from .text import TextConstraint

__all__ = [
    "PAD",
    "Augmented",
    "CausalLikelihood",
    "Given",
    "Neuron",
    "Rule",
    "TextConstraint",
    "local_distribution",
    "parse_rules",
    "pseudo_semantic_loss",
]
