"""The small JSON files that describe data sets and jobs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import InvalidFile
from ...utils.files import invalid_file, replacing

FORMAT = 1


def write(path: Path, fields: Mapping[str, object], what: str) -> None:
    with replacing(path, what) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **fields}, indent=2) + "\n")


def read(path: Path, what: str, *required: str) -> dict[str, Any]:
    """A missing file raises `FileNotFoundError`."""
    data, damaged = path.read_bytes(), f"{what} is damaged: {path.name}"
    with invalid_file(damaged, ValueError, KeyError, TypeError, AttributeError, shown=repr):
        fields = json.loads(data)
        newer, missing = fields.pop("format") > FORMAT, [name for name in required if name not in fields]
    if newer:
        raise InvalidFile(f"{what} has a format newer than {FORMAT}; upgrade Foreword")
    if missing:
        raise InvalidFile(f"{damaged} lacks {missing[0]!r}")
    return fields
