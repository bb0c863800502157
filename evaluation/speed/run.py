"""Runs the benchmark's parts, and gathers their figures in one report."""

import os
import platform
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import torch

from ...decoding.generator import Generator
from ...decoding.loading import load_model
from ...errors import InvalidRequest
from ...hmm.dense import AnyHmm, DenseHmm
from ...lm.backends import is_gguf
from ...lm.language_model import HuggingFaceModel
from ...lm.pretrained import choose_device, load_pretrained, source_of
from ...store import store
from ...utils.progress import Progress
from ..schemas.baseline import INSTALL
from . import requests, serving, sides, stall, start, step, structured
from .targets import targets
from .work import Keywords, Report, request

FORMAT = 1
_NEED_TRANSFORMERS = {"requests", "llguidance", "dense", "ctrlg", "json", "step", "start"}
_MISSING = {
    "llguidance": INSTALL,
    "ctrlg": "put github.com/joshuacnf/Ctrl-G on PYTHONPATH",
}


def run(
    name: str, device_name: str | None, parts: set[str], rounds: int, server_requests: int, progress: Progress
) -> dict[str, Any]:
    stored, device = store.find(name), choose_device(device_name)
    parts = parts - (_NEED_TRANSFORMERS if (gguf := is_gguf(stored)) else {"gguf"})
    if not parts:
        why = "runs in llama.cpp; choose the part gguf" if gguf else "must be a GGUF file for this part"
        raise InvalidRequest(why, "model")
    model = load_model(stored, device)
    generator, lm = Generator(model), cast(HuggingFaceModel, model.lm)
    if "length" in parts and lm.context and lm.context < requests.LONG_STEPS + 32:
        raise InvalidRequest(f"its context of {lm.context} tokens is too short; pass --skip length", "model")
    keywords, flags = Keywords(lm.vocabulary), ["--model", name, "--device", str(device)]
    plain = cache(lambda: load_pretrained(stored, device)[0])
    needed = parts | ({"llguidance"} if "json" in parts else set())
    absent = {part: advice for part, advice in _MISSING.items() if part in needed and not find_spec(part)}
    sides.timed_request(generator, request(keywords.words[-3:], 8, beams=2))  # compiles the kernels

    def compare(report: Report) -> dict[str, Any]:
        chosen = {"foreword": sides.foreword(generator), "transformers": sides.transformers(plain(), lm)}
        wanted = parts - absent.keys()
        if "llguidance" in wanted:
            chosen["llguidance"] = sides.llguidance(lm, keywords.words)
        if wanted & set(requests.SLOW_SIDES):
            dense = DenseHmm.of(cast(AnyHmm, model.hmm), device)
            if "dense" in wanted:
                chosen["dense"] = sides.foreword(Generator(replace(model, hmm=dense)))
            if "ctrlg" in wanted:
                chosen["ctrlg"] = sides.ctrlg(plain(), lm, dense)
        return requests.compare(chosen, keywords, rounds, report)

    def beside_llama_cpp(report: Report) -> dict[str, Any]:
        from . import quantised  # which needs an extra

        return quantised.measure(generator, cast(Any, lm), keywords, rounds, report)

    measures: dict[str, Callable[[Report], object]] = {
        "requests": compare,
        "length": lambda report: requests.length(generator, keywords, report),
        "growth": lambda report: requests.growth(generator, keywords, rounds, report),
        "bans": lambda report: requests.bans(generator, keywords, rounds, report),
        "json": lambda report: structured.measure(generator, lm, rounds, "llguidance" not in absent, report),
        "step": lambda report: step.measure(lm, plain(), report),
        "gguf": beside_llama_cpp,
        "clients": lambda report: serving.throughput(flags, keywords, rounds, report),
        "stall": lambda report: stall.measure(flags, keywords, lm.context, rounds, report),
        "memory": lambda report: serving.memory(flags, keywords, server_requests, report),
        "start": lambda report: start.measure(flags, source_of(stored), str(device), rounds, report),
    }
    figures = {
        part: measure(lambda done, total, part=part: progress(part, done, total, ""))
        for part, measure in measures.items()
        if part in parts
    }
    setting = {"format": FORMAT, "model": name, "hmm_states": model.hmm.states, "rounds": rounds}
    return setting | {"machine": _machine(device), "not_run": absent, "targets": targets(figures), **figures}


def _machine(device: torch.device) -> dict[str, Any]:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return {
        "processor": named[1] if named else platform.processor() or platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "versions": {package: version(package) for package in ("foreword", "torch", "transformers", "numba")},
    }
