"""What Windows needs of the processes that Foreword starts, checked on any system."""

import runpy
import subprocess
import sys
from pathlib import Path

import foreword

CHILD = """
import os, threading
from foreword.app.jobs.parent import when_stdin_closes

when_stdin_closes((closed := threading.Event()).set)
print(os.read(0, 1), closed.is_set(), flush=True)
print(closed.wait(60))
"""


def test_waiting_for_the_parent_leaves_standard_input_free():
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", CHILD], stdin=pipe, stdout=pipe, text=True) as child:
        assert child.stdout.readline() == "b'' False\n"
        assert child.communicate()[0] == "True\n"


def test_the_circuit_compiler_asks_for_a_stack_that_windows_grants(monkeypatch):
    program = Path(foreword.__file__).parent / "logic/outputs/sdd_process.py"
    runpy.run_path(program)  # its imports are for this system
    monkeypatch.setattr(sys, "platform", "win32")
    assert 128 << 20 < runpy.run_path(program)["_STACK"] < 256 << 20
