"""A GGUF file as llama.cpp has loaded it."""

import ctypes
import logging
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ...errors import InvalidFile, InvalidRequest, cause_of

try:
    llama: Any = import_module("llama_cpp")
except (ImportError, OSError, RuntimeError) as error:
    advice = f"pip install 'foreword[gguf]' ({cause_of(error)})"
    raise InvalidRequest(f"a GGUF file needs llama-cpp-python: {advice}", "model") from error

log = logging.getLogger("foreword.llama_cpp")
_ERROR, _EVERY_LAYER = 4, 2**31 - 1  # ggml's log level
_listeners: list[list[str]] = []


@llama.llama_log_callback
def _hear(level: int, text: bytes, _: object) -> None:
    log.debug("%s", line := text.decode(errors="replace").strip())
    for errors in _listeners if level == _ERROR else ():
        errors.append(line)


@contextmanager
def errors_logged() -> Iterator[list[str]]:
    """A call that fails returns only a null pointer or a number, and logs why."""
    _listeners.append(errors := list[str]())
    try:
        yield errors
    finally:
        _listeners[:] = [other for other in _listeners if other is not errors]


class Weights:
    def __init__(self, path: Path, on_gpu: bool) -> None:
        llama.llama_log_set(_hear, None)
        llama.llama_backend_init()
        options = llama.llama_model_default_params()
        options.n_gpu_layers = _EVERY_LAYER if on_gpu else 0
        with errors_logged() as errors:
            self.path, self.pointer = path, llama.llama_model_load_from_file(os.fsencode(path), options)
        if not self.pointer:
            cause = errors[0].rpartition("error loading model: ")[2] if errors else "no reason given"
            advice = "download it again if it is cut short, or else upgrade llama-cpp-python"
            raise InvalidFile(f"llama.cpp cannot load {path}: {cause}; {advice}", "model")
        weakref.finalize(self, llama.llama_model_free, self.pointer).atexit = False  # a thread may be in it
        self.architecture, self.vocab = (
            self.field("general.architecture"),
            llama.llama_model_get_vocab(self.pointer),
        )
        other = llama.llama_model_has_encoder(self.pointer) or llama.llama_model_is_diffusion(self.pointer)
        if other or self.field(f"{self.architecture}.attention.causal") == "false":
            advice = "choose a decoder-only model, such as a Llama"
            raise InvalidRequest(f"{self.architecture} is not a causal architecture; {advice}", "model")

    def field(self, key: str) -> str:
        """A value in the file's metadata, or "" if it has none."""
        size = max(llama.llama_model_meta_val_str(self.pointer, key.encode(), None, 0), 0) + 1
        buffer = ctypes.create_string_buffer(size)
        llama.llama_model_meta_val_str(self.pointer, key.encode(), buffer, size)
        return buffer.value.decode(errors="replace")

    @property
    def recurrent(self) -> bool:
        """Whether any layer sums a text up in one state, which cannot be taken back to an earlier token."""
        sizes = ("ssm.conv_kernel", "wkv.head_size", "shortconv.l_cache")
        return any(self.field(f"{self.architecture}.{size}") for size in sizes)

    @property
    def token_bytes(self) -> int:
        """Of one token's keys and values, which llama.cpp keeps in float16."""
        even = llama.llama_model_n_embd(self.pointer) // max(llama.llama_model_n_head(self.pointer), 1)
        size = int(self.field(f"{self.architecture}.attention.key_length") or even)
        heads = llama.llama_model_n_head_kv(self.pointer)
        return 2 * llama.llama_model_n_layer(self.pointer) * heads * size * 2
