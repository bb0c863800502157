"""How long a command takes to start, beside a program that only loads the same model in transformers."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

from ...errors import InternalError
from ...store.card import Card
from .work import Report, counted, summary

_GENERATE = [sys.executable, "-m", "foreword", "generate"]
_SENTENCE = ["-i", "dog", "-i", "catch", "-i", "park", "--inflect"]
_ONE_TOKEN = ["-i", "a", "--max-tokens", "1"]
_BARE = """
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer

base, revision, device = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(base, revision=revision)
network = AutoModelForCausalLM.from_pretrained(base, revision=revision).to(device)
print(network.generate(**tokenizer("a", return_tensors="pt").to(device), max_new_tokens=1))
"""


def measure(flags: list[str], source: Card, device: str, rounds: int, report: Report) -> dict[str, Any]:
    """Seconds in new processes: for a sentence, at first and later, and then for one token on each side."""
    bare = [sys.executable, "-c", _BARE, source.base, source.revision or "main", device]
    commands = [[*_GENERATE, *_SENTENCE, *flags], [*_GENERATE, *_ONE_TOKEN, *flags], bare]
    with tempfile.TemporaryDirectory() as kernels:
        first, _ = (_timed(command, kernels) for command in commands[:2])
        times = [[_timed(command, kernels) for command in commands] for _ in counted(range(rounds), report)]
    figures = {"first_s": summary([first["exit"]]), "later_s": summary([row[0]["exit"] for row in times])}
    for until in ("token", "exit"):
        pairs = [(ours[until], theirs[until]) for _, ours, theirs in times]
        figures[f"{until}_s"] = summary([ours for ours, _ in pairs])
        figures[f"bare_{until}_s"] = summary([theirs for _, theirs in pairs])
        figures[f"{until}_ratio"] = summary([ours / theirs for ours, theirs in pairs])
    return figures


def _timed(command: list[str], kernels: str) -> dict[str, float]:
    """Until it prints, and until it ends."""
    environment = os.environ | {"NUMBA_CACHE_DIR": kernels, "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as process:
            assert process.stdout
            process.stdout.read(1)
            printed = time.perf_counter()
            process.communicate()
        if process.returncode:
            log.seek(0)
            raise InternalError(f"a timed command failed: {log.read().decode(errors='replace')[-300:]}")
    return {"token": printed - started, "exit": time.perf_counter() - started}
