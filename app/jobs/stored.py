"""The small JSON files that describe data sets and jobs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import InvalidFile
from ...utils.files import replacing

FORMAT = 1


def write(path: Path, fields: Mapping[str, object], what: str) -> None:
    with replacing(path, what) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **fields}, indent=2) + "\n")


def read(path: Path, what: str, *required: str) -> dict[str, Any]:
    """A missing file raises `FileNotFoundError`."""
    data = path.read_bytes()
    try:
        fields = json.loads(data)
        newer, missing = fields.pop("format") > FORMAT, [name for name in required if name not in fields]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InvalidFile(f"{what} is damaged: {path.name}: {error!r}") from error
    if newer:
        raise InvalidFile(f"{what} has a format newer than {FORMAT}; upgrade Foreword")
    if missing:
        raise InvalidFile(f"{what} is damaged: {path.name} lacks {missing[0]!r}")
    return fields
