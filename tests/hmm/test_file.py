import json

import numpy as np
import pytest
import tiny
import torch
from foreword.errors import InvalidFile
from foreword.hmm.dense import DenseHmm
from foreword.hmm.io.file import load_hmm, save_hmm
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

WORDS = tiny.vocabulary(tiny.ASCII)
HMM = tiny.random_hmm(0, len(WORDS))


@pytest.fixture
def path(tmp_path):
    save_hmm(HMM, tmp_path / "hmm.safetensors", WORDS)
    return tmp_path / "hmm.safetensors"


def rewrite(path, header=None, **changes):
    with safe_open(path, "numpy") as file:
        [(key, old)] = file.metadata().items()
    tensors = {name: changes.get(name, np.copy)(tensor) for name, tensor in load_file(path).items()}
    save_file(tensors, path, {key: json.dumps(json.loads(old) | (header or {}))})


@pytest.mark.parametrize("hmm", [HMM, DenseHmm.of(HMM, torch.device("cpu"))])
def test_it_reads_back_the_same(hmm, path):
    save_hmm(hmm, path, WORDS)
    loaded = load_hmm(path, WORDS)
    assert type(loaded) is type(hmm)
    np.testing.assert_array_equal(*(h.log_next(h.belief_after([1, 5, 2])[None]) for h in (loaded, hmm)))


def test_another_tokenizer_of_the_same_size_is_refused(path):
    with pytest.raises(InvalidFile, match="belongs to the tokenizer of tiny"):
        load_hmm(path, tiny.vocabulary(tiny.ASCII[::-1]))


def test_a_file_cut_anywhere_is_refused(path):
    data = path.read_bytes()
    for size in [*range(0, len(data), 97), len(data) - 1]:
        path.write_bytes(data[:size])
        with pytest.raises(InvalidFile, match="cut short"):
            load_hmm(path, WORDS)


def test_a_newer_format_is_refused(path):
    rewrite(path, {"format": 2})
    with pytest.raises(InvalidFile, match="upgrade Foreword"):
        load_hmm(path, WORDS)


def test_other_safetensors_are_refused(path):
    save_file({"weight": np.ones(3)}, path)
    with pytest.raises(InvalidFile, match="not a Foreword HMM"):
        load_hmm(path, WORDS)


@pytest.mark.parametrize(
    "change",
    [
        {"groups": lambda groups: groups + 7},
        {"direct_columns": lambda columns: columns + 99},
        {"emissions": lambda emissions: emissions[:-1].copy()},
        {"initial": lambda initial: initial * np.nan},
        {"direct_values": lambda values: values * 2},
    ],
)
def test_damaged_tensors_never_reach_the_kernels(path, change):
    rewrite(path, **change)
    with pytest.raises(InvalidFile, match="damaged"):
        load_hmm(path, WORDS)
