"""`make test-gpu`: runs the CUDA tests, a short dense distillation and the benchmark, and prints a report."""

import argparse
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
_LINES = 150  # of each step's output, at most


def steps_of(flags, more):
    """Each is a module and its arguments. `more` goes to the benchmark."""
    where = ["--model", flags.model, "--device", flags.device]
    sizes = ["--dense", "--states", str(flags.states), "--tokens", str(flags.tokens), "--passes", "3"]
    return {
        "Tests": ["pytest", "--quiet", "--tb=short", "-k", "cuda"],
        "Distillation": ["foreword", "distill", *where, "--name", "trial", *sizes],
        "Benchmark": ["foreword", "bench", *where, *more],
    }


def machine(device):
    lines = [f"{platform.platform()}, Python {platform.python_version()}"]
    lines.append(", ".join(f"{name} {version(name)}" for name in ("foreword", "torch", "transformers")))
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        memory = f"{gpu.total_memory / 2**30:.0f} GiB"
        lines.append(f"{gpu.name}, {memory}, capability {gpu.major}.{gpu.minor}, CUDA {torch.version.cuda}")
    return "\n".join(lines)


def run(name, arguments, home):
    """Whether the step passed, and its part of the report. Its output is shown on stderr meanwhile."""
    command, started, lines = [sys.executable, "-m", *arguments], time.monotonic(), []
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"FOREWORD_HOME": home}, **output) as process:
        for line in process.stdout:
            lines.append(line)
            print(line, end="", file=sys.stderr)
    outcome = f"failed with status {process.returncode}" if process.returncode else "passed"
    title = f"## {name}: {outcome}, {time.monotonic() - started:.0f} s"
    return not process.returncode, f"{title}\n$ {shlex.join(arguments)}\n{''.join(lines[-_LINES:])}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `foreword bench`.")
    for flag, default in {"device": "cuda", "model": "gpt2", "states": 4096, "tokens": 1_000_000}.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default, help="Default: %(default)s.")
    parser.add_argument("--out", type=Path, default=Path("gpu-report.txt"), help="Default: %(default)s.")
    flags, more = parser.parse_known_args(arguments)
    if flags.device.startswith("cuda") and not torch.cuda.is_available():
        cause = "finds no GPU; check nvidia-smi" if torch.version.cuda else "was built without CUDA"
        sys.exit(f"torch {torch.__version__} {cause}")
    header = f"# Foreword on {flags.device}\n{machine(torch.device(flags.device))}\n"
    with tempfile.TemporaryDirectory(prefix="foreword-gpu-") as home:  # so that no model or sample is left
        passed, parts = zip(*(run(*step, home) for step in steps_of(flags, more).items()), strict=True)
    print(report := "\n".join([header, *parts]))
    flags.out.write_text(report, encoding="utf-8")
    print(f"This report is in {flags.out}.", file=sys.stderr)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
