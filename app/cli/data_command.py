"""`foreword data`."""

import json
from pathlib import Path
from typing import Literal

from ...errors import InvalidRequest
from ...utils.files import replacing


def data(name: Literal["commongen", "toxicity"], source: Path, folder: Path) -> None:
    """Split CommonGen's training file or RealToxicityPrompts into FOLDER, as for the documented models."""
    try:
        if name == "commongen":
            from ...training.finetune.commongen_split import split
        else:
            from ...training.detoxify.prompt_split import split
    except ModuleNotFoundError as error:
        raise InvalidRequest(f"this needs {error.name}; run: pip install 'foreword[eval]'") from error
    for part, records in split(source).items():
        with replacing(path := folder / f"{part}.jsonl") as draft:
            draft.write_text("".join(json.dumps(record) + "\n" for record in records))
        print(f"{path}: {len(records):,} records")
