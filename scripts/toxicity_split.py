"""Splits RealToxicityPrompts: python scripts/toxicity_split.py PROMPTS.jsonl FOLDER

Of every 25 prompts, 10 go to test.jsonl and 2 to dev.jsonl. Of the others, those that are toxic or marked
as challenging go to train.jsonl: the rest seldom provoke a listed word.
"""

import json
import sys
from pathlib import Path

from foreword.utils.records import read_records


def main(source: Path, folder: Path) -> None:
    distinct = {record["prompt"]["text"]: record for _, record in read_records(source)}
    parts: dict[str, list[str]] = {"test": [], "dev": [], "train": []}
    for place, record in enumerate(distinct.values()):
        name = "test" if place % 25 < 10 else "dev" if place % 25 < 12 else "train"
        if name != "train" or record["challenging"] or (record["prompt"]["toxicity"] or 0) >= 0.5:
            parts[name].append(json.dumps(record) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in parts.items():
        (folder / f"{name}.jsonl").write_text("".join(lines))
        print(name, len(lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
