"""Decoding on a device gives the CPU's texts."""

from contextlib import nullcontext

import pytest
from devices import CUDA, SIMULATED, Simulation
from foreword.decoding import Generator


@pytest.mark.parametrize("device", [SIMULATED, CUDA], ids=str)
@pytest.mark.parametrize("backend", ["sparse", "dense"])
def test_a_device_writes_what_the_cpu_does(tiny_folder, monkeypatch, backend, device):
    monkeypatch.setenv("FOREWORD_PRECISION", "full")

    def choices(where):
        generator = Generator.load(tiny_folder, device=str(where), backend=backend)
        searches = {"decoding": "beam", "beams": 3}, {"decoding": "sample", "seed": 0}
        return [
            generator.generate("A", {"include": ["dog"]}, max_tokens=8, **it).choices[0] for it in searches
        ]

    expected = choices("cpu")
    with Simulation() if device == SIMULATED else nullcontext():
        found = choices(device)
    assert [it.text for it in found] == [it.text for it in expected]
    assert [it.logprob for it in found] == pytest.approx([it.logprob for it in expected], abs=1e-3)
