import gc
import os
import tempfile
from pathlib import Path

import pytest
from foreword.utils.collector import collector_paused

# Kernels take half a minute to compile, so the tests share the user's.
_KERNELS = Path(os.environ.get("FOREWORD_HOME") or "~/.foreword", "kernels").expanduser()
os.environ.setdefault("NUMBA_CACHE_DIR", str(_KERNELS))
# Set before any import, so that no test reads or writes the user's own models.
_HOME = tempfile.TemporaryDirectory(prefix="foreword-tests-")
os.environ["FOREWORD_HOME"] = _HOME.name
os.environ.setdefault("FOREWORD_DEVICE", "cpu")
if "PYTEST_XDIST_WORKER" in os.environ:  # threads that spin while they wait would starve the other process
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Every full garbage collection would otherwise walk all that the tests import."""
    with collector_paused():
        result = yield
        gc.freeze()
    return result


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FOREWORD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def gpt2():
    from foreword.decoding import Generator

    return Generator.load("gpt2")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from sentencepiece_model import write_model

    return str(write_model(tmp_path_factory.mktemp("sentencepiece")))


@pytest.fixture
def run(capsys):
    """Runs the command line in this process: (exit status, stdout, stderr)."""
    from foreword.app.cli.commands import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return run
