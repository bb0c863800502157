import itertools
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from devices import DEVICES, SIMULATED, Simulation
from foreword.hmm.dense import DenseHmm
from foreword.hmm.fit import counts, dense_em, em
from foreword.hmm.fit.groups import group_tokens
from foreword.hmm.fit.latent import dense_start, sparse_start
from foreword.hmm.fit.recipe import Recipe
from foreword.hmm.fit.samples import Samples
from foreword.hmm.fit.sparsify import sparsify

CPU = torch.device("cpu")
TEXTS = [[1, 4, 2, 6, 1], [3], [0, 5, 5], [2, 2, 6, 0]]
UNSMOOTHED = Recipe(discount=0, drawn_discount=0, prior=1e-9, shrinkage=1e-9, floor=0)


def enumerated(hmm, tokens):
    """(initial [H], transition [H, H] and emission [V, K] counts, probability), over every path of states."""
    size, matrix = hmm.emissions.shape[1], hmm.transitions()
    starts, moves, emitted = np.zeros(len(matrix)), np.zeros(matrix.shape), np.zeros(hmm.emissions.shape)
    for ks in itertools.product(range(size), repeat=len(tokens)):
        path = hmm.groups[tokens] * size + ks
        chance = hmm.initial[path[0]] * matrix[path[:-1], path[1:]].prod() * hmm.emissions[tokens, ks].prod()
        starts[path[0]] += chance
        np.add.at(moves, (path[:-1], path[1:]), chance)
        np.add.at(emitted, (tokens, ks), chance)
    total = starts.sum()
    return starts / total, moves / total, emitted / total, total


def sampled(hmm, rows, top, length=8):
    rng, chances = np.random.default_rng(0), tiny.next_token_function(hmm)
    tokens, distributions = [], []
    for _ in range(rows):
        for written in range(length):
            distributions.append(chances(tokens[len(tokens) - written :]))
            tokens.append(rng.choice(len(hmm.groups), p=distributions[-1] / distributions[-1].sum()))
    distributions = np.array(distributions)
    likeliest = np.argsort(-distributions)[:, :top]
    probabilities = np.take_along_axis(distributions, likeliest, 1).astype(np.float16)
    text = Samples.of_text(np.reshape(tokens, (rows, length)).tolist())
    return replace(text, top_tokens=np.int32(likeliest), top_probs=probabilities), distributions


def expected_counts(hmm, parts, device="cpu"):
    return counts.Counts(
        *(it.cpu().numpy() for it in counts.expected_counts(hmm, parts, torch.device(device)))
    )


@pytest.mark.parametrize("device", DEVICES)
def test_forward_backward_equals_enumeration(device):
    hmm, samples = tiny.random_hmm(0, 7), Samples.of_text(TEXTS)
    starts, moves, emitted, chances = zip(*(enumerated(hmm, text) for text in TEXTS), strict=True)
    found = expected_counts(hmm, [samples], device)
    np.testing.assert_allclose(found.moves.sum(0)[:7], np.vstack([sum(moves), sum(starts)]), atol=1e-5)
    np.testing.assert_allclose(found.emitted, sum(emitted), atol=1e-5)
    likelihood = em.log_likelihood(hmm, [samples], device=torch.device(device))
    assert likelihood == pytest.approx(np.log(chances).sum() / 13, rel=1e-5)


def by_differentiating(hmm, samples):
    """(moves, emitted, log-likelihood): each count is its parameter times the likelihood's slope in it."""
    size, total = len(hmm.width), 0
    rows = np.vstack([hmm.transitions(), np.tile(hmm.initial, (size, 1))])
    moves, emissions = (
        torch.tensor(it, dtype=float, requires_grad=True) for it in (np.stack([rows, rows]), hmm.emissions)
    )
    for first, drawn, top, weights in zip(
        samples.firsts, samples.tokens, samples.top_tokens, samples.top_probs, strict=True
    ):
        if first:
            alpha, source = torch.eye(size, dtype=float)[0], hmm.states
        for token, weight in ({drawn: 1} | dict(zip(top, weights.tolist(), strict=True))).items():
            block = moves[int(token not in top), source:, hmm.groups[token] * size :][:size, :size]
            joint = alpha @ block * emissions[token]
            total += weight * joint.sum().log()
            if token == drawn:
                after = joint / joint.sum()
        alpha, source = after, hmm.groups[drawn] * size
    total.backward()
    return *((it * it.grad).detach() for it in (moves, emissions)), total.item()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("size", [1, 3])
def test_soft_counts_are_the_same_in_batches_of_any_size(device, size, monkeypatch):
    hmm, (samples, _) = tiny.random_hmm(4, 7, size=size), sampled(tiny.random_hmm(5, 7), 6, top=3)
    samples = replace(samples, lengths=np.int32([5, 1, 9, 2, 20, 1, 10]))
    *expected, likelihood = by_differentiating(hmm, samples)
    for floats in (1, 100, 10_000):
        for name in ("_BATCH_FLOATS", "_CPU_CHUNK", "_DEVICE_CHUNK"):
            monkeypatch.setattr(counts, name, floats)
        parts = [*samples.split(3), Samples.of_text([])]
        for found, its in zip(expected_counts(hmm, parts, device), expected, strict=True):
            np.testing.assert_allclose(found, its, atol=1e-5)
        assert em.log_likelihood(hmm, parts, device=torch.device(device)) == pytest.approx(likelihood / 48)


@pytest.mark.parametrize(("kind", "most"), [("sparse", 9), ("dense", 2)])
def test_a_pass_of_em_stays_on_its_device(kind, most, monkeypatch):
    monkeypatch.setattr(counts, "_BATCH_FLOATS", 2000)
    monkeypatch.setattr(dense_em, "_BATCH_FLOATS", 20_000)
    recipe, transfers = Recipe(rank=2, max_direct=20), []

    def advanced(hmm, samples, device):
        fitting = em.Fitting(*[DenseHmm.of(hmm, device) if kind == "dense" else hmm] * 2)
        fitting.advance([samples], [samples], recipe, device=device)
        return fitting.curve

    for tokens, rows, length in ((30, 4, 8), (60, 30, 20)):
        hmm = tiny.random_hmm(0, tokens, groups=30, size=4)
        samples = sampled(hmm, rows, 3, length)[0]
        with Simulation() as simulation:
            curve = advanced(hmm, samples, SIMULATED)
        assert curve == pytest.approx(advanced(hmm, samples, CPU))
        assert max(simulation.transfers) < hmm.states**2 / 10, "no matrix of transitions"
        transfers.append(len(simulation.transfers))
    assert transfers == [most, most]


def test_soft_targets_stand_for_the_whole_distribution():
    hmm = tiny.random_hmm(1, 7)
    samples, distributions = sampled(hmm, 300, top=3)
    emitted = expected_counts(hmm, [samples]).emitted
    np.testing.assert_allclose(emitted.sum(1), samples.frequency(7), rtol=1e-4)
    np.testing.assert_allclose(emitted.sum(1) / 2400, distributions.mean(0), atol=0.015)
    entropy = -(distributions * np.log(distributions)).sum(1).mean()
    assert em.log_likelihood(hmm, [samples]) == pytest.approx(-entropy, rel=0.03)


@pytest.mark.parametrize("top", [2, 7])
def test_soft_counts_average_to_those_of_forward_backward(top):
    # Over every text of three tokens, weighted by its probability under another model.
    hmm, teacher = tiny.random_hmm(2, 7), tiny.next_token_function(tiny.random_hmm(3, 7))
    soft, exact = 0, 0
    for text in map(list, itertools.product(range(7), repeat=3)):
        distributions = np.array([teacher(text[:at]) for at in range(3)])
        likeliest = np.argsort(-distributions)[:, :top].astype(np.int32)
        probabilities = np.take_along_axis(distributions, likeliest, 1).astype(np.float16)
        samples = replace(Samples.of_text([text]), top_tokens=likeliest, top_probs=probabilities)
        weight = distributions[range(3), text].prod()
        soft += weight * expected_counts(hmm, [samples]).moves.sum(0)[:6]
        exact += weight * enumerated(hmm, text)[1]
    np.testing.assert_allclose(soft, exact, atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_dense_em_equals_sparse_em(device, monkeypatch):
    monkeypatch.setattr(dense_em, "_BATCH_FLOATS", 400)  # several batches
    rng = np.random.default_rng(0)
    parts = [Samples.of_text([rng.integers(7, size=rng.integers(1, 9)).tolist() for _ in range(40)])]
    sparse = tiny.random_hmm(0, 7)
    dense, curve = DenseHmm.of(sparse, torch.device(device)), []
    for _ in range(5):
        sparse, dense = (
            em.step(it, parts, UNSMOOTHED, device=torch.device(device)) for it in (sparse, dense)
        )
        curve.append(em.log_likelihood(dense, parts))
        assert curve[-1] == pytest.approx(em.log_likelihood(sparse, parts), rel=1e-5)
    expected = DenseHmm.of(sparse, CPU)
    np.testing.assert_allclose(dense.initial, expected.initial, atol=1e-5)
    torch.testing.assert_close(dense.transitions.cpu(), expected.transitions, atol=1e-5, rtol=0)
    torch.testing.assert_close(dense.emissions.cpu(), expected.emissions, atol=1e-5, rtol=0)
    assert curve == sorted(set(curve))


def test_em_learns_what_only_hidden_states_can_carry():
    # Token 0 is followed by whichever of 1 and 2 did not come before it. Token 3 is never seen.
    held_out, train = Samples.of_text([[1, 0, 2, 0] * 5] * 200).split(20)
    groups, recipe = np.arange(4, dtype=np.int32), Recipe(rank=1)
    bigram, hidden = (
        em.fit(sparse_start(train, groups, size, 0, recipe), [train], [held_out], recipe) for size in (1, 2)
    )
    assert max(bigram.curve) == pytest.approx(np.log(0.5) * 9 / 20, abs=0.03) and max(hidden.curve) > -0.03
    assert len(bigram.curve) < 10, "held-out likelihood stops it"
    chances = np.exp(hidden.best.log_next(hidden.best.belief_after([1, 0])[None])[0])
    assert chances.sum() == pytest.approx(1) and chances[2] > 0.97 and chances[3] > 0


@pytest.mark.parametrize("device", DEVICES)
def test_hidden_states_give_a_start_that_has_learned_already(device):
    text, recipe = Samples.of_text([[1, 0, 2, 0] * 5] * 200), Recipe(rank=1)
    noise = np.random.default_rng(0).normal(0, 0.1, (4000, 4))
    informed = replace(text, hidden=(np.tile(np.eye(4), (1000, 1)) + noise).astype(np.float16))
    for start in (
        lambda samples: sparse_start(samples, np.arange(4, dtype=np.int32), 2, 0, recipe),
        lambda samples: dense_start(samples, 16, 4, 0, recipe, torch.device(device)),
    ):
        assert (
            em.log_likelihood(start(informed), [text]) > -0.1 > -0.25 > em.log_likelihood(start(text), [text])
        )


def test_a_dense_hmm_made_sparse_predicts_nearly_the_same():
    words, original = tiny.vocabulary(list("abcdefgh")), tiny.random_hmm(5, 9)
    fitted = sparsify(DenseHmm.of(original, CPU), words, 9, 2, 400_000, seed=0).best
    theirs, ours = tiny.next_token_function(original), tiny.next_token_function(fitted)
    for prefix in ([], [1], [3, 8], [5, 2, 7]):
        assert np.abs(theirs(prefix) - ours(prefix)).sum() < 0.1


def test_groups_are_all_used_and_keep_families_apart():
    words = tiny.vocabulary([start + letter for start in (" ", "x", ".") for letter in "abcdefghijklmnop"])
    embeddings = torch.randn(len(words), 4, generator=torch.Generator().manual_seed(0)).round()  # with twins
    groups = group_tokens(words, embeddings, np.arange(len(words), 0, -1.0), 20, seed=0)
    assert set(groups) == set(range(20)) and (np.bincount(groups)[groups[:10]] == 1).all()
    assert all(len(set(words.families[groups == group])) == 1 for group in range(20))
