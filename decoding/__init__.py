"""Language models, the model store, and guided decoding."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .response import Choice, Response, Timings, TokenExplanation, Usage

if TYPE_CHECKING:
    from .generator import Generator
    from .processor import ConstraintLogitsProcessor

__all__ = [
    "Choice",
    "ConstraintLogitsProcessor",
    "Generator",
    "Response",
    "Timings",
    "TokenExplanation",
    "Usage",
]

# These import torch, which takes seconds; listing models or refusing a request should not wait for it.
_LATE = {"Generator": ".generator", "ConstraintLogitsProcessor": ".processor"}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LATE[name], __name__), name)
