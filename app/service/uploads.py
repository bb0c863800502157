"""Reads the multipart body of an upload."""

import re
from typing import Any

from python_multipart import create_form_parser
from python_multipart.multipart import Field, File

from ...errors import InvalidRequest

_HOW = "send a multipart form with one part named 'file', as curl -F file=@data.csv does"


def read_upload(body: bytes, content_type: str) -> tuple[bytes, str, str | None]:
    """The file's contents and name, and the column that was asked for."""
    if not content_type.lower().startswith("multipart/form-data"):
        raise InvalidRequest(_HOW, "file")
    parts: dict[str, Field | File] = {}
    ended = []

    def add(part: Field | File) -> None:
        name = (part.field_name or b"").decode(errors="replace")[:80]
        if name not in ("file", "column"):
            raise InvalidRequest(f"unknown part {name!r}; the parts are file and column", name or None)
        if name in parts:
            raise InvalidRequest("is given twice; upload one file at a time", name)
        parts[name] = part

    try:
        headers = {"Content-Type": content_type.encode("latin-1")}
        parser = create_form_parser(headers, add, add, {"MAX_MEMORY_FILE_SIZE": len(body)})
        parser.on_end = lambda: ended.append(True)
        parser.write(body)
        parser.finalize()
    except InvalidRequest:
        raise
    except ValueError as error:
        raise InvalidRequest(f"the form is malformed; {_HOW}", "file") from error
    if "file" not in parts or not ended:
        raise InvalidRequest(_HOW, "file")
    given = (getattr(parts["file"], "file_name", None) or b"").decode(errors="replace")
    filename = "".join(filter(str.isprintable, re.split(r"[/\\]", given)[-1]))[-100:] or "the file"
    column = _bytes(parts["column"]).decode(errors="replace").strip()[:100] if "column" in parts else None
    return _bytes(parts["file"]), filename, column or None


def _bytes(part: Any) -> bytes:
    return part.file_object.getvalue() if hasattr(part, "file_object") else part.value or b""
