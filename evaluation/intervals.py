"""Means with confidence intervals."""

import numpy as np

_RESAMPLES = 2_000


def mean_with_interval(values: np.ndarray) -> dict[str, float] | None:
    """A 95% percentile bootstrap over `values` [N], which must be independent of one another."""
    if not len(values):
        return None
    rng = np.random.default_rng(0)
    means = [values[rng.integers(len(values), size=len(values))].mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return {"mean": float(values.mean()), "low": float(low), "high": float(high)}
