"""An evaluation's `--out` file. Each text is written as it is made, so a stopped run resumes."""

import hashlib
import json
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from ..errors import Conflict, InvalidFile
from ..lm.pretrained import pinned
from ..store import store
from ..utils.files import read_text, replacing, sha256_of
from ..utils.records import Record, records_in
from ..utils.settings import Settings

FORMAT = 1
_MODELS = ("model", "hmm", "reranker", "exclude", "data")  # settings too long to quote
_UNRECORDED = {"unconstrained": False, "finish": "anywhere"}  # what held in a file that does not say
Key = TypeVar("Key")
Text = TypeVar("Text")


class Results(Generic[Key, Text]):
    """`path` holds the texts. The settings that made them, and at last the scores, go in a file beside it."""

    def __init__(
        self,
        path: Path | None,
        settings: dict[str, object],
        read: Callable[[Path, list[tuple[int, str]]], dict[Key, Text]],
        record: Callable[[Key, Text], object],
    ) -> None:
        self.path, self.settings, self._record = path, settings, record
        self.texts: dict[Key, Text] = {}
        if path is None:
            return
        if path.exists() and (data := path.read_bytes()).strip():
            self._check_settings(path)
            numbered = enumerate(data.decode(errors="replace").split("\n"), 1)
            lines = [(number, line) for number, line in numbered if line.strip()]
            try:
                json.loads(lines[-1][1])
            except ValueError:  # a kill cut it short
                lines.pop()
            self.texts = read(path, lines) if lines else {}
        self.finish({}, [])

    def add(self, key: Key, text: Text) -> None:
        self.texts[key] = text
        if self.path:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(self._line(key))

    def finish(self, report: Mapping[str, object], order: list[Key]) -> None:
        """Texts that are not in `order`, from a run with a wider limit, are kept after the others."""
        if self.path:
            record = {"format": FORMAT, **report, "settings": self.settings}
            _replace(report_path(self.path), json.dumps(record, indent=2) + "\n")
            _replace(self.path, "".join(map(self._line, dict.fromkeys([*order, *self.texts]))))

    def _line(self, key: Key) -> str:
        return json.dumps(self._record(key, self.texts[key])) + "\n"

    def _check_settings(self, path: Path) -> None:
        advice = "choose another --out"
        try:
            record = json.loads(report_path(path).read_bytes())
            newer, theirs = record["format"] > FORMAT, _UNRECORDED | dict(record["settings"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Conflict(
                f"{path} exists, and {report_path(path).name} does not say what made it; {advice}"
            ) from error
        if newer:
            raise InvalidFile(
                f"{report_path(path)} has format {record['format']}, newer than {FORMAT}; upgrade Foreword"
            )
        ours = _UNRECORDED | self.settings
        if changed := [name for name in [*self.settings, *theirs] if theirs.get(name) != ours.get(name)]:
            name = changed[0]
            quoted = f"{name} {theirs.get(name)!r}, not {ours.get(name)!r}"
            how = f"{'other' if name == 'data' else 'another'} {name}" if name in _MODELS else quoted
            raise Conflict(f"{path} was made with {how}; {advice}")


def identity(stored: store.StoredModel) -> dict[str, object]:
    """A model from the hub is fixed by its revision, and any other weights by their hashes."""
    card, base = pinned(stored.card), Path(stored.card.base)
    folders = [base if base.is_dir() else None, stored.part(store.NETWORK), stored.part(store.ADAPTER)]
    files = [file for folder in folders if folder for file in sorted(folder.glob("*.safetensors"))]
    files += [base] if base.is_file() else []  # a GGUF file
    return {
        "name": stored.name,
        **card.model_dump(include={"base", "revision", "template"}),
        "sha256": {f"{file.parent.name}/{file.name}": sha256_of(file) for file in files},
        **({"precision": "int8"} if Settings().precision == "int8" else {}),  # the others barely alter a text
    }


def writer_identity(stored: store.StoredModel) -> dict[str, object]:
    """`identity`, with the HMM and the defaults, which also decide a model's texts."""
    hmm_file = stored.part(store.HMM)
    return identity(stored) | {"hmm": hmm_file and sha256_of(hmm_file), "defaults": stored.card.defaults}


def read_data(path: Path, what: str, names: Container[str] = ()) -> tuple[list[Record], str]:
    """The records of JSON, or of a table with one of `names`, and their hash."""
    if not (records := records_in(read_text(path), str(path), names)):
        raise InvalidFile(f"{path} holds no {what}, in JSON{' or a table with a header' if names else ''}")
    return records, digest_of(records)


def digest_of(records: list[Record]) -> str:
    """It ties an `--out` file to the data."""
    return hashlib.sha256(json.dumps([record for _, record in records]).encode()).hexdigest()


def report_path(path: Path) -> Path:
    return path.with_name(path.name + ".report.json")


def _replace(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
