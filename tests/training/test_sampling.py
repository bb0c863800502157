"""Sampling on a device gives the CPU's texts, and leaves the logits there."""

import copy
import math
from contextlib import nullcontext
from dataclasses import asdict

import numpy as np
import pytest
import torch
from devices import CUDA, SIMULATED, Simulation
from foreword.errors import InternalError
from foreword.lm.language_model import HuggingFaceModel
from foreword.lm.sampler import Sampler
from foreword.training.distill.sample_cache import SampleCache
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

PROMPTS = [[1, 5], [7], [9, 8, 9, 4, 3], [6, 6]]
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 48}
KINDS = {"gpt2": {}, "llama": GROUPED, "mistral": GROUPED | {"sliding_window": 3}, "bloom": {}}


@pytest.fixture
def model(tiny_folder, monkeypatch):
    monkeypatch.setenv("FOREWORD_PRECISION", "full")
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)

    def model(device, kind="llama", layers=2, tokens=384, ends=30, dtype=torch.float32):
        torch.manual_seed(0)
        sizes = {
            "vocab_size": tokens,
            "hidden_size": 32,
            "num_hidden_layers": layers,
            "num_attention_heads": 4,
        }
        ids = {"eos_token_id": 2, "bos_token_id": 1}
        config = AutoConfig.for_model(kind, **sizes, **ids, **KINDS[kind], initializer_range=0.2)
        network = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
        lm = HuggingFaceModel(network.to(device, dtype), tokenizer)
        lm.vocabulary = copy.copy(lm.vocabulary)
        lm.vocabulary.end_tokens = list(range(ends))  # so that texts end at many lengths
        return lm

    return model


def on(device):
    return Simulation() if device == SIMULATED else nullcontext()


def assert_same(samples, expected):
    for name, array in asdict(expected).items():
        np.testing.assert_allclose(getattr(samples, name), array, atol=2e-3, rtol=2e-3, err_msg=name)
        assert getattr(samples, name).dtype == array.dtype
    assert samples.tokens.tolist() == expected.tokens.tolist()


@pytest.mark.parametrize("device", [SIMULATED, CUDA], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_a_device_draws_what_the_cpu_does(model, kind, device):
    expected = Sampler(model("cpu", kind), top=8).draw(PROMPTS, 3, 10, seed=0)
    with on(device):
        lm = model(device, kind)
        before = lm.begin([1, 5]).logits
        assert_same(Sampler(lm, top=8).draw(PROMPTS, 3, 10, seed=0), expected)
        np.testing.assert_allclose(lm.begin([1, 5]).logits, before, err_msg="it still decodes")
    assert len(set(expected.lengths)) > 3


def test_a_steps_transfers_do_not_grow_with_the_vocabulary_or_the_layers(model):
    def transfers(length, **sizes):
        with Simulation() as simulation:
            sampler = Sampler(model(SIMULATED, ends=0, **sizes), top=8)
            simulation.transfers.clear()
            sampler.draw(PROMPTS, 5, length, seed=0)
        return simulation.transfers

    small, longer = transfers(4), transfers(5)
    assert small == transfers(4, layers=5, tokens=1000)
    # One is of the tokens. In the other, transformers asks whether anything is padded.
    assert len(longer) - len(small) == 2 and sorted(small[:-3])[-4:] == [2 * 20] * 4


def test_a_device_draws_thousands_of_rows_at_once_in_the_same_batches(model, home, monkeypatch):
    monkeypatch.setattr("foreword.training.distill.sample_cache.LENGTH", 3)
    monkeypatch.setattr("foreword.lm.sampler.free_bytes", lambda _: 1 << 30)
    prompts, rows = [[token, 5][: 1 + token % 2] for token in range(40, 80)], []
    with Simulation():
        # Among so many draws, float32's rounding could tip one to the neighbouring token.
        lm = model(SIMULATED, dtype=torch.float64)
        lm.cache_tokens = 1 << 20
        lm.output_layer.register_forward_hook(lambda _, __, logits: rows.append(len(logits)))
        together = SampleCache(Sampler(lm, top=0), prompts, seed=0, stride=2)
        drawn = {number: together.batch(number) for number in (1, 3, 63)}
        assert len(rows) == 3 and rows[1] > 3500 and len(list(together.folder.iterdir())) == 32
        monkeypatch.setattr("foreword.lm.sampler.free_bytes", lambda _: 1 << 21)
        assert Sampler(lm).most_rows(64) < 200, "a small device draws fewer"
    monkeypatch.setenv("FOREWORD_HOME", str(home / "other"))
    alone = SampleCache(Sampler(model("cpu", dtype=torch.float64), top=0), prompts, seed=0)
    for number, batch in drawn.items():
        assert_same(batch, alone.batch(number))
    assert len(list(alone.folder.iterdir())) == 3


def test_temperature_and_top_k_shape_the_draw(model):
    lm = model("cpu")
    values, tokens = torch.from_numpy(lm.begin([7]).logits[0]).topk(5)
    drawn = Sampler(lm, top=0, temperature=0.3, top_k=5).draw([[7]], 4000, 1, seed=0).tokens
    counts = np.bincount(drawn, minlength=384)[tokens]
    assert counts.sum() == 4000
    np.testing.assert_allclose(counts / 4000, (values / 0.3).softmax(0), atol=0.025)


def test_a_stop_ends_a_text_only_in_its_second_half(model):
    lm = model("cpu", ends=0)
    drawn = Sampler(lm, top=0, stops=range(100)).draw([[7]], 200, 10, seed=0)
    texts = np.split(drawn.tokens, drawn.lengths.cumsum()[:-1])
    assert {len(text) for text in texts} == set(range(6, 11))
    assert all((text[5:-1] >= 100).all() and (text[-1] < 100 or len(text) == 10) for text in texts)
    assert any((text[:5] < 100).any() for text in texts)
    folders = {SampleCache(Sampler(lm, stops=stops), PROMPTS, 0).folder for stops in ([], [3], [4])}
    assert len(folders) == 3


def test_logits_that_are_not_finite_are_named_on_a_device(model):
    with Simulation(), pytest.raises(InternalError, match="not finite"):
        lm = model(SIMULATED)
        lm.output_layer.weight[100] = math.nan
        Sampler(lm).draw(PROMPTS, 2, 4, seed=0)
