"""Compiled kernels are kept, are never stale, and need no writable folder."""

import ast
import runpy
from importlib.util import resolve_name
from pathlib import Path

import pytest
from foreword.cpu import jit
from foreword.decoding import ahead

ROOT = Path(__file__).parents[2]
SOURCE = "from foreword.cpu.jit import jit\nSTEP = {}\n@jit()\ndef stepped(x):\n    return x + STEP\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Defines a kernel as a new process would, in an install whose one shared file is `shared.py`."""
    monkeypatch.setattr(jit, "_ROOT", tmp_path)
    monkeypatch.setattr(jit, "SHARED", ["shared.py"])
    monkeypatch.delenv("NUMBA_CACHE_DIR")

    def forget():
        for function in (jit.kernel_folder, jit._digest, jit._warn_once):
            function.cache_clear()

    def start(step=1, shared=""):
        forget()
        (tmp_path / "shared.py").write_text(shared)
        (tmp_path / "own.py").write_text(SOURCE.format(step))
        kernel = runpy.run_path(tmp_path / "own.py", run_name="__main__")["stepped"]
        assert kernel(1) == 1 + step
        return kernel

    yield start
    forget()


def test_a_kernel_is_compiled_again_when_its_file_or_a_shared_one_changes(start, home):
    versions = [{}, {}, {"step": 2}, {"shared": "upgraded"}, {}]
    assert [bool(start(**version).stats.cache_hits) for version in versions] == [0, 1, 0, 0, 1]
    assert len(list(home.glob("kernels/*/*.nbc"))) == 3


def test_without_a_writable_folder_kernels_run_and_one_warning_says_what_to_set(start, home, caplog):
    home.write_text("a file, below which not even root can write")
    assert start()(1.5) == 2.5
    [warning] = caplog.messages
    assert str(home) in warning and "FOREWORD_HOME" in warning


def files_that_kernels_use(file):
    body, package = (
        ast.parse(file.read_bytes()).body,
        ".".join(["foreword", *file.relative_to(ROOT).parts[:-1]]),
    )
    origins = {
        alias.name: resolve_name("." * node.level + (node.module or ""), package).partition(".")[2]
        for node in body
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }
    for node in body:
        marks = [ast.unparse(mark).lstrip("_") for mark in getattr(node, "decorator_list", [])]
        if any(mark.startswith(("jit(", "kernel", "inner")) for mark in marks):
            names = {it.id for line in node.body for it in ast.walk(line) if isinstance(it, ast.Name)}
            yield from (origins[name].replace(".", "/") + ".py" for name in names & origins.keys())


def test_every_file_that_another_files_kernel_uses_is_shared():
    files = [it for init in ROOT.glob("*/__init__.py") for it in init.parent.rglob("*.py")]
    assert [file.name for file in files if b"njit" in file.read_bytes()] == ["jit.py"]
    used = {name for file in files for name in files_that_kernels_use(file)}
    assert "cpu/simd.py" in used and used <= set(jit.SHARED)


def test_what_is_compiled_ahead_is_what_the_first_request_needs(gpt2):
    gpt2.generate("", {"include": ["dog"]}, max_tokens=4)
    for kernel, signature in ahead.signatures():
        assert signature in kernel.signatures, kernel
