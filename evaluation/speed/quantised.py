"""Times one sampled text from a GGUF file, beside llama.cpp's own unconstrained decoding of it."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from ...decoding.generator import Generator
from ...errors import InternalError
from ...lm.gguf.model import GgufModel
from ...lm.gguf.weights import llama
from .sides import timed_request
from .work import Keywords, Report, counted, request, summary

_CASES = list(itertools.product((32, 128), (40, 0)))  # tokens, and top_k
_KEYWORDS, _TEMPERATURE = 3, 0.7


def measure(
    generator: Generator, lm: GgufModel, keywords: Keywords, rounds: int, report: Report
) -> dict[str, Any]:
    """The sides take turns at going first."""
    take, times = keywords.supply(), {(case, side): list[float]() for case in _CASES for side in (0, 1)}

    def foreword(steps: int, top_k: int, seed: int) -> float:
        body = request(take(_KEYWORDS), steps, seed=seed, top_k=top_k, temperature=_TEMPERATURE)
        return timed_request(generator, body | {"top_p": 1, "repetition_penalty": 1})[0]["total_ms"]

    def llama_cpp(steps: int, top_k: int, seed: int) -> float:
        started = time.perf_counter()
        sample(steps, top_k, seed)
        return 1000 * (time.perf_counter() - started)

    with sampling(lm) as sample:
        for warm_up, top_k in itertools.product((foreword, llama_cpp), {top_k for _, top_k in _CASES}):
            warm_up(8, top_k, 0)
        for round_, case in counted(itertools.product(range(rounds), _CASES), report):
            for side in (0, 1)[:: 1 if round_ % 2 else -1]:
                times[case, side].append((foreword, llama_cpp)[side](*case, round_))
    rows = [
        {"tokens": case[0], "top_k": case[1], "foreword_ms": summary(ours), "llama_cpp_ms": summary(theirs)}
        | {"ratio": summary(a / b for a, b in zip(ours, theirs, strict=True))}
        for case, ours, theirs in ((case, times[case, 0], times[case, 1]) for case in _CASES)
    ]
    return {"version": llama.__version__, "rows": rows}


@contextmanager
def sampling(lm: GgufModel) -> Iterator[Callable[[int, int, int], list[int]]]:
    """(tokens, top_k, seed) -> a text. The same weights, in llama.cpp's default context."""
    options = llama.llama_context_default_params()
    options.n_threads = options.n_threads_batch = torch.get_num_threads()
    context = llama.llama_init_from_model(lm.weights.pointer, options)
    try:
        yield partial(_sample, context, lm.start)
    finally:
        llama.llama_free(context)


def _sample(context: object, start: int, steps: int, top_k: int, seed: int) -> list[int]:
    llama.llama_memory_clear(llama.llama_get_memory(context), False)
    chain, tokens = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params()), [start]
    with ExitStack() as stack:
        stack.callback(llama.llama_sampler_free, chain)
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_k(top_k))
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_temp(_TEMPERATURE))
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_dist(seed))
        for _ in range(steps):
            last = (llama.llama_token * 1)(tokens[-1])
            if status := llama.llama_decode(context, llama.llama_batch_get_one(last, 1)):
                raise InternalError(f"llama.cpp failed with status {status}")
            tokens.append(llama.llama_sampler_sample(chain, context, -1))
    return tokens[1:]
