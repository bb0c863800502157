"""Texts that an automaton takes, with no language model: a test of one, and random ones."""

import random

import numpy as np

from ...constraints.automata.alphabet import END, EXACT
from ...constraints.tree import Started

_SURROGATES = range(0xD800, 0xE000)


def takes(started: Started, text: str) -> bool:
    dfa, state = started
    for column in dfa.alphabet.read(text):
        state = dfa.table.item(state, column)
    return bool(dfa.accept[state])


def random_text(started: Started, rng: random.Random, length: int) -> str:
    """Each next state has the same chance. After `length` steps, it takes a shortest way."""
    (dfa, state), chars = started, list[str]()
    edges = [*dfa.alphabet.starts.tolist(), END]
    while True:
        row, hurry = dfa.table[state, dfa.alphabet.columns[EXACT]], len(chars) >= length
        targets = [
            it for it in set(row.tolist()) if it and (not hurry or dfa.distance[it] < dfa.distance[state])
        ]
        if dfa.accept[state] and rng.random() * (len(targets) + 1) < 1:
            return "".join(chars)
        target = rng.choice(targets)
        interval = rng.choice(np.flatnonzero(row == target).tolist())
        if (point := rng.randrange(edges[interval], edges[interval + 1])) not in _SURROGATES:
            chars.append(chr(point))
            state = target
