"""The quick ways through a network, against the network as `transformers` runs it."""

import copy

import numpy as np
import pytest
import torch
from devices import DEVICES
from foreword.cpu import linear
from foreword.lm import attention, packing
from foreword.lm.architectures import ARCHITECTURES, has_plain_attention
from foreword.lm.language_model import HuggingFaceModel
from foreword.lm.pretrained import load_pretrained
from foreword.lm.sampler import Sampler
from foreword.lm.sequence_group import BatchedGroup, PlainGroup, forward
from foreword.store import store
from networks import logits_after, random_network
from transformers import AutoTokenizer

CPU = torch.device("cpu")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the second takes a GPU's path
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_runs_that_share_passes_equal_full_passes(kind, dtype, device):
    plain, rng = random_network(kind).to(device, dtype), np.random.default_rng(0)
    network, texts = copy.deepcopy(plain), {}
    assert has_plain_attention(network.config)
    network.set_attn_implementation(attention.NAME)
    for step in range(24):
        if step in (0, 3, 20):  # a prompt joins the others' steps; the last is long enough for torch's kernel
            prompt = rng.integers(384, size=1 + 4 * step).tolist()
            texts[BatchedGroup(network, prompt)] = [prompt]
        forward(texts)
        for run, rows in texts.items():
            np.testing.assert_allclose(run.logits[-1], logits_after(plain, rows[-1]), atol=2e-4)
            parents = rng.integers(len(rows), size=rng.integers(1, 9)).tolist()
            tokens = rng.integers(384, size=len(parents)).tolist()
            run.advance(parents, tokens)
            texts[run] = [[*rows[parent], token] for parent, token in zip(parents, tokens, strict=True)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("group", [BatchedGroup, PlainGroup])
def test_guesses_and_rewinding_change_no_logits_and_right_guesses_save_passes(group, dtype):
    plain, rng = random_network("llama").to(dtype), np.random.default_rng(0)
    network, passes, right = copy.deepcopy(plain), [], 0
    if group is BatchedGroup:
        network.set_attn_implementation(attention.NAME)
    network.register_forward_hook(lambda *_: passes.append(1))
    run, rows, guesses = group(network, [5, 6, 7]), [[5, 6, 7]], [[]]
    for step in range(40):
        if step % 13 == 12:
            run.rewind()
            rows, guesses = [[5, 6, 7]], [[]]
        parents = rng.integers(len(rows), size=rng.integers(1, 4)).tolist()
        if all(guesses) and rng.random() < 0.7:
            tokens, guesses = [guesses[at][0] for at in parents], [guesses[at][1:] for at in parents]
            right += 1
        else:
            tokens = rng.integers(384, size=len(parents)).tolist()
            guesses = [rng.integers(384, size=rng.integers(1, 5)).tolist() for _ in parents]
            guesses = [each[: min(map(len, guesses))] for each in guesses]
        run.advance(parents, tokens, guesses)
        rows = [[*rows[parent], token] for parent, token in zip(parents, tokens, strict=True)]
        np.testing.assert_allclose(run.logits, [logits_after(plain, row) for row in rows], atol=2e-4)
    assert right > 10 and (group is PlainGroup or len(passes) == 41 - right)


@pytest.mark.parametrize(("kind", "more"), [("llama", {}), ("mistral", {"sliding_window": 3})])
def test_samples_hold_the_models_own_probabilities_and_states(kind, more, tiny_folder):
    plain, prompts = random_network(kind, **more), [[1, 5], [7], [9, 9, 9]]
    lm = HuggingFaceModel(copy.deepcopy(plain), AutoTokenizer.from_pretrained(tiny_folder))
    assert isinstance(lm.begin([1]), BatchedGroup if kind == "llama" else PlainGroup)
    lm.vocabulary.end_tokens = list(range(70))  # so that texts, and whole runs, end early
    sampler = Sampler(lm, top=16)
    samples, at = sampler.draw(prompts, 3, 12, seed=0), 0
    assert len(set(samples.lengths)) > 2
    for row, length in enumerate(samples.lengths):
        tokens, last = samples.tokens[at : at + length].tolist(), (at := at + length) - 1
        assert min(tokens[:-1], default=70) >= 70 and (length == 12 or tokens[-1] < 70)
        hidden = plain.model(torch.tensor([prompts[row // 3] + tokens[:-1]])).last_hidden_state[0, -1]
        expected = plain.lm_head(hidden).softmax(0).topk(4)
        assert samples.top_tokens[last, :4].tolist() == expected.indices.tolist()
        np.testing.assert_allclose(samples.top_probs[last, :4], expected.values, rtol=2e-3)
        assert samples.top_probs[last].sum() == pytest.approx(1, abs=2e-3)
        assert samples.top_tokens[last, -1] == tokens[-1]
        np.testing.assert_allclose(samples.hidden[last], hidden @ sampler._axes, atol=1e-2)


def test_half_width_weights_leave_gpt2_as_it_was(gpt2):
    plain, tokenizer = load_pretrained(store.find("gpt2"), CPU)
    tokens = tokenizer.encode("On Tuesday, Dr. Lee paid $4.50 for two loaves of bread and walked home.")
    expected, run, gaps = (
        plain(torch.tensor([tokens])).logits[0].log_softmax(-1),
        gpt2._model.lm.begin(tokens[:1]),
        [],
    )
    for log_p, token in zip(expected, tokens[1:], strict=False):
        gaps.append(log_p.exp() @ (log_p - torch.from_numpy(run.logits[0]).log_softmax(0)))
        run.advance([0], [token])
    assert np.mean(gaps) < 1e-3


@pytest.mark.parametrize("kind", ["PackedLinear", "TorchPackedLinear", "Linear"])
def test_each_way_to_hold_the_weights_gives_the_same_logits(kind, monkeypatch):
    def missing(*arguments):
        raise RuntimeError("no such engine")

    if kind != "PackedLinear":
        monkeypatch.setattr(linear, "available", lambda: False)
    if kind == "Linear":
        monkeypatch.setattr(packing, "TorchPackedLinear", missing)
    if kind != "Linear" and packing._packed_kind() is not getattr(packing, kind):
        pytest.skip("not on this machine")
    network = random_network("gpt2", hidden_size=256, vocab_size=389)
    for weights in network.parameters():  # so that packing rounds nothing
        weights.copy_(weights.half())
    tokens, weight = [3, 383, 384, 388], network.lm_head.weight.clone()
    before = logits_after(network, tokens)
    packing.pack(network)
    assert type(network.lm_head).__name__ == kind and network.lm_head.weight.equal(weight)
    np.testing.assert_allclose(logits_after(network, tokens), before, atol=1e-3)
