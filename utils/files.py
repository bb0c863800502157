"""Text files as people save them, and writes that a crash or a full disk cannot leave half done."""

import codecs
import errno
import gzip
import hashlib
import io
import logging
import os
import re
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import chardet

from ..errors import ForewordError, InvalidFile, NoSpace, TooLarge

__all__: list[str] = []

log = logging.getLogger(__name__)
_UNICODE = ["ascii", "utf-8", "utf-8-sig", *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be"))]
_CODE_PAGES = ["cp1252", "cp932", "gb18030", "cp949"]  # with more of one byte, short lists are taken wrongly
_FULL = re.compile("No space left|quota exceeded|File too large")  # safetensors gives only the words


@contextmanager
def invalid_file(
    why: str, *kinds: type[Exception], shown: Callable[[Exception], str] = str
) -> Iterator[None]:
    """Turns errors of these kinds into `InvalidFile`, with their cause after `why`. Ours pass as they are."""
    try:
        yield
    except ForewordError:
        raise
    except kinds as error:
        raise InvalidFile(f"{why}: {shown(error)}") from error


def read_text(path: Path) -> str:
    """A data file's text. `-` is standard input."""
    return unfenced(read_verbatim(path))


def read_verbatim(path: Path) -> str:
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise InvalidFile(f"cannot read {path}: {error.strerror}") from error
    return decoded(data, str(path))


def decoded(data: bytes, name: str) -> str:
    text, code_page = with_code_page(data, name)
    if code_page:
        log.warning("%s is read as %s; if that is wrong, save it as UTF-8", name, code_page)
    return text


def with_code_page(data: bytes, name: str, limit: int | None = None) -> tuple[str, str | None]:
    """The text, gzipped or not, and its code page unless it is Unicode. `limit` is on the bytes, unpacked."""
    with invalid_file(f"cannot read {name}", OSError, EOFError, zlib.error):
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(-1 if limit is None else limit + 1)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidFile(f"{name} is a zip archive or a workbook; unpack it, or save it as CSV")
    if data.startswith(rb"{\rtf"):
        raise InvalidFile(f"{name} is rich text; save it as plain text")
    if limit is not None and len(data) > limit:
        raise TooLarge(f"{name} holds more than the limit of {limit:,} bytes, unpacked")
    encoding = chardet.detect(data, include_encodings=_UNICODE + _CODE_PAGES, max_bytes=len(data) + 1)[
        "encoding"
    ]
    if encoding is None:
        raise InvalidFile(f"{name} is not a text file, or holds control codes; save it as plain UTF-8")
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidFile(f"{name}, line {line}: not {encoding.upper()}; save the file as UTF-8") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidFile(f"{name} is not a text file: line {line} holds a NUL")
    return text, None if (codec := codecs.lookup(encoding).name) in _UNICODE else codec


def read_lines(path: Path) -> list[tuple[int, str]]:
    return lines_of(read_text(path))


def lines_of(text: str, keep_blank: bool = False) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its 1-based number. Any line ending will do."""
    # Files joined with `cat` have a byte order mark at the start of later lines too.
    lines = (line.lstrip("\ufeff").strip() for line in io.StringIO(text, newline=None))
    return [(number, line) for number, line in enumerate(lines, 1) if line or keep_blank]


def suffixes_of(path: Path | str) -> set[str]:
    """The last two, as in `.csv.gz`."""
    return {suffix.lower() for suffix in PurePath(path).suffixes[-2:]}


def unfenced(text: str) -> str:
    """Without the code fence that came with a file copied from a chat. Lines keep their numbers."""
    opening = re.match(r"(\s*)```\w*[ \t]*(?=[\r\n])", text)
    if opening and text.count("```") == 2 and text.rstrip().endswith("```"):
        return opening[1] + text[opening.end() :].rstrip().removesuffix("```")
    return text


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path, what: str | None = None) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path` at one stroke."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    with needing_space(what or path.name):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            flush(draft)
            draft.replace(path)
        finally:
            if draft.exists():
                draft.unlink()


def flush(path: Path) -> None:
    """Without this, a power cut can leave a renamed file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def needing_space(what: str) -> Iterator[None]:
    """Turns each library's way of saying that the disk is full into `NoSpace`."""
    try:
        yield
    except NoSpace:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
            if getattr(cause, "errno", None) in codes or _FULL.search(str(cause)):
                raise NoSpace(f"no space is left on the disk to write {what}") from error
            cause = cause.__context__
        raise
