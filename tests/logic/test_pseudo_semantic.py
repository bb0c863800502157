"""The loss against the talk's example, and against sums over every sequence."""

import itertools
import math

import pytest
import tiny
import torch
from foreword.errors import InvalidRequest
from foreword.logic.outputs.pseudo_semantic import PAD, local_distribution, pseudo_semantic_loss
from foreword.logic.outputs.text import TextProbability

RULES = [
    {"exclude": ["a b", "ab"]},
    {"include": ["a"], "exclude": ["b"]},
    {"words": {"min": 2, "max": 2}},
    {"any_of": [{"ends_with": "."}, {"regex": "[aé ]+"}]},
    {},
]


def autoregressive(table):
    """`table` [V + 1, V + 1, V] has the logits after two values; V stands for the start."""

    def log_likelihood(sequences):
        padded = torch.nn.functional.pad(sequences, (2, 0), value=table.shape[-1])
        log_next = table.log_softmax(-1)[padded[..., :-2], padded[..., 1:-1]]
        return log_next.gather(-1, sequences[..., None])[..., 0].sum(-1)

    return log_likelihood


def random_case(seed, size, length=4, width=4):
    torch.manual_seed(seed)
    table = torch.randn(size + 1, size + 1, size, dtype=torch.float64)
    candidates = torch.rand(2, length, size).argsort(-1)[..., :width]
    candidates[..., -1].masked_fill_(torch.rand(2, length) < 0.3, PAD)
    return table, candidates[..., 0], candidates


def holds(words, tokens, rule, prompt):
    return tiny.satisfies(words, list(itertools.takewhile(lambda t: t != tiny.END, tokens)), rule, prompt)


def brute_force(log_likelihood, sample, candidates, meets):
    local = []
    for at, values in enumerate(candidates):
        changed = {value: [*sample[:at], value, *sample[at + 1 :]] for value in values if value != PAD}
        joint = {
            value: log_likelihood(torch.tensor(tokens)).exp().item() for value, tokens in changed.items()
        }
        local.append({value: chance / sum(joint.values()) for value, chance in joint.items()})
    good = filter(meets, itertools.product(*local))
    return sum(math.prod(here[value] for here, value in zip(local, tokens, strict=True)) for tokens in good)


def test_the_talks_example():
    joint = torch.full((2, 2, 2), 0.35 / 4)
    joint[1, 1, 1], joint[0, 1, 1], joint[1, 0, 1], joint[1, 1, 0] = 0.13, 0.15, 0.21, 0.16
    sample = torch.ones(1, 3, dtype=torch.long)
    local = local_distribution(lambda sequences: joint[sequences.unbind(-1)].log(), sample, 2).exp()
    assert [round(chance, 2) for chance in local[0, :, 1].tolist()] == [0.46, 0.38, 0.45]


@pytest.mark.parametrize("pieces", [tiny.ASCII, tiny.SPLIT])
@pytest.mark.parametrize("rule", RULES)
def test_it_equals_brute_force(pieces, rule):
    words, prompts, chances = tiny.vocabulary(pieces), ["", "so a"], []
    for seed in range(4):
        table, samples, candidates = random_case(seed, len(words))
        model, constraint = autoregressive(table), TextProbability(rule, words, prompts)
        losses = pseudo_semantic_loss(model, samples, constraint, candidates)
        for loss, sample, its, prompt in zip(
            losses, samples.tolist(), candidates.tolist(), prompts, strict=True
        ):
            chances.append(brute_force(model, sample, its, lambda y, p=prompt: holds(words, y, rule, p)))
            assert math.exp(-loss) == pytest.approx(chances[-1], abs=1e-12)
    assert max(chances) > 0


def test_on_a_factorised_model_it_is_the_semantic_loss_whatever_the_sample():
    words, rule = tiny.vocabulary(["a", " ", " b", "ab"]), RULES[0]
    log_probs = torch.randn(4, 5, dtype=torch.float64, generator=torch.manual_seed(0)).log_softmax(-1)

    def model(sequences):
        return log_probs[torch.arange(4), sequences].sum(-1)

    good = [y for y in itertools.product(range(5), repeat=4) if holds(words, y, rule, "")]
    losses = pseudo_semantic_loss(model, torch.randint(5, (3, 4)), TextProbability(rule, words, [""] * 3), 5)
    assert torch.allclose(losses, -model(torch.tensor(good)).logsumexp(0)) and losses[0] > 0.01


def test_gradcheck():
    words = tiny.vocabulary(["a", " ", " b", "ab"])
    table, samples, candidates = random_case(0, len(words))
    constraint = TextProbability(RULES[0], words, ["", "a"])

    def loss(table):
        return pseudo_semantic_loss(autoregressive(table), samples, constraint, candidates)

    assert torch.autograd.gradcheck(loss, table.requires_grad_()) and loss(table).min() > 0.01


@pytest.mark.parametrize("rule", [{"regex": "b+"}, {"include": ["b"]}])
def test_a_hopeless_row_is_infinite_and_leaves_the_others_gradients_whole(rule):
    words, table = tiny.vocabulary(["a", " ", "b"]), torch.zeros(5, 5, 4, requires_grad=True)
    candidates = torch.tensor([[[1, 2]] * 3, [[3, 2]] * 3])
    constraint = TextProbability(rule, words, ["", ""])
    losses = pseudo_semantic_loss(autoregressive(table), candidates[..., 0], constraint, candidates)
    losses.sum().backward()
    assert losses.isinf().tolist() == [True, False] and table.grad.isfinite().all() and table.grad.any()


def test_descending_it_makes_the_model_itself_keep_a_ban():
    words, rule = tiny.vocabulary([" a", " b", " c"]), {"exclude": ["a b"]}
    table = torch.zeros(5, 5, 4, requires_grad=True)
    every = torch.tensor(list(itertools.product(range(4), repeat=3)))
    bad = torch.tensor([not holds(words, y, rule, "") for y in every.tolist()])
    optimiser, constraint, risks = torch.optim.Adam([table], 0.2), TextProbability(rule, words, [""] * 4), []
    torch.manual_seed(0)
    for _ in range(30):
        chances = autoregressive(table)(every).detach().exp()
        risks.append(chances[bad].sum())
        optimiser.zero_grad()
        pseudo_semantic_loss(
            autoregressive(table), every[chances.multinomial(4, True)], constraint, 4
        ).mean().backward()
        optimiser.step()
    assert risks[-1] < risks[0] / 5


@pytest.mark.parametrize(
    ("candidates", "model", "says"),
    [
        ([[0, 1]], lambda y: y.sum(-1), "must be"),
        ([[[1, 2]]], lambda y: y.sum(-1), "the sampled value"),
        ([[[0, 0]]], lambda y: y.sum(-1), "twice"),
        ([[[0, 1]]], lambda y: y, "one number for each sequence"),
    ],
)
def test_mistakes_are_named(candidates, model, says):
    with pytest.raises(InvalidRequest, match=says):
        local_distribution(model, torch.tensor([[0]]), torch.tensor(candidates))
