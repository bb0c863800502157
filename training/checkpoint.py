"""A run's state on disk, so that the same command resumes after any stop, `kill -9` too."""

import hashlib
import json
import pickle
import shutil
import time
from collections.abc import Mapping
from typing import Any

import torch

from ..utils.files import replacing
from ..utils.settings import Settings, home

FORMAT = 1
_STATE = "state.pt"


class Checkpoint:
    """`settings` is all that decides the run's result: with any of them changed, a run starts afresh."""

    def __init__(self, name: str, settings: object) -> None:
        digest = hashlib.sha256(json.dumps([FORMAT, settings], default=str).encode()).hexdigest()
        self.folder = home() / "checkpoints" / f"{name}-{digest[:12]}"
        self._between = Settings().checkpoint_seconds
        self._due = time.monotonic() + self._between

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def load(self) -> dict[str, Any]:
        """Empty if there is none that can be read."""
        try:
            return torch.load(self.folder / _STATE, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            return {}

    def save(self, state: Mapping[str, object]) -> None:
        started = time.monotonic()
        for stale in self.folder.glob(".*.draft"):  # of a run that was killed
            stale.unlink(missing_ok=True)
        with replacing(self.folder / _STATE, "a checkpoint") as draft, draft.open("wb") as file:
            torch.save(state, file)  # given a path, torch would not say why a write failed
        now = time.monotonic()
        self._due = now + max(self._between, 20 * (now - started))  # a large state is saved less often

    def remove(self) -> None:
        """Those of runs with other settings too: the name is now taken, so none of them could resume."""
        for folder in self.folder.parent.glob(self.folder.name[:-12] + "[0-9a-f]" * 12):
            shutil.rmtree(folder, ignore_errors=True)
