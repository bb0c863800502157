"""Random constraints, prompts, budgets and hostile models. `FOREWORD_TEST_CASES` sets how many."""

import os
import random
from collections import Counter
from functools import lru_cache

import numpy as np
import pytest
import tiny
from foreword.constraints import check, exclude
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from foreword.constraints.tokens import byte_automaton
from foreword.constraints.tokens.guarantee import Guarantee
from foreword.constraints.tokens.horizon import Horizon
from foreword.decoding import Generator
from foreword.decoding.model import Model
from foreword.errors import InvalidRequest, TooComplex, Unsatisfiable
from foreword.guidance import factors
from random_constraints import AWKWARD, PLAIN, random_constraint, random_text
from random_rules import KINDS, random_rule

CASES = int(os.environ.get("FOREWORD_TEST_CASES", 1200))
BYTES = [bytes([byte]) for byte in range(256)] + [" a", " b", "ab", "é", b"\xe2\x80", b"\x99s", b" \xf0\x9f"]
WISHES = [b" ", b"\n", b"a", b"z", b".", b"[", b'"', b"\xf0", b""]  # the last is the end token


def speller(words, target, start):
    """A model that wants nothing but `target` over and over, one byte at a time."""

    def logits_of(tokens):
        written = len(words.spell(tokens[start:]))
        wanted = target[written % len(target) :][:1]
        return np.array([60.0 if text == wanted else 0.0 for text in words.spellings])

    return logits_of


def random_fields(rng, longest):
    high = rng.randint(1, longest)
    mode = rng.choice(
        [
            {"decoding": "greedy"},
            {"beams": 3, "n": 2},
            {"seed": rng.getrandbits(16), **rng.choice([{"particles": 3}, {"decoding": "smc"}])},
            {"seed": rng.getrandbits(16), "n": 2},
            {"seed": rng.getrandbits(16), "top_k": 1, "top_p": 0.1, "repetition_penalty": 1.5},
        ]
    )
    rule = rng.choice([{}, {}, {"strength": 0}, {"weight": 0.3}, {"finish": "anywhere"}])
    stop = {"stop": rng.choice([" ", ".", "b", "ab"])} if rng.random() < 0.2 else {}
    return {
        "max_tokens": high,
        "min_tokens": rng.choice([0, 0, rng.randint(0, high)]),
        **mode,
        **rule,
        **stop,
    }


@lru_cache(maxsize=1)
def random_setting(seed, small):
    rng = random.Random(seed)
    pieces = rng.choice([rng.sample(tiny.ASCII, 5), rng.sample(tiny.SPLIT, 7)]) if small else BYTES
    keywords = rng.choice([PLAIN[:5], PLAIN, AWKWARD])
    return tiny.vocabulary(pieces), keywords, random_constraint(rng, keywords)


def run_case(seed, small, monkeypatch):
    # Compiling is most of the cost, so a constraint meets four prompts, budgets and models.
    (words, keywords, source), rng = random_setting(seed // 4, small), random.Random(-seed)
    prompt = random_text(rng, [*keywords, " ", " "], 3)
    constraint, fields = parse(source), random_fields(rng, 3 if small else 16)
    model = tiny.TinyModel(words, tiny.random_logits(seed, len(words), 8))
    if rng.random() < 0.5:
        banned = [entry for entry in source.get("exclude", []) if isinstance(entry, str)] or keywords
        model.logits_of = speller(words, f" {rng.choice(banned)}".encode(), len(model.encode(prompt)[1]))
    with monkeypatch.context() as patch:
        # Small constraints take the paths meant for large ones.
        if not small and rng.random() < 0.5:
            patch.setattr(byte_automaton, "product_of", lambda automata: None)
            patch.setattr(factors, "APPROXIMATE_WIDE_ROWS", rng.choice([0, 10_000]))
            lifted, skipped = byte_automaton.lifted, rng.randint(0, 3)
            patch.setattr(
                byte_automaton, "lifted", lambda part, i, v: None if i == skipped else lifted(part, i, v)
            )
        try:
            choices = (
                Generator(Model("tiny", model, tiny.random_hmm(seed, len(words))))
                .generate(prompt, source, **fields)
                .choices
            )
        except TooComplex:
            assert not small, (seed, source)
            return "too_complex"
        except Unsatisfiable:
            bounds = fields["min_tokens"], fields["max_tokens"]
            if small:
                assert not tiny.completions(
                    words, lambda _: np.ones(len(words)), constraint, prompt, *bounds
                ), (seed, source)
            return "unsatisfiable"
    assert choices
    for choice in choices:
        assert check(choice.text, constraint, prompt).satisfied, (seed, source)
        assert fields["min_tokens"] <= len(choice.token_ids) <= fields["max_tokens"]
        assert words.spell(choice.token_ids).startswith(choice.text.encode())
    return "ok"


@pytest.mark.parametrize("small", [True, False], ids=["enumerable", "all-bytes"])
def test_every_reply_satisfies_and_every_refusal_is_right(small, monkeypatch):
    count = CASES * 3 // 4 if small else CASES // 4
    outcomes = Counter(run_case(seed, small, monkeypatch) for seed in range(count))
    print(dict(outcomes))
    assert outcomes["ok"] > count / 4 and outcomes["unsatisfiable"] > count / 20
    assert outcomes["too_complex"] < count / 10


def test_every_reply_passes_an_independent_check():
    generator, written = tiny.generator(BYTES), Counter()
    spellings = np.array(generator.vocabulary.spellings, object)
    for seed in range(CASES // 6):
        rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
        prompt, space = rng.choice([("Q:", " "), ("Q: ", ""), ("Q\n", "")])
        (source, holds), fields = random_rule(rng, [kind], space), random_fields(rng, 32)
        if rng.random() < 0.2:
            fields = {"max_tokens": fields["max_tokens"], "suffix": rng.choice([" a", "b."]), "seed": seed}
        noise, liked = tiny.random_logits(seed, len(spellings), 8), spellings == rng.choice(WISHES)
        generator._model.lm.logits_of = lambda tokens, noise=noise, liked=liked: noise(tokens) + 60 * liked
        try:
            choices = generator.generate(prompt, source, **fields).choices
        except (Unsatisfiable, TooComplex):
            continue
        except InvalidRequest as error:
            assert "json_schema" in str(error), (seed, source)
            continue
        written[kind] += 1
        for choice in choices:
            assert holds(choice.text) and len(choice.token_ids) <= fields["max_tokens"], (seed, source)
            if kind == "sequence":
                assert "".join(choice.pieces) == choice.text and choice.pieces[1] == source[kind][1]
    assert all(written[kind] > CASES / 6 / len(KINDS) / 4 for kind in KINDS), written


@pytest.mark.parametrize("banned", ["years", "YEARS", "café", "cafe\u0301", "it’s", "new\n car"])
def test_a_ban_spelled_byte_by_byte_is_stopped(banned):
    words = tiny.vocabulary(BYTES)
    generator = tiny.generator(BYTES, speller(words, f" {banned} ".encode(), 0))
    options = {"decoding": "greedy", "max_tokens": 24, "strength": 0}
    assert f" {banned} " in generator.generate("", **options).choices[0].text
    assert (
        f" {banned} "
        not in generator.generate("", exclude("years", "café", "it's", "new car"), **options).choices[0].text
    )


def test_a_failed_search_never_blocks_the_witness(monkeypatch):
    words = tiny.vocabulary(["a", "b", " "])
    guarantee = Guarantee(
        byte_automaton.ByteAutomaton(compile_parts(parse({"regex": "[ab] a"}), ""), words), Horizon(0, 3)
    )
    monkeypatch.setattr(guarantee._search, "find", lambda position, expansions: None)
    first = guarantee.safe_token(guarantee.start)
    assert guarantee.advance(guarantee.start, 3 - first) is None  # the other letter, to the same state
    assert guarantee.advance(guarantee.start, first).witness == (3, 1)
