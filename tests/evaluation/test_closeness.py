import json
from itertools import islice

import numpy as np
import pytest
import tiny
from foreword.constraints import check, include
from foreword.errors import InvalidRequest
from foreword.evaluation.quality import closeness
from foreword.guidance import ConstraintState

PIECES, RULE, PROMPT, MOST = [" a", " b", " c", "b", "."], include("a", "b"), [3], 4
WORDS = [" dogs", " Dogs", " lake", " snow", " maps", " boat", " the", "ing", "."]


def enumerated(words, lm_next, hmm_next):
    """(log p_lm, log q) of each satisfying text. q weighs a token by the HMM's chance of success after it."""

    def chance(so_far):
        after = lambda tokens: hmm_next([*PROMPT, *tokens])  # noqa: E731
        return sum(tiny.completions(words, after, RULE, " c", 0, MOST, so_far=so_far).values())

    def walk(so_far, log_p, log_q):
        if len(so_far) == MOST or tiny.END in so_far:
            return {so_far: (log_p, log_q)}
        p = lm_next(so_far)
        q = p * [tiny.satisfies(words, so_far, RULE, " c"), *(chance((*so_far, x)) for x in range(1, len(p)))]
        steps = [((*so_far, x), log_p + np.log(p[x]), log_q + np.log(q[x] / q.sum())) for x in q.nonzero()[0]]
        return {text: logs for step in steps for text, logs in walk(*step).items()}

    return walk((), 0, 0)


def drawn(model, hmms, each):
    starts = [ConstraintState.start(model.lm.vocabulary, it, RULE, PROMPT, max_tokens=MOST) for it in hmms]
    return closeness.draw(model.lm, PROMPT, starts, each, np.random.default_rng(0))


def test_closeness_is_the_constraints_log_probability_less_the_divergence():
    model = tiny.generator(PIECES, tiny.random_logits(0, 6, spread=1))._model
    hmms, lm_next = (
        [model.hmm, closeness.one_state(model.hmm)],
        tiny.model_probabilities(model.lm.logits_of, PROMPT),
    )
    for hmm, samples in zip(hmms, drawn(model, hmms, 600), strict=True):
        texts = enumerated(model.lm.vocabulary, lm_next, tiny.next_token_function(hmm))
        weights = [sample.log_weight for sample in samples]
        exact = [np.subtract(*texts[tuple(sample.tokens)]) for sample in samples]
        np.testing.assert_allclose(weights, exact, atol=1e-4)
        p, q = np.exp(list(texts.values())).T
        divergence = q @ np.log(q / (p / p.sum()))
        error = np.std(weights) / np.sqrt(len(weights))
        assert abs(np.mean(weights) - (np.log(p.sum()) - divergence)) < 3 * error < divergence


def test_an_hmm_that_is_the_language_model_loses_nothing():
    hmm = tiny.random_hmm(1, 6)
    chances = tiny.next_token_function(hmm)
    model = tiny.generator(PIECES, lambda tokens: np.log(chances(tokens)), hmm=hmm)._model
    met = tiny.completions(model.lm.vocabulary, lambda x: chances([*PROMPT, *x]), RULE, " c", 0, MOST)
    own, twin = drawn(model, [hmm, hmm], 20)
    np.testing.assert_allclose([sample.log_weight for sample in own], np.log(sum(met.values())), atol=1e-4)
    assert [sample.tokens for sample in own] == [sample.tokens for sample in twin], "the sides are paired"


def test_requests_come_from_the_language_model_alone():
    logits = lambda _: np.array([-9.0] + [0] * len(WORDS))  # noqa: E731
    model, other = (tiny.generator(WORDS, logits, seed)._model for seed in (0, 1))
    first, same, second = (
        list(islice(closeness.held_out_requests(*given), 20))
        for given in ((model, 0), (other, 0), (model, 1))
    )
    assert first == same != second and len({request.prompt for request in first}) == 20
    for prompt, keywords in first:
        assert len(model.lm.encode(prompt)[1]) == 12 and len({word.lower() for word in keywords}) == 3
        assert min(map(len, keywords)) >= 4
    record = closeness.measure(model, first[0], np.random.default_rng(0))
    assert check(record["text"], include(*record["keywords"]), record["prompt"]).satisfied


def test_a_model_that_writes_no_words_is_named():
    with pytest.raises(InvalidRequest, match="too few words"):
        next(closeness.held_out_requests(tiny.generator([" a", "."])._model, 0))


def test_the_standard_error_is_of_the_paired_differences():
    records = [{"hmm": -10, "unigram": -11}, {"hmm": -30, "unigram": -33}]
    figures = {"requests": 2, "hmm": -20, "unigram": -22, "gain": 2, "standard_error": 1}
    assert closeness.summary(records) == figures and closeness.summary(records[:1])["standard_error"] is None


def test_the_command_adds_to_a_report_that_had_no_closeness(run, home, tiny_folder, tmp_path, monkeypatch):
    (data := tmp_path / "requests.jsonl").write_text('{"prompt": "A child", "max_tokens": 4}')
    command, measured, measure = ["eval", "quality", "-m", tiny_folder], [], closeness.measure
    monkeypatch.setattr(closeness, "measure", lambda *given: measured.append(1) or measure(*given))
    flags = ["--data", data, "--judge", "none", "--out", tmp_path / "out.jsonl", "--json", "--closeness"]
    without, _, two = (json.loads(run(*command, *flags, count)[1]) for count in (0, 1, 2))
    assert "closeness" not in without and without["texts"] == two["texts"] and len(measured) == 2
    status, out, _ = run(*command, "--closeness", 2)
    assert status == 0 and f"{two['closeness']['gain']:.2f}" in out and "Refused" not in out
    assert "--closeness" in run(*command)[2]
