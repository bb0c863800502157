"""An evaluation's `--out` file. Each text is written as it is made, so a stopped run resumes."""

import json
from pathlib import Path
from typing import Any

from ..errors import Conflict, InvalidFile
from .predictions import texts_by_concepts

FORMAT = 1
_MODELS = ("model", "hmm", "reranker")  # settings too long to quote


class Results:
    """`path` holds the texts. The settings that made them, and at last the scores, go in a file beside it."""

    def __init__(self, path: Path | None, settings: dict[str, Any]) -> None:
        self.path, self.settings, self.texts = path, settings, dict[tuple[str, ...], str]()
        if path is None:
            return
        if path.exists() and (data := path.read_bytes()).strip():
            self._check_settings(path)
            lines = [
                (n, line)
                for n, line in enumerate(data.decode(errors="replace").split("\n"), 1)
                if line.strip()
            ]
            if not lines[-1][1].rstrip().endswith('"}'):  # a kill cut it short
                lines.pop()
            self.texts = texts_by_concepts(path, lines) if lines else {}
        path.parent.mkdir(parents=True, exist_ok=True)
        self.finish({}, [])

    def add(self, concepts: tuple[str, ...], text: str) -> None:
        self.texts[concepts] = text
        if self.path:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(self._line(concepts))

    def finish(self, report: dict[str, Any], order: list[tuple[str, ...]]) -> None:
        """Texts that are not in `order`, from a run with a wider limit, are kept after the others."""
        if self.path:
            record = {"format": FORMAT, **report, "settings": self.settings}
            _replace(report_path(self.path), json.dumps(record, indent=2) + "\n")
            _replace(self.path, "".join(map(self._line, dict.fromkeys([*order, *self.texts]))))

    def _line(self, concepts: tuple[str, ...]) -> str:
        return json.dumps({"concepts": concepts, "text": self.texts[concepts]}) + "\n"

    def _check_settings(self, path: Path) -> None:
        advice = "choose another --out, or score it with --predictions"
        try:
            record = json.loads(report_path(path).read_bytes())
            newer, theirs = record["format"] > FORMAT, dict(record["settings"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Conflict(
                f"{path} exists, and {report_path(path).name} does not say what made it; {advice}"
            ) from error
        if newer:
            raise InvalidFile(
                f"{report_path(path)} has format {record['format']}, newer than {FORMAT}; upgrade Foreword"
            )
        if changed := [name for name, value in self.settings.items() if theirs.get(name) != value]:
            name = changed[0]
            how = (
                f"another {name}"
                if name in _MODELS
                else f"{name} {theirs.get(name)!r}, not {self.settings[name]!r}"
            )
            raise Conflict(f"{path} was made with {how}; {advice}")


def report_path(path: Path) -> Path:
    return path.with_name(path.name + ".report.json")


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
