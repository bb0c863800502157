"""Finds a model's HMM, or makes a small one for a model that has none."""

import logging
import os
from typing import Any

import numpy as np

from ..constraints.tokens.vocabulary import Vocabulary
from ..errors import InvalidFile
from ..hmm.dense import DenseHmm
from ..hmm.em import Recipe, fit, token_frequency
from ..hmm.file import load_hmm, save_hmm
from ..hmm.groups import group_tokens
from ..hmm.sparse import SparseHmm
from ..settings import home
from . import store
from .pretrained import start_token, weights_digest
from .sampler import draw

log = logging.getLogger("foreword")
_GROUPS, _LENGTH, _ROWS = 128, 32, range(8, 129)
_WORK = 300_000_000_000  # parameters × tokens sampled: about ten seconds on two cores


def hmm_for(
    stored: store.StoredModel, network: Any, tokenizer: Any, vocabulary: Vocabulary
) -> SparseHmm | DenseHmm:
    if path := stored.part(store.HMM):
        return load_hmm(path, vocabulary)
    log.warning(
        "%s has no HMM of its own, so a small one steers it. For more natural text, run: "
        "foreword distill --model %s --name NAME",
        *[stored.name] * 2,
    )
    path = home() / "first-use" / f"{weights_digest(network)}.safetensors"
    try:
        return load_hmm(path, vocabulary)
    except InvalidFile:  # absent or damaged; it is only a cache
        hmm = _small_hmm(network, tokenizer, vocabulary)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_hmm(hmm, draft := path.with_suffix(f".{os.getpid()}"), vocabulary)
        draft.replace(path)
    except OSError as error:
        log.warning("cannot keep that HMM in %s: %s", path.parent, error.strerror)
    return hmm


def _small_hmm(network: Any, tokenizer: Any, vocabulary: Vocabulary) -> SparseHmm:
    rows = int(np.clip(_WORK // network.num_parameters() // _LENGTH, _ROWS[0], _ROWS[-1]))
    length = min(_LENGTH, getattr(network.config, "max_position_embeddings", _LENGTH))
    samples = draw(network, start_token(network, tokenizer), vocabulary.end_tokens, rows, length, seed=0)
    held_out, train = samples.split(rows // 8)
    recipe = Recipe(passes=3, soft_share=1.0, rank=1, floor=0.02)
    frequency = token_frequency(train, len(vocabulary), recipe.floor)
    embeddings = network.get_output_embeddings().weight
    groups = group_tokens(vocabulary, embeddings, frequency, min(_GROUPS, len(vocabulary) // 2), seed=0)
    return fit(train, held_out, groups, 1, 0, recipe)[0]
