"""Products in 8-bit integers."""

import pytest
import torch
from foreword.cpu import int8
from foreword.evaluation.results import identity
from foreword.evaluation.speed.step import bytes_a_weight
from foreword.lm.int8 import Int8Linear
from foreword.lm.language_model import HuggingFaceModel
from foreword.store import store

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not int8.is_quick(), reason="needs an x86 CPU with AVX2")


@pytest.mark.parametrize("width", [1, 2, 7, 24, 64, 320])
def test_a_product_is_near_the_exact_one_for_any_width(width):
    torch.manual_seed(width)
    weight, bias, inputs = torch.randn(50, width), torch.randn(50), torch.randn(2, 9, width)
    exact = inputs @ weight.T + bias
    assert (int8.Int8Matrix(weight, bias).times(inputs) - exact).norm() < 0.02 * exact.norm()


def test_the_largest_weights_and_inputs_do_not_overflow():
    ones = torch.ones(2, 63) * torch.tensor([[1.0], [-1.0]])  # the transform leaves an odd width alone
    assert torch.allclose(int8.Int8Matrix(ones).times(ones), ones @ ones.T, rtol=0.01)


def test_a_huge_column_does_not_drown_the_others():
    torch.manual_seed(0)
    weight, inputs = torch.randn(50, 256), torch.randn(9, 256)
    inputs[:, 3] *= 300
    weight[:, 3] /= 300
    exact = inputs @ weight.T
    assert (int8.Int8Matrix(weight).times(inputs) - exact).norm() < 0.03 * exact.norm()


def test_a_row_is_the_same_in_any_batch_and_keeps_its_zeros_or_its_nan():
    torch.manual_seed(0)
    matrix, inputs = int8.Int8Matrix(torch.randn(50, 128)), torch.randn(9, 128)
    inputs[1], inputs[2, 5], inputs[3, 0] = 0, torch.nan, torch.inf
    together = matrix.times(inputs)
    assert all(matrix.times(inputs[row]).equal(together[row]) for row in (0, 4, 8))
    assert not together[1].any() and not together[2:4].isfinite().any()


def test_the_gradient_is_near_the_exact_one():
    torch.manual_seed(0)
    weight, inputs, above = torch.randn(48, 64), torch.randn(5, 64, requires_grad=True), torch.randn(5, 48)
    Int8Linear(weight, None, gradients=True)(inputs).backward(above)
    assert (inputs.grad - above @ weight).norm() < 0.02 * (above @ weight).norm()


def test_gpt2_predicts_nearly_the_same(home, monkeypatch):
    stored, text = store.find("gpt2"), "The ferry left the harbour at dawn, and by noon we could see"
    exact, recorded = HuggingFaceModel.load(stored, CPU), identity(stored)
    monkeypatch.setenv("FOREWORD_PRECISION", "int8")
    rounded = HuggingFaceModel.load(stored, CPU)
    assert identity(stored) == recorded | {"precision": "int8"} and "precision" not in recorded
    assert (bytes_a_weight(exact.network), bytes_a_weight(rounded.network)) == (2, 1)
    assert rounded.embeddings.float().equal(exact.embeddings.float())
    for length, nats in {1: 0.05, 2: 0.01, 5: 0.01, 14: 0.01}.items():  # the first token has huge activations
        tokens = exact.tokenize(text)[:length]
        p, q = (torch.from_numpy(lm.begin(tokens).logits).ravel() for lm in (exact, rounded))
        assert 0 < p.softmax(0) @ (p.log_softmax(0) - q.log_softmax(0)) < nats
        assert q.mean().item() == pytest.approx(p.mean().item(), rel=0.05)


def test_a_cpu_without_avx2_keeps_the_usual_precision_and_says_so(home, tiny_folder, monkeypatch, caplog):
    monkeypatch.setattr(int8, "is_quick", lambda: False)
    stored = store.find(str(tiny_folder))
    assert HuggingFaceModel.load(stored, CPU, "int8").digest == HuggingFaceModel.load(stored, CPU).digest
    assert "needs an x86 CPU with AVX2" in caplog.text
