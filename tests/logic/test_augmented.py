"""Rules on networks that were written without them."""

import copy
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from foreword.errors import InvalidRequest
from foreword.logic import Augmented, Given, Neuron
from torch import nn
from transformers import BertConfig, BertForTokenClassification, Trainer, TrainingArguments


class Network(nn.Module):
    """`late` is computed from `early`. `side` is on a branch of its own, and runs last."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.trunk = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(0.3))
        self.early, self.late, self.side = nn.Linear(4, 3), nn.Linear(3, 3), nn.Linear(4, 3)
        self.softmax, self.unused = nn.Softmax(1), nn.ReLU()

    def forward(self, x):
        x = self.trunk(x)
        early = self.early(x)
        return early, self.softmax(self.late(early.sigmoid())), self.side(x)


PREDICATES = {"A": Neuron("early", "sigmoid"), "B": Neuron("softmax"), "S": Neuron("side", "sigmoid")}
PREDICATES |= {"K": Given()}
X = torch.randn(6, 4, generator=torch.Generator().manual_seed(1))
K = torch.tensor([[1.0, 0, 1]]).expand(6, 3)


def test_rho_0_is_the_plain_network_and_no_parameter_is_added():
    network = Network().eval()
    plain, rule = network(X), "forall i: K[i] & A[i] -> B'[i] & ~A'[i]"
    torch.testing.assert_close(Augmented(network, rule + " @ 0", PREDICATES)(X, K=K), plain, rtol=0, atol=0)
    model = Augmented(network, rule, PREDICATES)
    assert not model(X, K=K)[1].allclose(plain[1])
    assert [id(it) for it in model.parameters()] == [id(it) for it in network.parameters()]
    torch.testing.assert_close(network(X), plain, rtol=0, atol=0)
    torch.testing.assert_close(copy.deepcopy(model)(X, K=K), model(X, K=K))


def test_the_layer_is_the_papers_and_a_prime_reads_the_constrained_neuron():
    network = Network().eval()
    rules = "forall i: K[i] & A[i] -> A'[i] @ 2\nforall i: A'[i] -> ~B'[i] @ 3"
    early = network(X)[0]
    early = early + 2 * (K + early.sigmoid() - 1).clamp_min(0)
    late = (network.late(early.sigmoid()) - 3 * early.sigmoid()).softmax(1)
    torch.testing.assert_close(Augmented(network, rules, PREDICATES)(X, K=K)[:2], (early, late))


def test_gradients_reach_the_antecedent():
    network = Network().double().eval()
    model = Augmented(network, "forall i: K[i] & A[i] -> S'[i] @ 2", PREDICATES)
    given = torch.full((6, 3), 0.9, dtype=torch.float64, requires_grad=True)
    model(X.double(), K=given)[2].sum().backward()
    assert network.early.weight.grad.abs().sum() > 0 and given.grad.abs().sum() > 0
    assert torch.autograd.gradcheck(lambda x, k: model(x, K=k)[2], (X.double().requires_grad_(), given))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_hard_rules_hold_and_give_no_nan(dtype):
    scores = torch.tensor([[3e4, 1, 2, -torch.inf]] * 5, dtype=dtype, requires_grad=True)
    up = torch.tensor([[0, 1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0.4, 0, 0], [0, 1, 0, 0]])
    down = torch.tensor([[0, 0, 0, 0], [1, 1, 1, 1], [0.6, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]])
    rules = "forall i: U[i] -> Y'[i] @ inf\nforall i: D[i] -> ~Y'[i] @ inf"

    def run(activation):
        predicates = {"Y": Neuron("", activation), "U": Given(), "D": Given()}
        return Augmented(nn.Identity(), rules, predicates)(scores, U=up, D=down).float()

    shared, first = [0, *torch.tensor([1.0, 2]).softmax(0).tolist(), 0], [1, 0, 0, 0]
    torch.testing.assert_close(run("softmax").softmax(1), torch.tensor([shared, first, shared, first, first]))
    loss = nn.functional.cross_entropy(run("softmax"), torch.zeros(5, dtype=torch.long))
    assert loss.isfinite() and torch.autograd.grad(loss, scores)[0].isfinite().all()
    assert run("sigmoid").sigmoid()[:2].tolist() == [[1, 1, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("cyclic", "turned"),
    [
        ("forall i: B[i] -> A[i] @ 2", "forall i: ~A'[i] -> ~B'[i] @ 2"),
        ("forall i: K[i] & ~B[i] -> ~A'[i]", "forall i: K[i] & A'[i] -> B'[i]"),
        ("B[0] | B[1] -> A[2]", "~A'[2] -> ~B'[0] & ~B'[1]"),
    ],
)
def test_a_cyclic_rule_becomes_its_contrapositive(cyclic, turned):
    network = Network().eval()
    model, expected = Augmented(network, cyclic, PREDICATES), Augmented(network, turned, PREDICATES)(X, K=K)
    with torch.inference_mode():
        torch.testing.assert_close(model(X, K=K), expected)
    torch.testing.assert_close(model(X, K=K), expected)
    assert not expected[1].allclose(network(X)[1])


@pytest.mark.parametrize(
    ("rules", "cycle"),
    [
        ("r: B[0] & B[1] -> A[0]", "A' -> B -> A' (by r)"),
        ("r: forall i: A'[i] -> A'[i+1]", "A' -> A' (by r)"),
        ("q: B[0] -> S'[0]\nr: S'[0] & S'[1] -> A'[0]", "A' -> B -> S' (by q) -> A' (by r)"),
    ],
)
def test_a_cycle_that_stays_is_shown(rules, cycle):
    model = None
    for _ in range(2):
        with pytest.raises(InvalidRequest, match=re.escape(cycle)):
            model = model or Augmented(Network(), rules, PREDICATES)
            model(X)


def test_a_rule_may_read_a_branch_that_runs_later():
    network, twin = Network(), Network()
    model = Augmented(network, "forall i: S[i] -> A'[i] @ 2", PREDICATES)
    for seed in range(2):
        torch.manual_seed(seed)
        early, _, side = twin(X)
        torch.manual_seed(seed)
        torch.testing.assert_close(found := model(X)[0], expected := early + 2 * side.sigmoid())
        (found.sum() + expected.sum()).backward()
        torch.testing.assert_close(network.side.weight.grad, twin.side.weight.grad)
        torch.testing.assert_close(network.state_dict(), twin.state_dict())


def test_an_item_of_a_tuple_and_an_argument_of_the_network():
    lstm, x = nn.LSTM(2, 2, batch_first=True), torch.rand(3, 4, 2)
    predicates = {"H": Neuron(lstm, "sigmoid", item=0), "X": Given("input")}
    output, state = Augmented(lstm, "forall t, i: X[t,i] -> H'[t,i]", predicates)(x)
    torch.testing.assert_close((output - x, state), lstm(x))


def test_threads_do_not_disturb_each_other():
    model = Augmented(Network().eval(), "forall i: K[i] -> A'[i]", PREDICATES)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: model(X, K=K * n / 100)[0], range(100)))
    torch.testing.assert_close(found, [model.network(X)[0] + K * n / 100 for n in range(100)])


@pytest.mark.parametrize(
    ("neuron", "given", "message"),
    [
        (Neuron("erly", "sigmoid"), {"K": K}, "no submodule 'erly'; its last are .*early"),
        (Neuron("early"), {"K": K}, "softmax, sigmoid or identity"),
        (Neuron("early", "identity"), {"K": K}, "no score to push"),
        (Neuron("unused", "sigmoid"), {"K": K}, "never calls unused"),
        (Neuron("", "sigmoid"), {"K": K}, "gives a tuple"),
        (Neuron("early", "sigmoid"), {}, "pass K="),
        (Neuron("early", "sigmoid"), {"K": 2 * K}, "from 0 to 1"),
        (Neuron("early", "sigmoid"), {"K": K[:2]}, "batch of 2"),
        (Neuron("early", "sigmoid", mask="real"), {"K": K, "real": K.T}, "must match the first axes"),
    ],
)
def test_a_bad_binding_is_named_and_leaves_no_hook(neuron, given, message):
    network = Network()
    with pytest.raises(InvalidRequest, match=message):
        Augmented(network, "forall i: K[i] -> A'[i]", {"A": neuron, "K": Given()})(X, **given)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in network.modules())


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs/guides/rules.md").read_text(encoding="utf-8")
    code, names = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
    exec(code, names)
    assert len(code.splitlines()) <= 10
    network, batch = names["network"], names["batch"]
    plain, label = network(**batch).logits, network.config.label2id
    person = (
        plain.softmax(2)[:, :-1, [label["B-PER"], label["I-PER"]]].sum(2) * batch["attention_mask"][:, 1:]
    )
    expected = plain.clone()
    expected[:, 1:, [label["I-LOC"], label["I-ORG"]]] -= 4 * person[..., None]
    assert person.max() > 0.9
    torch.testing.assert_close(names["logits"], expected)
    tags = torch.full_like(batch["input_ids"], label["I-LOC"])
    assert names["model"](**batch, labels=tags).loss > network(**batch, labels=tags).loss


def test_the_trainer_of_transformers_trains_with_the_rules(tmp_path):
    torch.manual_seed(0)
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = BertForTokenClassification(BertConfig(**sizes))
    model = Augmented(
        network, "forall t: K[t] -> Y'[t,1] @ 3", {"K": Given(), "Y": Neuron("classifier", "softmax")}
    )
    rows = [{"input_ids": [1, 2, 3], "K": [1, 1, 1], "labels": [0, 0, 0]}] * 4
    needed = {"remove_unused_columns": False, "label_names": ["labels"]}
    arguments = TrainingArguments(tmp_path, max_steps=20, learning_rate=0.1, use_cpu=True, **needed)
    trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows)
    assert trainer.evaluate()["eval_loss"] > 2.5  # without the rule, it is near log 2
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.5
