import itertools

import numpy as np
import pytest
import tiny
import torch
from foreword.hmm.counts import expected_counts
from foreword.hmm.em import Recipe, fit, token_frequency
from foreword.hmm.groups import group_tokens
from foreword.hmm.samples import Samples


def enumerated(hmm, tokens):
    """(transition counts [H, H], emission counts [V, K], probability), over every path of states."""
    size, matrix = hmm.emissions.shape[1], hmm.transitions()
    moves, emitted, total = np.zeros(matrix.shape), np.zeros(hmm.emissions.shape), 0
    for ks in itertools.product(range(size), repeat=len(tokens)):
        path = hmm.groups[tokens] * size + ks
        chance = hmm.initial[path[0]] * matrix[path[:-1], path[1:]].prod() * hmm.emissions[tokens, ks].prod()
        np.add.at(moves, (path[:-1], path[1:]), chance)
        np.add.at(emitted, (tokens, ks), chance)
        total += chance
    return moves / total, emitted / total, total


def counted(hmm, samples, soft_share):
    blocks = np.concatenate(
        [hmm.blocks.transpose(1, 0, 3, 2), np.repeat(hmm.initial.reshape(1, 3, 1, 2), 2, 2)]
    )
    moves, emitted = np.zeros((2, *blocks.shape), np.float32), np.zeros(hmm.emissions.shape)
    arrays = samples.tokens, samples.lengths, samples.top_tokens, samples.top_probs.astype(np.float32)
    likelihoods = expected_counts(
        *arrays, hmm.groups, blocks, hmm.emissions, soft_share, moves, emitted, hmm.width
    )
    return moves.sum(0)[:-1].transpose(0, 2, 1, 3).reshape(6, 6), emitted, likelihoods


def sampled(hmm, rows, top):
    rng, chances = np.random.default_rng(0), tiny.next_token_function(hmm)
    tokens, distributions = [], []
    for _ in range(rows):
        for length in range(8):
            distributions.append(chances(tokens[len(tokens) - length :]))
            tokens.append(rng.choice(len(hmm.groups), p=distributions[-1] / distributions[-1].sum()))
    distributions = np.array(distributions)
    likeliest = np.argsort(-distributions)[:, :top]
    probabilities = np.take_along_axis(distributions, likeliest, 1).astype(np.float16)
    samples = Samples(np.int32(tokens), np.full(rows, 8, np.int32), np.int32(likeliest), probabilities)
    return samples, distributions


def test_forward_backward_equals_enumeration():
    hmm, texts = tiny.random_hmm(0, 7), [[1, 4, 2, 6, 1], [3], [0, 5, 5]]
    moves, emitted, (likelihood, _) = counted(hmm, Samples.of_text(texts), 0.0)
    expected = [enumerated(hmm, text) for text in texts]
    np.testing.assert_allclose(moves, sum(e[0] for e in expected), atol=1e-5)
    np.testing.assert_allclose(emitted, sum(e[1] for e in expected), atol=1e-5)
    assert likelihood == pytest.approx(sum(np.log(e[2]) for e in expected), rel=1e-5)


def test_soft_targets_stand_for_the_whole_distribution():
    hmm = tiny.random_hmm(1, 7)
    samples, distributions = sampled(hmm, 300, top=3)
    _, emitted, (_, likelihood) = counted(hmm, samples, 1.0)
    np.testing.assert_allclose(emitted.sum(1), token_frequency(samples, 7, floor=0), rtol=1e-4)
    np.testing.assert_allclose(emitted.sum(1) / 2400, distributions.mean(0), atol=0.015)
    assert likelihood == pytest.approx((distributions * np.log(distributions)).sum(), rel=0.03)


def test_em_learns_what_only_hidden_states_can_carry():
    # Token 0 is followed by whichever of 1 and 2 did not come before it. Token 3 is never seen.
    samples = Samples.of_text([[1, 0, 2, 0] * 5] * 200)
    held_out, train = samples.split(10)
    groups = np.arange(4, dtype=np.int32)
    bigram, hidden = (fit(train, held_out, groups, size, 0, Recipe(rank=1)) for size in (1, 2))
    assert bigram[1] == pytest.approx(np.log(0.5) * 9 / 20, abs=0.03) and hidden[1] > -0.03
    chances = np.exp(hidden[0].log_next(hidden[0].belief_after([1, 0])[None])[0])
    assert chances.sum() == pytest.approx(1) and chances[2] > 0.97 and chances[3] > 0


def test_groups_are_all_used_and_keep_families_apart():
    words = tiny.vocabulary([start + letter for start in (" ", "x", ".") for letter in "abcdefghijklmnop"])
    embeddings = torch.randn(len(words), 4, generator=torch.Generator().manual_seed(0)).round()  # with twins
    groups = group_tokens(words, embeddings, np.arange(len(words), 0, -1.0), 20, seed=0)
    assert set(groups) == set(range(20)) and (np.bincount(groups)[groups[:10]] == 1).all()
    assert all(len(set(words.families[groups == group])) == 1 for group in range(20))
