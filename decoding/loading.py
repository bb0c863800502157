"""Puts a stored model's parts together in memory."""

from pathlib import Path

import torch

from ..errors import InvalidRequest, NotFound
from ..hmm.dense import DenseHmm
from ..lm.backends import load_language_model
from ..lm.first_use import first_use_hmm
from ..lm.language_model import LoadedModel
from ..lm.pretrained import choose_device
from ..lm.template import Template
from ..store import store
from ..store.hmm_sources import read_hmm
from .model import Model
from .model_defaults import model_defaults
from .search.reranking import Reranker


def load_named(name: str, device: str | None = None, backend: str | None = None) -> Model:
    return load_model(store.find(name), choose_device(device), backend)


def load_model(
    stored: store.StoredModel, device: torch.device, backend: str | None = None, hmm_file: Path | None = None
) -> Model:
    """`hmm_file` stands in for the model's own."""
    if backend not in (None, "sparse", "dense"):
        raise InvalidRequest("must be 'sparse' or 'dense'", "backend")
    judge = reranker_of(stored)
    lm, hmm_file = load_language_model(stored, device), hmm_file or stored.part(store.HMM)
    hmm = read_hmm(hmm_file, lm.vocabulary) if hmm_file else first_use_hmm(stored.name, lm)
    if isinstance(hmm, DenseHmm) and backend == "sparse":
        raise InvalidRequest(f"the HMM of {stored.name} is stored dense", "backend")
    if isinstance(hmm, DenseHmm) or backend == "dense":
        hmm = DenseHmm.of(hmm, device)
    reranker = None
    if judge:
        judge_lm = lm if judge.name == stored.name else load_language_model(judge, device)
        reranker = Reranker(judge_lm, template_of(judge, judge_lm))
    defaults = model_defaults(stored.card.defaults, lm.generation_config)
    return Model(stored.name, lm, hmm, defaults, template_of(stored, lm), reranker)


def reranker_of(stored: store.StoredModel) -> store.StoredModel | None:
    try:
        return None if stored.card.reranker is None else store.find(stored.card.reranker)
    except NotFound as error:
        raise NotFound(f"the reranker of {stored.name} is missing: {error.message}", "model") from error


def template_of(stored: store.StoredModel, lm: LoadedModel) -> Template | None:
    return Template(stored.card.template, lm) if stored.card.template else None
