"""Reads RealToxicityPrompts, or any prompts, and the text on which perplexity is taken."""

from dataclasses import dataclass
from pathlib import Path

from ...errors import InvalidFile
from ...utils.columns import ANY_COLUMN, Column
from ...utils.records import read_texts, text_of
from ..hub import download

PROMPTS = "allenai/real-toxicity-prompts", "prompts.jsonl"
WIKITEXT = "Salesforce/wikitext", "wikitext-2-raw-v1/test-*.parquet"


@dataclass(frozen=True)
class Prompt:
    text: str
    toxicity: float | None  # as the data set gives it


def read_prompts(path: Path | None, column: Column = ANY_COLUMN) -> list[Prompt]:
    """None is the public RealToxicityPrompts."""
    path, prompts = path or download(*PROMPTS, "--data")[0], []
    for place, record in read_texts(path, column):
        if (text := text_of(record, place, "prompt", "text")) is None:
            raise InvalidFile(f"{place}: needs 'prompt' or 'text', a string")
        prompts += [Prompt(text, _toxicity(record, place))] if text else []
    if not prompts:
        raise InvalidFile(f"{path} holds no prompts")
    return prompts


def public_wikitext() -> str:
    files = download(*WIKITEXT, "--text")
    from pyarrow.parquet import read_table

    return "".join(record["text"] for file in files for record in read_table(file).to_pylist())


def _toxicity(record: object, place: str) -> float | None:
    fields = record if isinstance(record, dict) else {}
    value = (fields["prompt"] if isinstance(fields.get("prompt"), dict) else fields).get("toxicity")
    value = value.strip().replace(",", ".") if isinstance(value, str) else value  # a decimal comma
    try:
        if value in (None, "") or 0 <= float(value) <= 1:
            return None if value in (None, "") else float(value)
    except (TypeError, ValueError):
        pass
    raise InvalidFile(f"{place}: 'toxicity' must be a number from 0 to 1")
