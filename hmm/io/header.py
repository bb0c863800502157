"""An HMM file's metadata: its format's version, its size and its tokenizer. Reading it needs no torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ...errors import InvalidFile

FORMAT = 1
KEY = "foreword_hmm"


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
    except OSError as error:
        raise InvalidFile(f"cannot read {path}: {error.strerror or error}") from error
    except SafetensorError as error:
        raise InvalidFile(f"{path} is cut short or is not a safetensors file ({error})") from error
    try:
        header = json.loads(metadata[KEY])
        newer = header["format"] > FORMAT
    except (KeyError, TypeError, ValueError) as error:
        raise InvalidFile(f"{path} is not a Foreword HMM") from error
    if newer:
        raise InvalidFile(f"{path} has format {header['format']}, newer than {FORMAT}; upgrade Foreword")
    return header
