"""What a command does while its user waits for the first text."""

import gc
import re
import sys

import psutil
import pytest
from foreword.app import starting
from foreword.cpu import jit
from foreword.errors import InternalError
from foreword.evaluation.speed import start
from foreword.evaluation.speed.targets import targets
from foreword.store.card import Card
from numba.core.caching import NullCache


def test_a_terminal_shows_each_stage_and_then_only_the_text(run, tiny_folder, monkeypatch):
    flags = "generate", "-m", tiny_folder, "-i", "dog", "--seed", 0, "--max-tokens", 8
    _, plain, quiet = run(*flags)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, out, shown = run(*flags)
    assert (status, out) == (0, plain) and "importing" not in quiet and gc.isenabled()
    assert re.fullmatch(r"\rimporting .*\rloading .*\rwriting .*\r +\r", shown, re.DOTALL)


def test_the_status_counts_kernels_and_the_collector_rests_meanwhile(capsys, monkeypatch):
    def following(x):
        return x + 1

    following.__module__ = "foreword.cpu.jit"
    kernel, collections = jit.jit()(following), []
    kernel._cache = NullCache()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with starting.status_line("writing"):
        gc.callbacks.append(lambda phase, _: collections.append(phase))
        try:
            assert kernel(1) == 2
        finally:
            gc.callbacks.pop()
    assert "compiling kernel 1" in capsys.readouterr().err
    assert collections.count("start") < 5 and gc.isenabled()


def test_a_second_process_compiles_only_at_the_first_start_and_ends_with_it(tmp_path, monkeypatch):
    others = set(psutil.Process().children())

    def helpers():
        return set(psutil.Process().children()) - others

    monkeypatch.setattr(jit, "kernel_folder", lambda: tmp_path / "kernels")
    with starting.compiling_ahead():
        [helper] = helpers()
    assert not helper.is_running()
    (tmp_path / "kernels/kernels._fill-1.nbi").touch()
    with starting.compiling_ahead():
        assert not helpers()
    monkeypatch.setattr(jit, "kernel_folder", lambda: tmp_path / "kernels/kernels._fill-1.nbi/unwritable")
    with starting.compiling_ahead():
        assert not helpers()


def test_the_benchmark_times_a_token_and_an_exit_apart(monkeypatch):
    def measure():
        return start.measure([], Card(base="any"), "cpu", 1, lambda *_: None)

    monkeypatch.setattr(start, "_GENERATE", [sys.executable, "-c", "print(1)"])
    monkeypatch.setattr(start, "_BARE", "import time; print(1); time.sleep(1.5)")
    figures = measure()
    assert figures["bare_exit_s"]["median"] - figures["bare_token_s"]["median"] > 0.5
    assert targets({"start": figures})[1]["met"]
    monkeypatch.setattr(start, "_BARE", "raise SystemExit('no such model')")
    with pytest.raises(InternalError, match="no such model"):
        measure()
