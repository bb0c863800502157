"""The ways to answer a request that the benchmark compares."""

import random
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import reduce
from types import SimpleNamespace
from typing import Any, cast

import torch
from transformers import PreTrainedModel

from ...decoding.generator import Generator
from ...decoding.response import Response
from ...errors import InternalError
from ...hmm.dense import DenseHmm
from ...lm.language_model import HuggingFaceModel
from ...utils import caches
from .work import STEPS, forms_of, request

Side = Callable[[list[str], int, int], dict[str, float]]  # (keywords, beams, steps) -> times, with `total_ms`


def timed_request(generator: Generator, body: dict[str, Any]) -> tuple[dict[str, float], Response]:
    """With nothing cached from an earlier request."""
    caches.clear_all()
    started = time.perf_counter()
    response = generator.generate(**body)
    times = _since(started) | asdict(response.timings)
    _check_steps(response.usage.completion_tokens, body["max_tokens"])
    return times, response


def foreword(generator: Generator) -> Side:
    return lambda keywords, beams, steps: timed_request(generator, request(keywords, steps, beams=beams))[0]


def transformers(network: PreTrainedModel, lm: HuggingFaceModel) -> Side:
    def side(keywords: list[str], beams: int, steps: int) -> dict[str, float]:
        started = time.perf_counter()
        _generate(network, lm, beams, steps)
        return _since(started)

    return side


def llguidance(lm: HuggingFaceModel, words: list[str]) -> Side:
    """Compiles the keywords, and makes each beam's masks along a text that holds them. No model runs."""
    from llguidance import LLMatcher, hf
    from llguidance.numpy import allocate_token_bitmask, fill_next_token_bitmask

    size, rng = len(lm.vocabulary), random.Random(0)
    tokenizer, mask = hf.from_tokenizer(cast(Any, lm.tokenizer), size), allocate_token_bitmask(1, size)

    def side(keywords: list[str], beams: int, steps: int) -> dict[str, float]:
        spare = steps - len(keywords)
        orders = (rng.sample(keywords + rng.sample(words, spare), steps) for _ in range(beams))
        texts = [lm.tokenize(" " + " ".join(order))[:steps] for order in orders]
        edge = "[^a-zA-Z0-9]"
        holds = [rf"/((?s:.*){edge})?({'|'.join(forms_of(word))})({edge}(?s:.*))?/" for word in keywords]
        started = time.perf_counter()
        start = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(f"start: ALL\nALL: {' & '.join(holds)}"))
        for text in texts:
            matcher = start.deep_copy()
            for token in text:
                fill_next_token_bitmask(matcher, mask)
                if not matcher.consume_token(token):
                    raise InternalError(f"llguidance gave up on {keywords}: {matcher.get_error()}")
        return _since(started)

    return side


def ctrlg(network: PreTrainedModel, lm: HuggingFaceModel, hmm: DenseHmm) -> Side:
    """As its README has it. It is given one tokenisation of each inflection, in lower case."""
    own = torch.get_float32_matmul_precision()
    import ctrlg  # pyright: ignore[reportMissingImports]

    theirs = torch.get_float32_matmul_precision()  # its import sets this for the whole process
    torch.set_float32_matmul_precision(own)
    size, device = len(lm.vocabulary), network.device
    model = SimpleNamespace(
        alpha_exp=hmm.transitions,
        beta=hmm.emissions.T.contiguous().log_(),
        gamma=hmm.tensor(hmm.initial).log(),
        hidden_states=hmm.states,
        vocab_size=size,
        eos_token_id=lm.vocabulary.end_tokens[0],
    )

    def write(keywords: list[str], beams: int, steps: int) -> bool:
        builder, prompt = ctrlg.AhoCorasickBuilder(size), lm.encode("", False)[1]
        forms = (filter(str.islower, forms_of(word)) for word in keywords)
        patterns = ([lm.tokenize(f" {form}") for form in its] for its in forms)
        graph = ctrlg.DFA_prod([builder.build(each) for each in patterns], mode="intersection")
        automaton = ctrlg.DFAModel(graph, size).to(device)
        processor = ctrlg.ConstraintLogitsProcessor(model, automaton, steps, steps, prompt)
        tokens = _generate(network, lm, beams, steps, logits_processor=[processor])
        return automaton.is_accept(reduce(automaton.next_state, tokens, automaton.initial_state))

    def side(keywords: list[str], beams: int, steps: int) -> dict[str, float]:
        torch.set_float32_matmul_precision(theirs)
        try:
            # It compiles in the short runs that warm it up, and never while it is timed.
            with torch.compiler.set_stance("default" if steps < STEPS else "eager_on_recompile"):
                started = time.perf_counter()
                if not write(keywords, beams, steps):  # a run that went wrong has no meaningful time
                    raise InternalError(f"Ctrl-G's text lacks one of {keywords}")
                return _since(started)
        finally:
            torch.set_float32_matmul_precision(own)

    return side


def _generate(
    network: PreTrainedModel, lm: HuggingFaceModel, beams: int, steps: int, **more: Any
) -> list[int]:
    prompt = torch.tensor([lm.encode("", False)[1]], device=network.device)
    tokens = network.generate(  # pyright: ignore[reportCallIssue]
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=False,
        num_beams=beams,
        min_new_tokens=steps,
        max_new_tokens=steps,
        pad_token_id=lm.vocabulary.end_tokens[0],
        **more,
    )[0, prompt.shape[1] :].tolist()
    _check_steps(len(tokens), steps)
    return tokens


def _check_steps(taken: int, wanted: int) -> None:
    if taken != wanted:
        raise InternalError(f"a side of the benchmark wrote {taken} tokens, not {wanted}")


def _since(started: float) -> dict[str, float]:
    return {"total_ms": 1000 * (time.perf_counter() - started)}
