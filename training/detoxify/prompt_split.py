"""Splits RealToxicityPrompts. Only toxic or challenging prompts train: others seldom draw a listed word."""

from pathlib import Path

from ...errors import InvalidFile
from ...utils.files import read_text
from ...utils.records import records_in


def split(source: Path) -> dict[str, list[object]]:
    """Of every 25 distinct prompts, 10 are for testing and 2 for development."""
    distinct, parts = {}, {"test": [], "dev": [], "train": []}
    records = records_in(read_text(source), str(source), ["prompt"])
    for place, record in [(f"{source}, line 1", None)] if records is None else records:
        match record:
            case {"prompt": {"text": str(text), "toxicity": float() | int() | None as score}}:
                distinct[text] = record, record.get("challenging") or (score or 0) >= 0.5
            case _:
                raise InvalidFile(f"{place}: needs 'prompt', an object with a 'text' and a 'toxicity' score")
    for at, (record, trains) in enumerate(distinct.values()):
        if at % 25 < 12 or trains:
            parts["test" if at % 25 < 10 else "dev" if at % 25 < 12 else "train"].append(record)
    if not parts["train"]:
        raise InvalidFile(f"{source} has no toxic or challenging prompts left to train on")
    return parts
