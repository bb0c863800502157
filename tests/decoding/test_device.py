"""Decoding on a device gives the CPU's texts, and brings little back from it."""

import copy
import gc
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from devices import CUDA, SIMULATED, Simulation
from foreword.decoding import Generator
from foreword.decoding.engine.generation import Generation
from foreword.decoding.model import Model
from foreword.decoding.request import read_request
from foreword.decoding.search.device_scores import DeviceScores
from foreword.decoding.search.reranking import Reranker
from foreword.errors import InternalError
from foreword.hmm.dense import DenseHmm
from foreword.lm import attention, cuda_graphs, device_passes
from foreword.lm.architectures import ARCHITECTURES
from foreword.lm.kv_cache import KVCache
from foreword.lm.language_model import HuggingFaceModel
from foreword.lm.sequence_group import BatchedGroup, forward
from networks import logits_after, random_network
from tiny import random_hmm
from torch.fx.experimental.proxy_tensor import make_fx
from transformers import AutoTokenizer

DOG = {"include": ["dog"]}
PENALTIES = {
    "repetition_penalty": 1.3,
    "presence_penalty": 0.5,
    "frequency_penalty": 0.2,
    "logit_bias": {300: 2},
}
# Each waits for the device once in a step.
SEARCHES = {
    "beam": {"beams": 3},
    "geometric": {"beams": 3, "weight": 0.4, "n": 2},
    "penalties": {"beams": 3, **PENALTIES},
    "greedy": {"decoding": "greedy", "explain": True, **PENALTIES},
    "top_k": {"seed": 0, "top_k": 5, "top_p": 0.9, "temperature": 0.7, "n": 3},
    "smc": {"seed": 1, "top_k": 5, "temperature": 0.7, "particles": 4},
    "healing": {"beams": 2, "prompt": "The old "},
    "ban and length": {"beams": 3, "constraints": DOG | {"exclude": ["a"], "words": {"max": 5}}},
    "ending": {"beams": 2, "constraints": {"ends_with": "the boat.", "sentences": {"max": 1}}},
    "start": {"beams": 2, "constraints": {"starts_with": "sailor finds the"}, "max_tokens": 20},
    "logprobs": {"decoding": "greedy", "logprobs": 2},
    "choice": {"constraints": {"choice": ["a red ball", "the boat"]}},
}
DRAWS = {"any token": {"seed": 0, "n": 2}, "top_p": {"seed": 2, "top_p": 0.8, "temperature": 1.2}}
ON_HOST = {
    "json": {"constraints": {"json_schema": {"type": "array", "maxItems": 1}}},
    "hole": {"constraints": {"sequence": ["My ", {"words": {"max": 2}}, "."]}, "seed": 0},
    "suffix": {"suffix": " a map.", "particles": 2, "seed": 0},
}


@pytest.fixture
def model_on(tiny_folder, monkeypatch):
    monkeypatch.setenv("FOREWORD_PRECISION", "full")
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)

    def model(device, backend="sparse", kind="llama", reranks=False, **sizes):
        lm = HuggingFaceModel(random_network(kind, **sizes).to(device), tokenizer)
        hmm = random_hmm(0, len(lm.vocabulary), groups=6)
        hmm = DenseHmm.of(hmm, torch.device(device)) if backend == "dense" else hmm
        return Model("tiny", lm, hmm, reranker=Reranker(lm) if reranks else None)

    return model


def request_of(fields):
    return {"prompt": "A", "constraints": DOG, "max_tokens": 10} | fields


def written(model, searches):
    generator = Generator(model)
    return {name: generator.generate(**request_of(fields)).choices for name, fields in searches.items()}


@pytest.mark.parametrize("device", [SIMULATED, CUDA], ids=str)
@pytest.mark.parametrize(
    ("made", "searches"),
    [
        ({}, SEARCHES | DRAWS | ON_HOST),
        ({"backend": "dense"}, SEARCHES | DRAWS),
        ({"kind": "mistral", "sliding_window": 3, "reranks": True}, {"beam": SEARCHES["beam"]} | DRAWS),
    ],
    ids=["sparse", "dense", "own cache and reranker"],
)
def test_a_device_writes_what_the_cpu_does(model_on, made, searches, device, caplog):
    expected = written(model_on("cpu", **made), searches)
    with Simulation() if device == SIMULATED else nullcontext():
        found = written(model_on(device, **made), searches)
    assert "without CUDA graphs" not in caplog.text
    for name in searches:
        for ours, theirs in zip(found[name], expected[name], strict=True):
            assert ours.token_ids == theirs.token_ids, name
            assert ours.logprob == pytest.approx(theirs.logprob, abs=1e-3), name
            if name in ("geometric", "greedy", *DRAWS):  # for the others, the CPU only estimates the sums
                assert ours.forcing == pytest.approx(theirs.forcing, abs=1e-3), name
            for step, other in zip(ours.logprobs or (), theirs.logprobs or (), strict=True):
                assert [it.token for it in step.top_logprobs] == [it.token for it in other.top_logprobs]


def transfers_by_step(model, fields, simulation):
    """The numbers in each, for one row of the search."""
    Generator(model).generate(**request_of(fields))  # what is worked out once for a model
    generation, steps = Generation(model, read_request(request_of(fields))), []
    generation.compile()
    while not generation.response:
        if not generation.searching:
            generation.begin()
        simulation.transfers, simulation.waits, rows = [], 0, generation.rows
        generation.step()
        steps.append([size / rows for size in simulation.transfers])
        assert not simulation.waits
    return steps


@pytest.mark.parametrize("backend", ["sparse", "dense"])
def test_a_step_reads_once_and_no_more_for_a_larger_vocabulary_or_more_layers(model_on, backend):
    searches = SEARCHES if backend == "sparse" else {name: SEARCHES[name] for name in ("beam", "smc")}
    with Simulation() as simulation:
        sizes = {"num_hidden_layers": 1}, {"num_hidden_layers": 3, "vocab_size": 6_000}
        models = [model_on(SIMULATED, backend, **it) for it in sizes]
        for name, fields in (searches | DRAWS).items():
            small, large = (transfers_by_step(model, fields, simulation) for model in models)
            assert large[0] == small[0] and max(map(sum, large)) < 300, name
            reads = {len(step) for step in small + large}
            assert reads <= set(range(1, 1 + fields.get("n", 1))) if name in DRAWS else reads == {1}, name


@pytest.mark.parametrize("search", ["beam", "greedy", "choice", "any token"])
def test_logits_that_are_not_finite_are_noticed_on_a_device(model_on, search):
    with Simulation():
        model = model_on(SIMULATED)
        model.lm.network.lm_head.weight[5] = torch.nan
        with pytest.raises(InternalError, match="not finite"):
            Generator(model).generate(**request_of((SEARCHES | DRAWS)[search]))


@pytest.fixture
def recorded(monkeypatch):
    """Stands in for CUDA graphs: a trace also repeats the same operators on the same tensors."""
    graphs, made = [], cuda_graphs.Recorder.__init__

    def capture(_, work):
        graphs.append(make_fx(work)())
        return graphs[-1]

    monkeypatch.setattr(cuda_graphs.Recorder, "_capture", capture)
    monkeypatch.setattr(cuda_graphs.Recorder, "__init__", lambda it, device: made(it, torch.device("cuda")))
    return graphs


def on_device_path(kind):
    plain = random_network(kind).double()  # which the CPU's own kernels do not take
    network = copy.deepcopy(plain)
    network.set_attn_implementation(attention.NAME)
    return plain, network


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_recorded_passes_are_replayed_for_other_tokens_and_requests(recorded, kind):
    (plain, network), calls, rng = on_device_path(kind), [], np.random.default_rng(0)
    network.register_forward_hook(lambda *_: calls.append(1))
    for _ in range(3):
        group = BatchedGroup(network, (rows := [rng.integers(384, size=rng.integers(3, 5)).tolist()])[0])
        for _ in range(4):
            np.testing.assert_allclose(group.logits, [logits_after(plain, row) for row in rows], atol=2e-4)
            parents, tokens = rng.integers(len(rows), size=3).tolist(), rng.integers(384, size=3).tolist()
            group.advance(parents, tokens)
            rows = [[*rows[parent], token] for parent, token in zip(parents, tokens, strict=True)]
    assert len(recorded) == 1 and len(calls) == 2


def test_the_shared_cache_grows_under_running_groups_and_takes_back_the_slots_of_others(
    recorded, monkeypatch
):
    monkeypatch.setattr(device_passes, "MOST_TOKENS", 16)
    monkeypatch.setattr(device_passes, "_FEWEST_SLOTS", 8)
    (plain, network), long = on_device_path("llama"), list(range(3, 73))
    first = BatchedGroup(network, [5])
    first.advance([0], [6])
    forward([first])
    sizes = []
    for token in range(7, 11):
        first.advance([0], [token])
        forward([second := BatchedGroup(network, long), first] if token > 7 else [first])
        np.testing.assert_allclose(first.logits[0], logits_after(plain, [*range(5, token + 1)]), atol=2e-4)
        if token > 7:
            np.testing.assert_allclose(second.logits[0], logits_after(plain, long), atol=2e-4)
            del second
            gc.collect()
        sizes.append(device_passes.passes_of(network)._cache.size)
    assert sizes[0] < sizes[1] == sizes[3]


def test_a_network_that_cannot_be_recorded_still_runs(recorded, caplog):
    plain, network = on_device_path("llama")
    network.lm_head.register_forward_hook(lambda _, __, logits: logits * bool(logits.abs().sum() > 0))
    for prompt in ([5, 6], [7]):
        np.testing.assert_allclose(
            BatchedGroup(network, prompt).logits[0], logits_after(plain, prompt), atol=2e-4
        )
    assert not recorded and caplog.text.count("without CUDA graphs") == 1


def test_a_cache_that_could_not_grow_or_is_no_longer_needed_shrinks(monkeypatch):
    monkeypatch.setattr(device_passes, "_FEWEST_SLOTS", 8)
    monkeypatch.setattr(device_passes, "_IDLE_SLOTS", 100)
    (plain, network), layer, long = on_device_path("llama"), KVCache.layer, list(range(3, 73))
    cache = device_passes.passes_of(network)._cache

    def short_of_memory(cache, index, like):
        if index and cache.size > 100:
            raise torch.OutOfMemoryError
        return layer(cache, index, like)

    (small := BatchedGroup(network, [5])).advance([0], [6])
    with monkeypatch.context() as patch:
        patch.setattr(KVCache, "layer", short_of_memory)
        with pytest.raises(torch.OutOfMemoryError):
            forward([large := BatchedGroup(network, long), small])
        np.testing.assert_allclose(small.logits[0], logits_after(plain, [5, 6]), atol=2e-4)
    np.testing.assert_allclose(large.logits[0], logits_after(plain, long), atol=2e-4)
    assert cache.layers[0].shape[1] > 100
    del small, large
    gc.collect()
    np.testing.assert_allclose(BatchedGroup(network, [7]).logits[0], logits_after(plain, [7]), atol=2e-4)
    assert cache.layers[0].shape[1] == 8


def test_one_texts_overflow_spares_the_others_in_its_pass():
    plain, network = on_device_path("llama")
    network.model.embed_tokens.weight[9] = torch.inf
    forward(groups := [BatchedGroup(network, [5, 9]), BatchedGroup(network, [5, 6])])
    assert not np.isfinite(groups[0].logits).any()
    np.testing.assert_allclose(groups[1].logits[0], logits_after(plain, [5, 6]), atol=2e-4)


def test_a_draw_at_the_very_end_takes_an_allowed_token(model_on):
    fields = request_of({"constraints": {"regex": " (dog|map) .*"}, "seed": 0})
    generation = Generation(model_on("cpu"), read_request(fields))
    generation.compile()
    scorer, start = generation._expander.scorer, generation._expander.start
    drawn, log_chance = DeviceScores(scorer, [start], torch.zeros(1, 384)).draw([], 1 - 1e-12)
    assert drawn.tokens[0] == np.flatnonzero(scorer.allowed(start))[-1] < 383 and log_chance > -np.inf
