"""The hand-written kernels against torch and scipy, at sizes that leave every kind of remainder."""

import threading

import numpy as np
import pytest
import torch
from foreword.cpu import linear, threads
from foreword.cpu.softmax import log_sums
from scipy.special import logsumexp

packs = pytest.mark.skipif(not linear.available(), reason="not on this machine")


def product(rows, inputs, outputs, team):
    rng = np.random.default_rng(rows)
    x, weight, bias = (
        rng.standard_normal(s, np.float32) for s in ((rows, inputs), (outputs, inputs), outputs)
    )
    guarded = np.full((rows + 1, outputs), np.nan, np.float32)
    linear.multiply(team, x, linear.panels(torch.from_numpy(weight)), bias, guarded[:-1])
    assert np.isnan(guarded[-1]).all()
    return guarded[:-1], x.astype(float) @ weight.astype(np.float16).astype(float).T + bias


@packs
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 16), (37, 17), (64, 400)])
def test_products_of_any_number_of_rows(inputs, outputs, size):
    for rows in [*range(1, 15), 48, 49, 130]:
        found, expected = product(rows, inputs, outputs, threads.Team(threads.pool_address(), size))
        np.testing.assert_allclose(found, expected, atol=1e-4)


@packs
def test_threads_of_the_caller_may_multiply_at_once():
    team, results = threads.Team(threads.pool_address(), 2), []
    callers = [
        threading.Thread(target=lambda: results.extend(product(n, 64, 400, team) for n in range(1, 20)))
        for _ in range(3)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert len(results) == 57
    for found, expected in results:
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_without_torchs_pool_the_kernels_run_alone(monkeypatch):
    monkeypatch.setattr(threads, "pool_address", lambda: 0)
    assert threads.team() == (0, 1)
    np.testing.assert_allclose(log_sums(np.zeros((3, 40))), np.log(40))


def test_gelu():
    x = np.concatenate([np.linspace(-12, 12, 1594), [-1e20, -3e3, -1e-30, 0, 3e3, 1e20]]).astype(np.float32)
    linear.gelu(x, found := np.empty_like(x))
    expected = torch.nn.functional.gelu(torch.from_numpy(x).double(), approximate="tanh")
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("length", [1, 31, 32, 33, 50_257])
def test_log_sums(length):
    rng = np.random.default_rng(length)
    scores = (rng.standard_normal((6, length)) * [[0.1], [3], [50], [3], [3], [3]] - 90).astype(np.float32)
    scores[3], scores[4, 1::2], scores[5, 1::3] = -np.inf, -np.inf, np.nan
    expected = logsumexp(np.where(np.isnan(scores), -np.inf, scores).astype(float), axis=1)
    np.testing.assert_allclose(log_sums(scores), expected, rtol=0, atol=2e-5)
