"""`finetune --bfloat16`, and `--int8` in `finetune` and `distill`."""

import pytest
import torch
from foreword.cpu import int8
from foreword.lm.pretrained import load_pretrained
from foreword.store import store
from foreword.training.adapting import trainable
from foreword.training.examples import rows_of, summed_loss
from foreword.training.precision import _RoundedOutput, mix_precision, round_frozen_layers
from safetensors.torch import load_file
from sentencepiece_model import SENTENCES

needs_avx2 = pytest.mark.skipif(not int8.is_quick(), reason="needs an x86 CPU with AVX2")


@pytest.mark.parametrize(
    ("narrow", "error"), [(mix_precision, 0.05), pytest.param(round_frozen_layers, 0.08, marks=needs_avx2)]
)
def test_gpt2_keeps_its_loss_and_gradient_though_its_logits_lie_near_minus_100(home, narrow, error):
    parent = store.find("gpt2")
    network, tokenizer = load_pretrained(parent, torch.device("cpu"))
    rows = rows_of(["A dog has a ball.", "It rains."], ["", " rain\n"], network, tokenizer)
    torch.manual_seed(0)
    network = trainable(network, parent, 2)
    weights = [weight for weight in network.parameters() if weight.requires_grad]

    def measured():
        loss = summed_loss(network, rows)
        return loss, torch.cat([it.flatten() for it in torch.autograd.grad(loss, weights)])

    exact_loss, exact = measured()
    narrow(network)
    loss, gradient = measured()
    assert loss.dtype == gradient.dtype == torch.float32 and not torch.equal(gradient, exact)
    assert loss.item() == pytest.approx(exact_loss.item(), rel=0.005)
    assert (gradient - exact).norm() < error * exact.norm()


@needs_avx2
def test_the_output_layers_sampled_gradient_keeps_the_many_unlikely_tokens():
    """The likeliest token is the right one, so the whole gradient is owed to a tail of 5,000 others."""
    torch.manual_seed(0)
    weight = torch.randn(5001, 64) / 20 + 3
    weight[0, 0] += 1
    hidden = (torch.eye(64)[:1] * 9 + torch.randn(4, 64) / 9).requires_grad_()
    right = torch.zeros(4, dtype=torch.long)
    [exact], [sampled] = (
        torch.autograd.grad(torch.nn.functional.cross_entropy(logits, right), hidden)
        for logits in (hidden @ weight.T, _RoundedOutput(weight, None)(hidden))
    )
    assert (sampled - exact).norm() < 0.08 * exact.norm()


@pytest.mark.parametrize(
    ("flag", "error"), [("--bfloat16", 0.01), pytest.param("--int8", 0.03, marks=needs_avx2)]
)
def test_the_stored_adapter_is_like_that_of_float32(run, home, tiny_folder, tmp_path, flag, error):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    flags = ["finetune", "-m", tiny_folder, "--data", corpus, "--steps", 20, "--learning-rate", 0.01]
    assert run(*flags, "--name", "exact")[0] == run(*flags, "--name", "mixed", flag)[0] == 0
    models = store.find("exact"), store.find("mixed")
    exact, mixed = (load_file(it.part(store.ADAPTER) / "adapter_model.safetensors") for it in models)
    assert {name: it.dtype for name, it in mixed.items()} == {name: it.dtype for name, it in exact.items()}
    exact, mixed = (it.card.made_by[0] for it in models)
    assert flag in mixed["command"] and flag not in exact["command"]
    assert mixed["metrics"]["final_loss"] == pytest.approx(exact["metrics"]["final_loss"], abs=error)


@pytest.mark.parametrize(("flag", "says"), [("--full", "only to an adapter"), ("--bfloat16", "either this")])
def test_int8_is_refused_beside_what_it_cannot_go_with(run, home, tiny_folder, flag, says):
    status, _, error = run("finetune", "-m", tiny_folder, "--name", "new", "--keywords", "--int8", flag)
    assert status and says in error


@needs_avx2
def test_a_teacher_writes_in_int8_too(run, home, tiny_folder):
    """Only the sampling counts here, since an untrained teacher may write no sentence to learn from."""
    run("finetune", "-m", tiny_folder, "--name", "new", "--keywords", "--tokens", 1, "--steps", 1, "--int8")
    assert ["int8" in folder.name for folder in (home / "samples").iterdir()] == [True]


@needs_avx2
def test_samples_in_int8_are_kept_apart_from_the_others(run, home, tiny_folder):
    flags = ["distill", "-m", tiny_folder, "--states", 8, "--tokens", 1, "--passes", 1]
    assert run(*flags, "--name", "exact")[0] == run(*flags, "--name", "rounded", "--int8")[0] == 0
    assert sorted("int8" in folder.name for folder in (home / "samples").iterdir()) == [False, True]
    assert "--int8" in store.find("rounded").card.made_by[0]["command"]
