"""Random formulas over outputs, each with a plain Python function of the same meaning."""

from itertools import product

import torch
from foreword.logic import Y, all_different, at_least, at_most, exactly


def random_formula(rng, count, values, depth):
    """`values` is None for sigmoid outputs."""
    if not depth:
        at, value = rng.randrange(count), rng.randrange(values) if values else 1
        return (Y[at, value] if values else Y[at]), lambda y: y[at] == value
    parts = [random_formula(rng, count, values, rng.randrange(depth)) for _ in range(rng.randint(2, 4))]
    (a, first), (b, second), k = *parts[:2], rng.randint(0, 2)
    formulas, some = [part for part, _ in parts], rng.sample(range(count), min(count, values or 0))

    def true(y):
        return sum(check(y) for _, check in parts)

    choices = [
        (~a, lambda y: not first(y)),
        (a & b, lambda y: first(y) and second(y)),
        (a | b, lambda y: first(y) or second(y)),
        (a.implies(b), lambda y: not first(y) or second(y)),
        (a.iff(b), lambda y: first(y) == second(y)),
        (at_most(k, formulas), lambda y: true(y) <= k),
        (at_least(k, formulas), lambda y: true(y) >= k),
        (exactly(k, formulas), lambda y: true(y) == k),
    ]
    different = all_different(some), lambda y: len({y[at] for at in some}) == len(some)
    return rng.choice([*choices, different] if values else choices)


def every_output(count, values=2):
    return torch.tensor(list(product(range(values), repeat=count)))


def log_chances(logits, outputs, categorical):
    """[…, S]: of each of `outputs` [S, N], if they were independent."""
    table = (
        logits.log_softmax(-1)
        if categorical
        else torch.stack([1 - logits.sigmoid(), logits.sigmoid()], -1).log()
    )
    return table[..., torch.arange(outputs.shape[1]), outputs].sum(-1)
