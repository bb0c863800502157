"""Constraints in training: as losses, as a last layer, and as rules compiled into a network."""

from .outputs.causal import CausalLikelihood
from .outputs.constraint import OutputConstraint, semantic_loss
from .outputs.dimacs import read_dimacs
from .outputs.helpers import Y, all_different, at_least, at_most, exactly, exactly_one, hierarchy
from .outputs.layer import SemanticProbabilisticLayer, ValidOutputs
from .outputs.paths import grid_path, monotone_path
from .outputs.pseudo_semantic import PAD, local_distribution, pseudo_semantic_loss
from .outputs.text import TextConstraint
from .rules.augmented import Augmented
from .rules.neurons import Given, Neuron
from .syntax import Rule, parse_rules

__all__ = [
    "PAD",
    "Augmented",
    "CausalLikelihood",
    "Given",
    "Neuron",
    "OutputConstraint",
    "Rule",
    "SemanticProbabilisticLayer",
    "TextConstraint",
    "ValidOutputs",
    "Y",
    "all_different",
    "at_least",
    "at_most",
    "exactly",
    "exactly_one",
    "grid_path",
    "hierarchy",
    "local_distribution",
    "monotone_path",
    "parse_rules",
    "pseudo_semantic_loss",
    "read_dimacs",
    "semantic_loss",
]
