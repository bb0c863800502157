"""Distils a language model into an HMM: sample from the model, then fit by EM."""

import shutil

from ..decoding import store
from ..decoding.pretrained import choose_device, load_pretrained, pinned
from ..decoding.spelling import vocabulary_of
from ..errors import InvalidRequest
from ..hmm.em import Recipe, fit, token_frequency
from ..hmm.file import save_hmm
from ..hmm.groups import group_tokens
from .record import Progress, record, silent
from .sample_cache import cached_samples

GROUP_SIZE = 4  # states that emit each token
MAX_STATES = 8_192  # EM holds the transition counts as a full matrix
_HELD_OUT = 0.04


def distill(
    model: str,
    name: str,
    *,
    states: int = 4096,
    tokens: int = 500_000,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
) -> store.StoredModel:
    """Stores `model`, with its adapter and defaults and the new HMM, as `name`."""
    store.check_name_is_free(name)
    size = GROUP_SIZE if states >= GROUP_SIZE else 1
    if not 1 <= states <= MAX_STATES or states % size:
        raise InvalidRequest(f"must be 1 to 3, or a multiple of {GROUP_SIZE} up to {MAX_STATES}", "states")
    parent, where = store.find(model), choose_device(device)
    network, tokenizer = load_pretrained(parent, where)
    vocabulary = vocabulary_of(network, tokenizer)
    if states // size > len(vocabulary):
        raise InvalidRequest(f"can be at most {size * len(vocabulary)} for this vocabulary", "states")

    samples, recipe = cached_samples(network, tokenizer, tokens, seed, progress), Recipe()
    held_out, train = samples.split(int(len(samples.lengths) * _HELD_OUT))
    frequency = token_frequency(train, len(vocabulary), recipe.floor)
    groups = group_tokens(vocabulary, network.get_output_embeddings().weight, frequency, states // size, seed)

    def report(passes: int, likelihood: float) -> None:
        progress("fitting", passes, recipe.passes, f"held-out log-likelihood {likelihood:.3f}")

    hmm, likelihood = fit(train, held_out, groups, size, seed, recipe, report)
    flags = {"model": model, "name": name, "states": states, "tokens": tokens, "seed": seed}
    data = {"sampled_from": model, "tokens": len(samples.tokens), "held_out_tokens": len(held_out.tokens)}
    made = record("distill", flags, data, where, {"held_out_log_likelihood": likelihood})
    with store.new_model(
        name, pinned(parent.card).model_copy(update={"made_by": [*parent.card.made_by, made]})
    ) as folder:
        save_hmm(hmm, folder / store.HMM, vocabulary, made)
        if adapter := parent.part(store.ADAPTER):
            shutil.copytree(adapter, folder / store.ADAPTER)
    return store.find_installed(name)
