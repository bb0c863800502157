"""Frozen word vectors: GloVe's, or a pretrained model's input embeddings in their place."""

import gzip
import json
import zlib
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor

from ...errors import InvalidFile, NotFound, cause_of

WIDTH = 300  # GloVe's. A model's embeddings are cut to as many principal components.
_COMMONEST = 100_000  # words kept from a file, beside those in the data
_TABLE, _TOKENIZER, _WORDS = "vectors.safetensors", "tokenizer.json", "words.json"


class Vectors:
    """A word's vector is the mean of its rows in `table`, and then a flag for a capital letter."""

    def __init__(self, table: Tensor, rows: Tokenizer | dict[str, int]) -> None:
        self._table, self._rows, self.width = table.half().numpy(), rows, table.shape[1] + 1
        self._vector = lru_cache(100_000)(self._computed)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """[len(words), width]."""
        return np.array([self._vector(word) for word in words])

    def pieces(self, word: str) -> list[int]:
        if isinstance(self._rows, dict):
            return [self._rows[form] for form in (word, word.lower()) if form in self._rows][:1]
        return self._rows.encode(" " + word[:100], add_special_tokens=False).ids

    def _computed(self, word: str) -> np.ndarray:
        pieces = self.pieces(word)
        mean = self._table[pieces].sum(0, np.float32) / max(len(pieces), 1)
        return np.append(mean, np.float32(word[0].isupper()))

    def save(self, folder: Path) -> None:
        save_file({"table": torch.from_numpy(self._table).contiguous()}, folder / _TABLE)
        if isinstance(self._rows, dict):
            (folder / _WORDS).write_text(json.dumps(self._rows), encoding="utf-8")
        else:
            (folder / _TOKENIZER).write_text(self._rows.to_str(), encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> "Vectors":
        words, pieces = folder / _WORDS, folder / _TOKENIZER
        rows = json.loads(words.read_bytes()) if words.exists() else Tokenizer.from_file(str(pieces))
        return Vectors(load_file(folder / _TABLE)["table"], rows)


def load_encoder(base: str, revision: str | None) -> tuple[Any, Any]:
    """(network, tokenizer). Safetensors only, and no remote code."""
    from transformers import AutoModel, AutoTokenizer

    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        network = AutoModel.from_pretrained(base, dtype=torch.float32, use_safetensors=True, **source)
        return network.eval().requires_grad_(False), AutoTokenizer.from_pretrained(base, **source)
    except (OSError, ValueError, SafetensorError) as error:
        raise NotFound(f"cannot load the model {base}: {cause_of(error)}", "model") from error


def vectors_of_model(network: Any, tokenizer: Any) -> Vectors:
    table = network.get_input_embeddings().weight.detach()
    table = table - table.mean(0)
    axes = torch.linalg.eigh((table.T @ table).double()).eigenvectors[:, -WIDTH:]
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # the same on any machine
    table = table @ axes.float()
    pieces = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    pieces.no_padding()
    return Vectors(table / table.std(), pieces)


def read_vectors(path: Path, wanted: Collection[str]) -> Vectors:
    """GloVe's text, or word2vec's with its header. It is read line by line, since it may be gigabytes."""
    rows, table, width = dict[str, int](), list[np.ndarray](), 0
    try:
        with path.open("rb") as raw:
            packed, encoding = raw.peek(2)[:2] == b"\x1f\x8b", json.detect_encoding(raw.peek(4)[:4])
        opener = gzip.open if packed else open
        with opener(path, "rt", encoding="utf-8-sig" if packed else encoding) as file:
            for number, line in enumerate(file, 1):
                cells = line.lstrip("\ufeff").replace("\t", " ").strip(" \n").split(" ")
                if cells == [""] or (not width and len(cells) == 2 and all(map(str.isdecimal, cells))):
                    continue
                if len(rows) >= _COMMONEST and cells[0] not in wanted:
                    continue
                cells = [cell for cell in cells if cell]
                width = width or max(len(cells) - 1, 1)
                vector = _numbers(cells[-width:])
                spaced = len(cells) > width + 1  # GloVe has a few words with spaces in them
                if len(cells) <= width or vector is None or (spaced and _numbers(cells[1:]) is not None):
                    raise InvalidFile(f"{path}, line {number}: must be a word and {width} numbers")
                if not spaced and rows.setdefault(cells[0], len(table)) == len(table):
                    table.append(vector)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise InvalidFile(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if not rows.keys() & wanted:
        raise InvalidFile(f"{path} has a vector for no word of the data")
    values = torch.from_numpy(np.stack(table))
    return Vectors(values / values.square().mean().sqrt().clamp_min(1e-9), rows)


def _numbers(cells: list[str]) -> np.ndarray | None:
    try:
        vector = np.array(cells, np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
