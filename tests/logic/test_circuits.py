"""The semantic loss and the layer, against enumeration."""

import copy
import io
import random
from functools import cache

import pytest
import torch
from foreword.errors import InvalidRequest, Unsatisfiable
from foreword.logic import (
    PAD,
    OutputConstraint,
    SemanticProbabilisticLayer,
    ValidOutputs,
    Y,
    all_different,
    at_most,
    exactly,
    exactly_one,
    local_distribution,
    pseudo_semantic_loss,
    semantic_loss,
)
from random_formulas import every_output, log_chances, random_formula
from torch.testing import assert_close

SEEDS = range(30)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@cache
def case(seed):
    """(constraint, whether it is categorical, every output, which are valid). Some are, and some are not."""
    rng = random.Random(seed)
    count, values = (rng.randint(2, 4), rng.randint(2, 4)) if seed % 2 else (rng.randint(3, 8), None)
    outputs = every_output(count, values or 2)
    while True:
        (a, first), (b, second) = (random_formula(rng, count, values, 4) for _ in range(2))
        valid = torch.tensor([first(y) and second(y) for y in outputs.tolist()])
        if 0 < valid.sum() < len(valid):
            break
    condition = (lambda y: first(y.tolist()) and second(y.tolist())) if seed % 5 == 0 else [a, b]
    shape = ((count, values), "softmax") if values else (count,)
    return OutputConstraint(condition, *shape), bool(values), outputs, valid


def random_logits(seed, *batch):
    torch.manual_seed(seed)
    return (2 * torch.randn(*batch, *case(seed)[0].shape, dtype=torch.float64)).requires_grad_()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_loss_and_its_gradient_equal_enumeration(seed, device):
    (constraint, categorical, outputs, valid), logits = case(seed), random_logits(seed, 2, 3)
    assert constraint.holds(outputs.to(device)).cpu().equal(valid)
    ours = semantic_loss(logits.to(device), constraint).cpu()
    brute, mix = -log_chances(logits, outputs[valid], categorical).logsumexp(-1), torch.randn_like(ours)
    assert_close(ours, brute)
    assert_close(torch.autograd.grad(ours, logits, mix), torch.autograd.grad(brute, logits, mix))


@pytest.mark.parametrize("seed", SEEDS)
def test_given_outputs_are_conditioned_on(seed):
    (constraint, categorical, outputs, valid), logits = case(seed), random_logits(seed, 1)
    given = torch.where(torch.rand(outputs.shape[1]) < 0.5, outputs[valid][-1], PAD)
    agree, chances = ((outputs == given) | (given == PAD)).all(1), log_chances(logits, outputs, categorical)
    brute = chances[:, agree].logsumexp(1) - chances[:, agree & valid].logsumexp(1)
    ours = semantic_loss(logits, constraint, given)
    assert_close(ours, brute)
    assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(brute, logits))
    layer = ValidOutputs(logits, constraint, given)
    assert_close(
        layer.log_prob(outputs[:, None]).T, chances.masked_fill(~(agree & valid), -torch.inf).log_softmax(1)
    )
    assert ((layer.sample(20) == given) | (given == PAD)).all()


@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_layer_equals_enumeration(seed, device, components):
    (constraint, categorical, outputs, valid), logits = case(seed), random_logits(seed, 2, components)
    mixture = torch.randn(2, components, dtype=torch.float64, requires_grad=True)
    each = log_chances(logits, outputs[valid], categorical).log_softmax(2)
    brute = (each + mixture.log_softmax(1)[..., None]).logsumexp(1).T
    layer = ValidOutputs(logits.to(device), constraint, mixture=mixture.to(device))
    ours = layer.log_prob(outputs[:, None]).cpu()
    assert_close(ours[valid], brute)
    assert (ours[~valid] == -torch.inf).all()
    assert_close(ours.exp().sum(0), torch.ones(2, dtype=torch.float64))
    mix, inputs = torch.randn_like(brute), (logits, mixture)
    assert_close(torch.autograd.grad(ours[valid], inputs, mix), torch.autograd.grad(brute, inputs, mix))

    best_of_each = brute.T.gather(1, each.argmax(2)).amax(1)  # with one component, the best of all
    assert_close(layer.log_prob(layer.mode).cpu(), best_of_each)
    seen = (layer.sample(4_000).cpu()[:, None] == outputs[:, None]).all(3).double().mean(0)
    assert not seen[~valid].any()
    assert ((seen[valid] - brute.exp()).abs() < 5 * (brute.exp() / 4_000).sqrt() + 1e-3).all()


@pytest.mark.parametrize("scale", [0, 1, 1e3, 1e12])
@pytest.mark.parametrize("seed", SEEDS[:12])
def test_every_prediction_and_sample_is_valid_whatever_the_weights(seed, scale):
    constraint, _, outputs, valid = case(seed)
    torch.manual_seed(seed)
    layer = SemanticProbabilisticLayer(5, constraint, 1 + seed % 3)
    layer.load_state_dict({name: scale * weight for name, weight in layer.state_dict().items()})
    found = layer(torch.randn(16, 5))
    rows = torch.cat([found.mode, found.sample(10).flatten(0, 1)])
    assert set(map(tuple, rows.tolist())) <= set(map(tuple, outputs[valid].tolist()))


def test_a_trained_layer_fits_stays_valid_and_can_be_saved():
    torch.manual_seed(0)
    features = torch.randn(200, 6)
    labels = (features >= features.topk(2).values[:, 1:]).float()
    layer = SemanticProbabilisticLayer(6, OutputConstraint(exactly(2, range(6)), 6))
    optimiser = torch.optim.Adam(layer.parameters(), 0.2)
    for _ in range(60):
        optimiser.zero_grad()
        (-layer(features).log_prob(labels).mean()).backward()
        optimiser.step()
    assert (layer(features).mode == labels).all(1).float().mean() > 0.9
    assert (layer(torch.randn(50, 6)).sample(20).sum(-1) == 2).all()
    torch.save(layer, file := io.BytesIO())
    for twin in (copy.deepcopy(layer), torch.load(io.BytesIO(file.getvalue()), weights_only=False)):
        assert twin(features).mode.equal(layer(features).mode)
    assert set(layer.state_dict()) == {"logits.weight", "logits.bias"}


def test_a_mixture_can_learn_what_one_component_cannot():
    constraint, labels, losses = OutputConstraint(Y[0] | ~Y[0], 2), torch.tensor([[0, 0], [1, 1]]), []
    for components in (1, 2):
        torch.manual_seed(0)
        layer = SemanticProbabilisticLayer(1, constraint, components)
        optimiser = torch.optim.Adam(layer.parameters(), 0.2)
        for _ in range(80):
            optimiser.zero_grad()
            (loss := -layer(torch.ones(2, 1)).log_prob(labels).mean()).backward()
            optimiser.step()
        losses.append(loss.exp().item())
    assert losses == pytest.approx([4, 2], abs=0.05)


def test_long_outputs_do_not_underflow():
    logits = torch.full((2, 400), 8.0, requires_grad=True)
    loss = semantic_loss(logits, OutputConstraint(exactly_one(range(400)), 400))
    one, none = torch.nn.functional.logsigmoid(torch.tensor([8.0, -8.0]))
    assert_close(loss, -(torch.tensor(400.0).log() + one + 399 * none).expand(2), rtol=1e-5, atol=0)
    assert_close(torch.autograd.grad(loss.sum(), logits)[0], logits.sigmoid() - 1 / 400, atol=1e-3, rtol=0)


def test_an_impossible_example_has_an_infinite_loss_and_spoils_no_gradient():
    constraint, logits = OutputConstraint(at_most(1, range(3)), 3), torch.zeros(2, 3, requires_grad=True)
    given = torch.tensor([[1, PAD, PAD], [1, 1, PAD]])
    loss = semantic_loss(logits, constraint, given)
    assert loss.tolist() == pytest.approx([1.386294, float("inf")])
    assert torch.autograd.grad(loss.sum(), logits)[0].tolist() == [[0, 0.5, 0.5], [0, 0, 0]]
    with pytest.raises(Unsatisfiable, match="example 1"):
        ValidOutputs(logits, constraint, given).sample()
    masked = ValidOutputs(torch.tensor([-torch.inf, torch.inf, 0]), constraint)
    assert masked.mode.tolist() == [0, 1, 0] and masked.log_prob([0, 1, 0]) == 0


def test_half_precision_inference_mode_and_an_empty_batch():
    constraint = OutputConstraint(exactly_one(range(3)), 3)
    layer, features = SemanticProbabilisticLayer(4, constraint, 2), torch.randn(5, 4)
    with torch.inference_mode(), torch.autocast("cpu"):
        assert (layer(features).mode.sum(1) == 1).all()
    layer(features).log_prob([1, 0, 0]).sum().backward()
    assert layer.logits.weight.grad.abs().sum() > 0
    assert semantic_loss(torch.zeros(0, 3), constraint).shape == layer(features[:0]).mode.shape[:1] == (0,)


def test_a_batch_that_is_split_gives_the_same(monkeypatch):
    logits, constraint = random_logits(3, 7), case(3)[0]
    whole = semantic_loss(logits, constraint), ValidOutputs(logits, constraint).mode
    monkeypatch.setattr("foreword.logic.outputs.circuit._AT_ONCE", 1)
    assert_close((semantic_loss(logits, constraint), ValidOutputs(logits, constraint).mode), whole)


def test_it_is_a_constraint_for_the_pseudo_semantic_loss():
    torch.manual_seed(0)
    constraint, pairs = OutputConstraint(all_different(range(3)), (3, 4), "softmax"), torch.randn(4, 4)
    samples, candidates = torch.tensor([[0, 0, 2]]), torch.tensor([[[3, 0, PAD], [0, 1, 2], [2, PAD, 1]]])

    def likelihood(sequences):
        return pairs[sequences[..., :-1], sequences[..., 1:]].sum(-1)

    local = local_distribution(likelihood, samples, candidates)[0].exp()
    picks = [pick for pick in every_output(3, 3) if len(set(candidates[0, range(3), pick].tolist())) == 3]
    brute = -sum(local[range(3), pick].prod() for pick in picks).log()
    assert_close(pseudo_semantic_loss(likelihood, samples, constraint, candidates)[0], brute)


def test_a_large_function_is_sampled_and_comes_close():
    torch.manual_seed(0)
    sampled = OutputConstraint(lambda y: y.sum() <= 9, 20, samples=20_000)
    logits = torch.randn(20, requires_grad=True)
    ours, exact = (semantic_loss(logits, it) for it in (sampled, OutputConstraint(at_most(9, range(20)), 20)))
    assert not sampled.exact and sampled.holds(torch.eye(20)).all() and not sampled.holds(torch.ones(20))
    assert_close(ours, exact, atol=0.05, rtol=0)
    assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(exact, logits), atol=0.03, rtol=0)
    assert semantic_loss(logits + 50, sampled).isfinite()
    with pytest.raises(InvalidRequest, match="only sampled"):
        SemanticProbabilisticLayer(3, sampled)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (
            lambda it: semantic_loss(torch.zeros(2, 4), it),
            r"logits: must have the shape \[…, 3\], not \[2, 4\]",
        ),
        (lambda it: semantic_loss(torch.zeros(3).long(), it), "logits: must be a tensor of floats"),
        (lambda it: ValidOutputs(torch.full((3,), torch.nan), it), "logits: hold NaN"),
        (lambda it: semantic_loss(torch.zeros(3), Y[0]), "must be an OutputConstraint"),
        (
            lambda it: semantic_loss(torch.zeros(2, 3), it, torch.zeros(4, 3)),
            r"given: has the batch shape \[4\]",
        ),
        (lambda it: it.holds(torch.tensor([0.5, 0, 0])), "whole numbers from 0 to 1"),
        (lambda it: ValidOutputs(torch.zeros(2, 3), it, mixture=torch.zeros(3)), "mixture: must be"),
        (lambda it: SemanticProbabilisticLayer(3, it, 0), "components: must be"),
    ],
)
def test_a_wrong_tensor_is_named(use, message):
    with pytest.raises(InvalidRequest, match=message):
        use(OutputConstraint(exactly_one(range(3)), 3))
