"""`make rebuild`: trains a model again by the commands that its card records, as MODEL-rebuilt."""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

from ..errors import ForewordError
from ..store import store
from .cli.commands import main as foreword

__all__: list[str] = []

RESULTS = Path(__file__).parents[1] / "docs/results"
_COMMONGEN_FILES = "train.jsonl", "all.jsonl"  # which `foreword data commongen` writes
_DECODING = {"defaults", "best", "reranker"}


def commands_of(model: store.StoredModel, commongen: Path) -> dict[str, list[str]]:
    """By the name that each stores. `commongen` is the folder for that data."""
    recorded = [shlex.split(step["command"])[1:] for step in model.card.made_by]
    old = [words[words.index("--name") + 1] for words in recorded]
    new = [*(f"{model.name}-rebuilt-{number}" for number in range(1, len(old))), f"{model.name}-rebuilt"]
    changed = {name: str(commongen / name) for name in _COMMONGEN_FILES}
    changed |= {path.name: str(path) for path in (RESULTS / model.name).glob("*")}
    commands = {}
    for words, old_name, name in zip(recorded, old, new, strict=True):
        commands[name] = [changed.get(word, word) for word in words]
        commands[name][words.index("--name") + 1] = changed[old_name] = name
    return commands


def run(words: list[str]) -> None:
    print(shlex.join(["foreword", *words]), file=sys.stderr)
    try:
        foreword(words)
    except SystemExit as stop:
        if stop.code:
            raise


def rebuild(model: store.StoredModel, commongen: Path | None) -> None:
    """Steps that an earlier run finished are left out, and one that was stopped resumes."""
    with tempfile.TemporaryDirectory() as folder:
        commands = commands_of(model, Path(folder))
        left = [words for name, words in commands.items() if name not in store.installed()]
        if any(word.startswith(folder) for words in left for word in words):
            if not commongen:
                sys.exit(f"{model.name} needs CommonGen's training split; add COMMONGEN=its path")
            run(["data", "commongen", str(commongen), folder])
        for words in left:
            run(words)
    # How to decode was chosen after training.
    card = store.installed()[name := [*commands][-1]] / store.CARD
    fields = json.loads(card.read_text(encoding="utf-8")) | model.card.model_dump(include=_DECODING)
    card.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
    print(f"Stored {name}.", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument(
        "--commongen", type=Path, help="CommonGen's training split, for the models that need it."
    )
    flags = parser.parse_args(arguments)
    if not flags.model:
        sys.exit(f"add MODEL=NAME, which may be {', '.join(store.installed())}")
    try:
        rebuild(store.find_installed(flags.model), flags.commongen)
    except ForewordError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
