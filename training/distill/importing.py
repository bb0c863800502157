"""New models from HMMs that exist already: imported, or converted between dense and sparse."""

from pathlib import Path

import torch

from ...constraints.tokens.spelling import vocabulary_of
from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidRequest
from ...hmm.dense import DenseHmm
from ...hmm.fit.em import Fitting
from ...hmm.fit.recipe import Recipe
from ...hmm.fit.sparsify import sparsify
from ...lm.backends import is_gguf, load_language_model
from ...lm.pretrained import load_pretrained
from ...store import store
from ...store.hmm_sources import find_hmm, read_hmm
from ...utils.files import sha256_of
from ...utils.progress import Progress, silent
from ..flags import GROUP_SIZE, MAX_SPARSE
from ..record import record
from .storing import store_with_hmm

_CPU = torch.device("cpu")
_TOKENS_A_STATE, _LEAST_TOKENS = 2_500, 2_000_000


def import_hmm(source: str, model: str, name: str) -> None:
    store.check_name_is_free(name)
    parent, path = store.find(model), find_hmm(source)
    vocabulary = _vocabulary(parent)
    hmm = read_hmm(path, vocabulary)
    shown = Path(source).resolve().name if Path(source).exists() else source
    data = {"file": path.name, "sha256": sha256_of(path)}
    made = record(["models", "import", shown], {"model": model, "name": name}, data, _CPU, {})
    store_with_hmm(parent, name, hmm, vocabulary, made)


def convert_hmm(model: str, name: str, to: str, seed: int, progress: Progress = silent) -> None:
    """To dense is exact. To sparse is a fit, with as many states as the groups and the vocabulary allow."""
    store.check_name_is_free(name)
    parent, path = store.find(model), find_hmm(model)
    vocabulary, curve = _vocabulary(parent), list[float]()
    hmm = read_hmm(path, vocabulary)
    if isinstance(hmm, DenseHmm) == (to == "dense"):
        raise InvalidRequest(f"the HMM of {model} is {to} already", "to")

    def report(fitting: Fitting) -> None:
        note = f"passes at most, held-out log-likelihood {fitting.curve[-1]:.3f}"
        progress("fitting", len(fitting.curve), Recipe.passes, note)

    if isinstance(hmm, DenseHmm):
        groups = min(max(min(hmm.states, MAX_SPARSE) // GROUP_SIZE, 64), len(vocabulary))
        tokens = max(_TOKENS_A_STATE * GROUP_SIZE * groups, _LEAST_TOKENS)
        fitting = sparsify(hmm, vocabulary, groups, GROUP_SIZE, tokens, seed, report)
        hmm, curve = fitting.best, fitting.curve
    else:
        hmm = DenseHmm.of(hmm, _CPU)
    flags = {"model": model, "name": name, "to": to, "seed": seed}
    metrics = {"held_out_log_likelihood": max(curve)} if curve else {}
    made = record(["models", "convert"], flags, {"sha256": sha256_of(path)}, _CPU, metrics)
    store_with_hmm(parent, name, hmm, vocabulary, made, curve)


def _vocabulary(model: store.StoredModel) -> Vocabulary:
    if is_gguf(model):
        return load_language_model(model, _CPU).vocabulary
    return vocabulary_of(*load_pretrained(model, _CPU, adapted=False))
