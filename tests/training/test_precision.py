"""`finetune --bfloat16`."""

import pytest
import torch
from foreword.lm.pretrained import load_pretrained
from foreword.store import store
from foreword.training.adapting import trainable
from foreword.training.examples import rows_of, summed_loss
from foreword.training.precision import mix_precision
from safetensors.torch import load_file
from sentencepiece_model import SENTENCES


def test_gpt2_keeps_its_loss_and_gradient_though_its_logits_lie_near_minus_100(home):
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
    mix_precision(network)
    loss, gradient = measured()
    assert loss.dtype == gradient.dtype == torch.float32 and not torch.equal(gradient, exact)
    assert loss.item() == pytest.approx(exact_loss.item(), rel=0.005)
    assert (gradient - exact).norm() < 0.05 * exact.norm()


def test_the_stored_adapter_is_like_that_of_float32(run, home, tiny_folder, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    flags = ["finetune", "-m", tiny_folder, "--data", corpus, "--steps", 20, "--learning-rate", 0.01]
    assert run(*flags, "--name", "exact")[0] == run(*flags, "--name", "mixed", "--bfloat16")[0] == 0
    models = store.find("exact"), store.find("mixed")
    exact, mixed = (load_file(it.part(store.ADAPTER) / "adapter_model.safetensors") for it in models)
    assert {name: it.dtype for name, it in mixed.items()} == {name: it.dtype for name, it in exact.items()}
    exact, mixed = (it.card.made_by[0] for it in models)
    assert "--bfloat16" in mixed["command"] and "--bfloat16" not in exact["command"]
    assert mixed["metrics"]["final_loss"] == pytest.approx(exact["metrics"]["final_loss"], abs=0.01)
