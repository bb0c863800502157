"""The HMM file: tensors in safetensors, checked as they are read."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.sparse import csr_array

from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidFile
from ...utils.files import invalid_file
from ..dense import AnyHmm, DenseHmm
from ..sparse.hmm import SparseHmm
from .header import FORMAT, KEY, read_header


def tensors_of(hmm: AnyHmm) -> dict[str, np.ndarray]:
    if isinstance(hmm, DenseHmm):
        tensors = {"transitions": hmm.transitions.cpu().numpy(), "emissions": hmm.emissions.cpu().numpy()}
    else:
        tensors = {
            "groups": hmm.groups,
            "emissions": hmm.emissions,
            "direct_offsets": hmm.direct.indptr.astype(np.int64),
            "direct_columns": hmm.direct.indices.astype(np.uint16 if hmm.states <= 1 << 16 else np.int32),
            "direct_values": hmm.direct.data,
            "backoff_from": hmm.backoff_from,
            "backoff_to": hmm.backoff_to,
        }
    tensors["initial"] = hmm.initial
    return {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}


def hmm_of(tensors: dict[str, np.ndarray], tokens: int) -> AnyHmm:
    """Raises `ValueError`, `KeyError` and the like unless they make an HMM over that many tokens."""
    if not all(np.isfinite(tensor).all() and (tensor >= 0).all() for tensor in tensors.values()):
        raise ValueError("it holds numbers that are no probabilities")
    return (_dense if "transitions" in tensors else _sparse)(tensors, tokens)


def save_hmm(hmm: AnyHmm, path: Path, vocabulary: Vocabulary, made_by: object = None) -> None:
    header = {
        "format": FORMAT,
        "kind": "dense" if isinstance(hmm, DenseHmm) else "sparse",
        "states": hmm.states,
        "tokenizer": {"name": vocabulary.name, "size": len(vocabulary), "sha256": vocabulary.fingerprint},
        "made_by": made_by,
    }
    path.write_bytes(save(tensors_of(hmm), {KEY: json.dumps(header)}))


def load_hmm(path: Path, vocabulary: Vocabulary) -> AnyHmm:
    header = read_header(path)
    with invalid_file(f"{path} is damaged", KeyError, TypeError, ValueError, IndexError, SafetensorError):
        made_for = header["tokenizer"]
        if made_for["sha256"] != vocabulary.fingerprint:
            theirs = f"{made_for['name']} ({made_for['size']} tokens)"
            ours = f"{vocabulary.name} ({len(vocabulary)})"
            raise InvalidFile(
                f"{path} belongs to the tokenizer of {theirs}, which differs from that of {ours}"
            )
        with safe_open(path, "numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        return hmm_of(tensors, len(vocabulary))


def _sparse(tensors: dict[str, np.ndarray], tokens: int) -> SparseHmm:
    """The kernels check no bounds, so every index is checked here."""
    names = ("initial", "emissions", "backoff_from", "backoff_to", "direct_values")
    initial, emissions, sources, targets, values = (tensors[name].astype(np.float32) for name in names)
    (states,), size, groups = initial.shape, emissions.shape[1], tensors["groups"].astype(np.int32)
    structure = tensors["direct_columns"].astype(np.int32), tensors["direct_offsets"].astype(np.int32)
    direct = csr_array((values, *structure), shape=(states, states))
    direct.check_format()
    shapes = emissions.shape, groups.shape, sources.shape, targets.shape
    if shapes != ((tokens, size), (tokens,), (states, len(targets)), (len(targets), states)):
        raise ValueError("its tensors' shapes do not agree")
    if not size or states % size or groups.min() < 0 or groups.max() >= states // size:
        raise ValueError("its groups do not fit its states")
    outgoing = direct.sum(1) + sources @ targets.sum(1)
    _check_sums(initial.sum(), outgoing, np.bincount(groups, emissions.mean(1))[groups])
    return SparseHmm(initial, groups, emissions, direct, sources, targets)


def _dense(tensors: dict[str, np.ndarray], tokens: int) -> DenseHmm:
    names = ("initial", "transitions", "emissions")
    initial, transitions, emissions = (np.asarray(tensors[name], np.float32) for name in names)
    if (transitions.shape, emissions.shape) != (initial.shape * 2, (tokens, *initial.shape)):
        raise ValueError("its tensors' shapes do not agree")
    _check_sums(initial.sum(), transitions.sum(1))
    return DenseHmm(initial, torch.from_numpy(transitions), torch.from_numpy(emissions))


def _check_sums(*sums: np.ndarray | float) -> None:
    if not all(np.allclose(total, 1, atol=1e-2) for total in sums):
        raise ValueError("its probabilities do not sum to 1")
