"""Finds an HMM from what a user calls it."""

from pathlib import Path

from huggingface_hub import snapshot_download

from ..constraints.tokens.vocabulary import Vocabulary
from ..errors import NotFound, cause_of
from ..hmm.dense import AnyHmm
from ..hmm.io import ctrlg
from ..hmm.io.file import load_hmm
from . import store


def find_hmm(source: str) -> Path:
    """The weights of a model by name or folder, an HMM file, or a Ctrl-G checkpoint by folder or hub id."""
    path = store.installed().get(source) or Path(source).expanduser()
    if (path / store.CARD).is_file():
        if not (path / store.HMM).is_file():
            raise NotFound(f"the model {source} has no HMM", "hmm")
        return path / store.HMM
    if path.is_file():
        return path.with_name(ctrlg.WEIGHTS) if path.name == ctrlg.CONFIG else path
    if source and path.exists():
        return path / ctrlg.WEIGHTS
    if not store.HUB_ID.fullmatch(source) or path.parent.is_dir():
        raise NotFound(f"{source!r} is no installed model, file or folder", "hmm")
    try:
        return Path(snapshot_download(source, allow_patterns=[ctrlg.CONFIG, ctrlg.WEIGHTS])) / ctrlg.WEIGHTS
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise NotFound(
            f"{source} is no folder here, and cannot be downloaded: {cause_of(error)}", "hmm"
        ) from error


def read_hmm(path: Path, vocabulary: Vocabulary) -> AnyHmm:
    if path.name == ctrlg.WEIGHTS:
        return ctrlg.load_ctrlg(path.parent, vocabulary)
    return load_hmm(path, vocabulary)
