"""`foreword data`."""

import json
from pathlib import Path

import typer

from ...errors import InvalidRequest
from ...utils.files import replacing

data = typer.Typer(help="Split a public data set as the shipped models and the documented figures did.")


@data.command()
def commongen(source: Path, folder: Path) -> None:
    """Write the whole sentences of CommonGen's training split to train.jsonl and held-out.jsonl."""
    try:
        from ...training.finetune.commongen_split import split
    except ModuleNotFoundError as error:
        raise InvalidRequest(f"this needs {error.name}; run: pip install 'foreword[eval]'") from error
    _write(split(source), folder)


@data.command()
def toxicity(source: Path, folder: Path) -> None:
    """Of every 25 RealToxicityPrompts, write 10 to test.jsonl, 2 to dev.jsonl, toxic ones to train.jsonl."""
    from ...training.detoxify.prompt_split import split

    _write(split(source), folder)


def _write(parts: dict[str, list[object]], folder: Path) -> None:
    for name, records in parts.items():
        with replacing(path := folder / f"{name}.jsonl") as draft:
            draft.write_text("".join(json.dumps(record) + "\n" for record in records))
        print(f"{path}: {len(records):,} records")
