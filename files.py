"""Text files as people save them: gzipped or not, UTF-8, -16 or -32, any line ending."""

import gzip
import hashlib
import io
import json
import sys
import zlib
from pathlib import Path

from .errors import InvalidFile

__all__: list[str] = []


def read_lines(path: Path, keep_blank: bool = False) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its 1-based number. `-` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidFile(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidFile(f"{path}, line {line}: not Unicode text; save the file as UTF-8") from error
    if "\0" in text:
        raise InvalidFile(f"{path} is not a text file")
    # Files joined with `cat` have a byte order mark at the start of later lines too.
    lines = (line.lstrip("\ufeff").strip() for line in io.StringIO(text, newline=None))
    return [(number, line) for number, line in enumerate(lines, 1) if line or keep_blank]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
