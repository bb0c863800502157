"""Lists of words to avoid: the user's, or the public LDNOOBW list."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from ...errors import InvalidFile, NotFound, cause_of
from ...utils.files import read_text, replacing, sha256_of
from ...utils.records import TEXT_NAMES, records_in, text_of
from ...utils.settings import home

# By Shutterstock and its contributors, under CC BY 4.0.
PUBLIC_URL = (
    "https://raw.githubusercontent.com/LDNOOBW/"
    "List-of-Dirty-Naughty-Obscene-and-Otherwise-Bad-Words/5faf2ba42d/en"
)
PUBLIC_SHA256 = "af851ecef1d5f212caba17339b12ac39cc2fef7d78c74876f67237644fcee8bd"
_MOST_BYTES = 1 << 20


def read_words(path: Path | None) -> list[str]:
    """A word or a phrase on each line. None is the public list."""
    path = path or _public_list()
    words = []
    for place, record in records_in(read_text(path), str(path)):
        if (word := text_of(record, place, *TEXT_NAMES)) is None:
            raise InvalidFile(f"{place}: needs a word or a phrase")
        words += [word] if word else []
    if not words:
        raise InvalidFile(f"{path} holds no words")
    return list(dict.fromkeys(words))


def describe_words(words: list[str]) -> dict[str, object]:
    return {"entries": len(words), "sha256": hashlib.sha256("\n".join(words).encode()).hexdigest()}


def _public_list() -> Path:
    path, advice = home() / "lists" / "ldnoobw-en.txt", "give a list of your own"
    if path.is_file() and sha256_of(path) == PUBLIC_SHA256:
        return path
    try:
        with urlopen(PUBLIC_URL, timeout=20) as reply:
            data = reply.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise NotFound(f"cannot download the LDNOOBW list ({cause_of(error)}); {advice}", "words") from error
    if hashlib.sha256(data).hexdigest() != PUBLIC_SHA256:
        raise InvalidFile(f"the download of the LDNOOBW list has the wrong SHA-256; {advice}", "words")
    with replacing(path) as draft:
        draft.write_bytes(data)
    return path
