"""Makes a small HMM for a model that has none."""

import logging

import numpy as np

from ..errors import InvalidFile, NoSpace
from ..hmm.dense import DenseHmm
from ..hmm.fit import em
from ..hmm.fit.groups import group_tokens
from ..hmm.fit.latent import sparse_start
from ..hmm.fit.recipe import Recipe
from ..hmm.io.file import load_hmm, save_hmm
from ..hmm.sparse.hmm import SparseHmm
from ..utils.files import replacing
from ..utils.settings import home
from .language_model import LoadedModel
from .sampler import Sampler

log = logging.getLogger("foreword")
_GROUPS, _LENGTH, _ROWS = 128, 32, range(8, 129)
_WORK = 300_000_000_000  # parameters × tokens sampled: about ten seconds on two cores


def first_use_hmm(name: str, lm: LoadedModel) -> SparseHmm | DenseHmm:
    command = f"foreword distill --model {name} --name NAME"
    log.warning(
        "%s has no HMM of its own, so a small one steers it. To fit a larger one, run: %s", name, command
    )
    return kept_small_hmm(lm)


def kept_small_hmm(lm: LoadedModel) -> SparseHmm | DenseHmm:
    path = home() / "first-use" / f"{lm.digest}.safetensors"
    try:
        return load_hmm(path, lm.vocabulary)
    except InvalidFile:  # absent or damaged; it is only a cache
        hmm = _small_hmm(lm)
    try:
        with replacing(path) as draft:
            save_hmm(hmm, draft, lm.vocabulary)
    except (OSError, NoSpace) as error:
        log.warning("cannot keep that HMM in %s: %s", path.parent, getattr(error, "strerror", error))
    return hmm


def _small_hmm(lm: LoadedModel) -> SparseHmm | DenseHmm:
    rows = int(np.clip(_WORK // lm.size // _LENGTH, _ROWS[0], _ROWS[-1]))
    held_out, train = Sampler(lm).draw([[lm.start]], rows, min(_LENGTH, lm.context or _LENGTH), 0).split(8)
    recipe, size = Recipe(passes=3, rank=1, floor=0.02), len(lm.vocabulary)
    frequency = train.frequency(size) + recipe.floor
    groups = group_tokens(lm.vocabulary, lm.embeddings, frequency, min(_GROUPS, size // 2), seed=0)
    return em.fit(sparse_start(train, groups, 1, 0, recipe), [train], [held_out], recipe).best
