"""Reads Ctrl-G's checkpoints (Zhang, Kung, Yoshida, Van den Broeck and Peng, 2024) as dense HMMs."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidFile
from ..dense import DenseHmm

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# Its end-of-text state emits nothing else, and a belief must survive any token that a prompt holds.
_FLOOR = 1e-15


def load_ctrlg(folder: Path, vocabulary: Vocabulary) -> DenseHmm:
    states, tokens, end = _read_config(folder / CONFIG)
    spelled = int(vocabulary.writable.nonzero()[0][-1]) + 1  # a network's output may be padded past these
    if not spelled <= tokens <= len(vocabulary):
        raise InvalidFile(f"{folder} is for {tokens} tokens, and {vocabulary.name} has {len(vocabulary)}")
    if end not in vocabulary.end_tokens:
        raise InvalidFile(f"{folder} ends a text with token {end}, and {vocabulary.name} does not")

    path = folder / WEIGHTS
    if not path.is_file():
        raise InvalidFile(f"{folder} holds no {WEIGHTS}; pickled weights are not read")
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise InvalidFile(f"{path} is cut short or is not a safetensors file ({error})") from error
    for name, shape in {"alpha_exp": (states, states), "beta": (states, tokens), "gamma": (states,)}.items():
        if name not in tensors or tensors[name].shape != shape:
            raise InvalidFile(f"{path} must hold a tensor {name} of shape {list(shape)}")

    transitions, initial = tensors["alpha_exp"].float(), tensors["gamma"].float().softmax(0)
    emissions = torch.zeros(len(vocabulary), states)
    emissions[:tokens].copy_(tensors["beta"].T).exp_()
    for name, kind, sums in (
        ("alpha_exp", "probabilities", transitions.sum(1) if (transitions >= 0).all() else torch.zeros(1)),
        ("beta", "log-probabilities", emissions.sum(0)),
        ("gamma", "logarithms", initial.sum()),
    ):
        if not ((sums - 1).abs() < 0.02).all():
            raise InvalidFile(f"{path}: {name} must hold {kind}, of distributions that sum to 1")
    transitions, emissions = transitions.clamp(min=_FLOOR), emissions.clamp_(min=_FLOOR)
    transitions /= transitions.sum(1, keepdim=True)
    return DenseHmm(initial.numpy(), transitions, emissions.div_(emissions.sum(0)))


def _read_config(path: Path) -> list[int]:
    try:
        config = json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidFile(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InvalidFile(f"{path} is not JSON: {error}") from error
    least = {"hidden_states": 1, "vocab_size": 1, "eos_token_id": 0}
    for name in least:
        if not isinstance(config, dict) or type(config.get(name)) is not int or config[name] < least[name]:
            raise InvalidFile(f"{path} is not a Ctrl-G checkpoint's: it has no valid {name}")
    return [config[name] for name in least]
