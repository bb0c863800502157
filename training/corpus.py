"""Training text: one example a line."""

import hashlib
import re
from pathlib import Path
from typing import Any

from ..errors import InvalidFile
from ..files import read_lines


def read_corpus(path: Path, tidy: bool) -> list[str]:
    texts = [tidied(line) if tidy else line for _, line in read_lines(path)]
    if not texts:
        raise InvalidFile(f"{path} holds no text")
    return texts


def tidied(line: str) -> str:
    """A caption as a sentence: a capital first, no space before punctuation, a stop last."""
    line = re.sub(r" (?=[.,;:?!](?: |$)|'s\b|n't\b)", "", " ".join(line.split()))
    if not re.search(r"[.?!][\"'”’)]*$", line):
        line = line.rstrip(",;:") + "."
    return line[0].upper() + line[1:]


def describe(path: Path, texts: list[str]) -> dict[str, Any]:
    """What a model records of its data: enough to recognise it, and no path."""
    digest = hashlib.sha256("\n".join(texts).encode()).hexdigest()
    return {"file": path.name, "lines": len(texts), "text_sha256": digest}
