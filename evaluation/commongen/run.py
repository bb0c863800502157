"""Writes a sentence for each of CommonGen's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...decoding.engine.batch import run_all
from ...decoding.engine.generation import Generation
from ...decoding.loading import load_model, reranker_of
from ...decoding.model import Model
from ...decoding.request import Request, in_effect, read_request, settle
from ...errors import ForewordError, InvalidRequest
from ...lm.pretrained import choose_device
from ...lm.template import fill
from ...store import store
from ...store.hmm_sources import find_hmm
from ...utils.files import sha256_of
from ...utils.progress import Progress
from ..quality.writing import Case, generation_of
from ..results import Results, identity
from .data import Example
from .predictions import texts_by_concepts

# `tell` adds the concepts.
INSTRUCTION = "Write one short, simple sentence about an everyday scene."


@dataclass(frozen=True)
class System:
    """What writes the sentences."""

    model: str
    fields: dict[str, Any]  # of each request; `prompt` may hold {keywords}
    hmm: str | None = None
    rerank: str | None = None  # "none" switches the model's own reranker off
    preset: str | None = None
    device: str | None = None
    backend: str | None = None
    unconstrained: bool = False


def write_sentences(
    system: System, examples: list[Example], out: Path | None, progress: Progress
) -> Results[tuple[str, ...], str]:
    stored = _stored(system)
    request = settle(read_request(system.fields), stored.card.defaults)
    if request.decoding != "beam":
        if system.rerank not in (None, "none"):
            raise InvalidRequest(
                f"applies only when decoding is 'beam', and here it is {request.decoding!r}", "rerank"
            )
        stored = replace(stored, card=stored.card.model_copy(update={"reranker": None}))
    hmm_file = stored.part(store.HMM) if system.hmm is None else find_hmm(system.hmm)
    model, judge = (
        load_model(stored, choose_device(system.device), system.backend, hmm_file),
        reranker_of(stored),
    )
    request, decoding = _request(system.fields, model)
    settings = {
        "model": identity(stored),
        "hmm": {"states": model.hmm.states, "sha256": hmm_file and sha256_of(hmm_file)},
        "reranker": judge and identity(judge),
        **decoding,
        "unconstrained": system.unconstrained,
    }
    results = Results(out, settings, texts_by_concepts, lambda key, text: {"concepts": key, "text": text})
    waiting = [example for example in examples if example.concepts not in results.texts]

    def generations() -> Iterator[Generation]:
        for example in waiting:
            fields = {"constraints": {"include": list(example.concepts), "inflect": True}}
            fields |= {"prompt": fill(request.prompt, example.concepts)}
            seed = {} if request.seed is None else {"seed": request.seed + example.rows[0]}
            yield generation_of(Case(model, request.model_copy(update=fields | seed), system.unconstrained))

    progress("writing", done := len(examples) - len(waiting), len(examples), "")
    for place, outcome in run_all(generations()):
        if isinstance(outcome, ForewordError):
            raise type(outcome)(
                f"for {' '.join(waiting[place].concepts)!r}: {outcome.message}", outcome.param
            )
        if isinstance(outcome, Exception):
            raise outcome
        results.add(waiting[place].concepts, outcome.choices[0].text.strip())
        progress("writing", done := done + 1, len(examples), "")
    return results


def _request(fields: dict[str, Any], model: Model) -> tuple[Request, dict[str, Any]]:
    """With its settings. A chat with no prompt asks for a sentence; the rest keep the published protocol."""
    if fields.get("chat") and "prompt" not in fields:
        if fields.get("tell") is False:
            raise InvalidRequest("with --no-tell, a chat needs a --prompt that holds {keywords}", "tell")
        request = read_request(fields | {"prompt": INSTRUCTION, "tell": True})
        settled = Generation(model, request).request  # a chat has defaults under the model's own
        return request, in_effect(settled) | {"max_tokens": fields.get("max_tokens")}
    request = settle(read_request({"finish": "anywhere"} | fields), {"max_tokens": 32, **model.defaults})
    if not request.chat:
        return request, in_effect(request)
    # The prompt is all that the model reads, as in runs that were stored before `tell` existed.
    settings = in_effect(request.model_copy(update={"tell": request.tell or None}))
    return request.model_copy(update=settings | {"tell": bool(request.tell)}), settings


def _stored(system: System) -> store.StoredModel:
    stored, changes = store.find(system.model), dict[str, Any]()
    if system.rerank is not None:
        changes["reranker"] = None if system.rerank == "none" else store.find(system.rerank, "rerank").name
    if system.preset == "gelato":  # as the model's defaults, so that flags outrank it
        combine = "geometric" if stored.card.template else "bayes"
        changes["defaults"] = {
            "decoding": "beam",
            "beams": 128,
            "max_tokens": 32,
            "combine": combine,
            "weight": 0.3,
        }
    if system.preset == "best":  # with a reranker every beam is finished, which is far slower
        reranker, own = changes.get("reranker", stored.card.reranker), stored.card.defaults
        chosen = stored.card.best if bool(reranker) == bool(stored.card.reranker) else {}
        beam = chosen or {"beams": 16 if reranker else 64, "mbr": True}
        changes["defaults"] = own | {"decoding": "beam", "beam": own.get("beam", {}) | beam}
    return replace(stored, card=stored.card.model_copy(update=changes))
