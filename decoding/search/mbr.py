"""Minimum Bayes risk: orders finished beams by how much wording each shares with the others."""

import re
from collections import Counter

import numpy as np

from .hypothesis import Hypothesis

CANDIDATES = 16
# Chosen on held-out CommonGen inputs. Without them the likeliest text, which is short, outvotes the rest.
_TEMPERATURE, _NATS_A_TOKEN = 2.0, 0.5
_ORDERS = range(1, 5)

Ngrams = list[Counter[tuple[str, ...]]]  # one for each order


def by_least_risk(beams: list[Hypothesis], logs: list[float]) -> list[Hypothesis]:
    """`beams` come best first, with their log-probabilities. Those past `CANDIDATES` keep their places."""
    candidates = beams[:CANDIDATES]
    lengths = np.array([len(beam.taken) for beam in candidates])
    merits = (np.array(logs[:CANDIDATES]) + _NATS_A_TOKEN * lengths) / _TEMPERATURE
    ngrams = [_ngrams(beam.text) for beam in candidates]
    overlaps = np.array([[_overlap(one, other) for other in ngrams] for one in ngrams])  # [C, C]
    order = np.argsort(-overlaps @ np.exp(merits - merits.max()), kind="stable")
    return [*(candidates[index] for index in order), *beams[CANDIDATES:]]


def _ngrams(text: str) -> Ngrams:
    words = re.findall(r"\w+|[^\w\s]", text)
    return [Counter(tuple(words[at : at + n]) for at in range(len(words) - n + 1)) for n in _ORDERS]


def _overlap(one: Ngrams, other: Ngrams) -> float:
    """The sum of each order's F1."""
    return sum(2 * (a & b).total() / max(a.total() + b.total(), 1) for a, b in zip(one, other, strict=True))
