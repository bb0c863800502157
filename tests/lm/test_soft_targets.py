"""The few weighted tokens that stand for a next-token distribution."""

import numpy as np
import pytest
import torch
from foreword.hmm.fit.samples import Samples
from foreword.lm.soft_targets import soft_targets


def frequency(probs, count, rows=2000):
    """As EM counts it, on average over every offset of the sample, with the rarest token drawn."""
    drawn, uniform = torch.full((rows,), int(probs.argmin())), torch.arange(rows) / rows
    tokens, weights = soft_targets(probs.repeat(rows, 1), drawn, uniform, count)
    samples = Samples(drawn.numpy(), np.int32([rows]), tokens.numpy(), weights.numpy(), np.zeros((rows, 0)))
    return samples.frequency(len(probs)) / rows


@pytest.mark.parametrize("count", [4, 16, 59, 60])
def test_their_expectation_is_the_whole_distribution(count):
    probs = torch.randn(60, generator=torch.Generator().manual_seed(0)).mul(2).softmax(0)
    np.testing.assert_allclose(frequency(probs, count), probs, atol=3e-4)


def test_a_distribution_with_no_tail_is_kept_as_it_is():
    probs = torch.tensor([0, 0.75, 0, 0.25] + [0] * 30)
    np.testing.assert_allclose(frequency(probs, 16), probs)
