"""A large `max_tokens`, which clients send by habit."""

import numpy as np
import pytest
import tiny
from foreword.constraints import check, ends_with, exclude, include, regex
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request

RULES = [None, include("a", "b"), exclude("a"), ends_with("b."), regex("[ab ]{200,}")]


def generation(generator, **body):
    return Generation(generator._model, read_request(body))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_tables_do_not_grow_with_it(rule):
    sizes = set()
    for most in (2_000, 30_000):
        (made := generation(tiny.generator(), constraints=rule, max_tokens=most)).compile()
        sizes.add(made.table_bytes)
    assert len(sizes) == 1


@pytest.mark.parametrize("fields", [{"top_k": 2, "seed": 0}, {"seed": 0}], ids=str)
def test_a_text_that_runs_to_the_limit_is_guided_to_its_end(fields):
    """The model wants neither the ending nor to stop."""
    generator, rule = tiny.generator(["a", " b", "."], lambda _: np.array([-50, 30.0, 0, 0])), ends_with("b.")
    [choice] = generator.generate("", rule, max_tokens=1100, strength=1, **fields).choices
    assert check(choice.text, rule).satisfied and len(choice.token_ids) == 1100


def test_the_rows_of_a_gap_fit_in_the_cache_with_their_suffix():
    generator = tiny.generator()
    generator._model.lm.cache_tokens = 200
    made = generation(generator, prompt="ab", suffix=" a" * 20, max_tokens=9)
    assert (made.rows, made.tokens) == (4, 4 * (1 + 9 + 40))
