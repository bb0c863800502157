"""Where models live: finds, adds and removes their folders."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import Conflict, InvalidFile, InvalidRequest, NoSpace, NotFound
from ..utils.files import flush, needing_space
from ..utils.settings import home
from .card import ADAPTER, CARD, HMM, NETWORK, Card, StoredModel, read_card  # noqa: F401 (as `store.HMM`)

SHIPPED = Path(__file__).parent / "models"
HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def installed() -> dict[str, Path]:
    """Folders by model name. The user's come last, so a newly shipped name never hides one of theirs."""
    cards = [card for root in (SHIPPED, home() / "models") for card in sorted(root.glob(f"*/{CARD}"))]
    return {card.parent.name: card.parent for card in cards if _NAME.fullmatch(card.parent.name)}


def _folder_of(name: str, param: str = "model") -> Path:
    folders = installed()
    if name not in folders:
        raise NotFound(f"no model is named {name!r}; installed: {', '.join(folders)}", param)
    return folders[name]


def find_installed(name: str, param: str = "model") -> StoredModel:
    folder = _folder_of(name, param)
    return StoredModel(name, read_card(folder), folder)


def find(name: str, param: str = "model") -> StoredModel:
    """A model's name or folder, a GGUF file, or a Hugging Face model by folder or `owner/name`."""
    if name and name not in installed():
        path = Path(name).expanduser()
        if (path / CARD).is_file():
            return StoredModel(name, read_card(path), path)
        if (path / "config.json").is_file():
            return StoredModel(name, Card(base=str(path.resolve())))
        if _is_gguf(path):  # a link is kept, since the parts of a split file are found by its name
            return StoredModel(name, Card(base=os.path.abspath(path)))
        if path.suffix.lower() == ".gguf" and not path.is_dir():
            why = "is not in GGUF format; download it again" if path.exists() else "does not exist"
            raise NotFound(f"the file {name} {why}", param)
        if path.is_dir() and (inside := min(path.glob("*.gguf"), default=None)) and "/" in name:
            raise NotFound(f"{name} is a folder; name a file in it, such as {inside}", param)
        if path.exists() and "/" in name:
            raise NotFound(f"{name} holds neither {CARD} nor config.json", param)
        if name.startswith(("/", "./", "../", "~")):
            raise NotFound(f"there is no folder {name}", param)
        if HUB_ID.fullmatch(name):
            return StoredModel(name, Card(base=name))
    return find_installed(name, param)


def _is_gguf(path: Path) -> bool:
    """By its first bytes, since Ollama's files have no extension."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(4) == b"GGUF"
    except OSError as error:
        raise InvalidFile(f"cannot read {path}: {error.strerror}") from error


def check_name_is_free(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidRequest(
            "use up to 100 letters, digits, '.', '_' and '-', a letter or digit first", "name"
        )
    if name in installed() or (home() / "models" / name).exists():
        raise Conflict(f"a model named {name!r} exists already; choose another name", "name")
    try:  # before any training, whose result would be lost
        (root := home() / "models").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        why = f"no model can be saved ({error.strerror}); set FOREWORD_HOME to a folder that can be written"
        raise NoSpace(why) from error


def remove(name: str) -> None:
    """A damaged model can be removed too. It leaves the list at once, even if deleting it then fails."""
    folder = _folder_of(name)
    if folder.parent == SHIPPED:
        raise InvalidRequest(f"{name} is shipped with Foreword, and cannot be removed", "name")
    for other in installed().values():
        with suppress(InvalidFile):
            if other != folder and other.parent != SHIPPED and read_card(other).reranker == name:
                raise Conflict(f"{name} is the reranker of {other.name}; remove that first", "name")
    with tempfile.TemporaryDirectory(prefix=".old-", dir=folder.parent) as trash:
        folder.rename(Path(trash) / name)


def remove_drafts(name: str) -> None:
    """What a killed run left half-written. A whole model whose name was taken meanwhile stays."""
    for folder in (home() / "models").glob(f".new-{name}~*"):
        if not (folder / CARD).exists():
            shutil.rmtree(folder, ignore_errors=True)


def copy_parts(source: StoredModel, folder: Path, *names: str) -> None:
    for path in filter(None, map(source.part, names)):
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, folder / path.name)


@contextmanager
def new_model(name: str, card: Card) -> Iterator[Path]:
    """Yields a folder to fill. The model appears whole or not at all, and never replaces another."""
    root = home() / "models"
    with needing_space(f"the model {name}"):
        root.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f".new-{name}~", dir=root))
        try:
            yield folder
            (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
            for file in filter(Path.is_file, folder.rglob("*")):
                flush(file)
        except BaseException:
            shutil.rmtree(folder)
            raise
    folder.chmod(0o755)
    try:
        folder.rename(root / name)
    except OSError as error:
        raise Conflict(f"{name!r} was taken during training; the model is in {folder}", "name") from error
