"""Lists of words to avoid: the user's, or the public LDNOOBW list."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from ...errors import InvalidFile, NotFound, cause_of
from ...utils.columns import ANY_COLUMN, Column
from ...utils.files import replacing, sha256_of
from ...utils.settings import home
from ...utils.word_lists import read_word_list

# By Shutterstock and its contributors, under CC BY 4.0.
PUBLIC_URL = (
    "https://raw.githubusercontent.com/LDNOOBW/"
    "List-of-Dirty-Naughty-Obscene-and-Otherwise-Bad-Words/5faf2ba42d/en"
)
PUBLIC_SHA256 = "af851ecef1d5f212caba17339b12ac39cc2fef7d78c74876f67237644fcee8bd"
_MOST_BYTES = 1 << 20


def read_words(path: Path | None, column: Column = ANY_COLUMN) -> list[str]:
    """None is the public list."""
    return read_word_list(path, column) if path else read_word_list(_public_list())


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
