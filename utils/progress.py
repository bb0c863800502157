"""How long work tells how far it is."""

from typing import Protocol

__all__: list[str] = []


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int, note: str, /, **metrics: float) -> None:
        """`note` is for people. `metrics` are this step's points on the run's curves."""


def silent(stage: str, done: int, total: int, note: str, /, **metrics: float) -> None:
    """Reports nothing."""
