"""`Generator`: a request in, checked text out."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from ..constraints import Constraint
from ..errors import InvalidRequest
from . import store
from .batching import run_all
from .job import Job
from .loading import load_model
from .model import Model
from .pretrained import choose_device
from .request import Request
from .response import Response


class Generator:
    """A language model with its HMM and its decoding defaults. Make one with `Generator.load`."""

    def __init__(self, model: Model) -> None:
        self.name, self._model = model.name, model

    @classmethod
    def load(
        cls,
        model: str = "gpt2",
        *,
        device: str | None = None,
        backend: Literal["sparse", "dense"] | None = None,
    ) -> Self:
        """`model` is an installed model's name, a model's folder, or a Hugging Face id or folder.

        `backend="dense"` runs the HMM as full matrices on `device`. By default it runs as it is stored.
        """
        return cls(load_model(store.find(str(model)), choose_device(device), backend))

    def generate(
        self, prompt: str = "", constraints: Constraint | Mapping[str, Any] | None = None, **fields: Any
    ) -> Response:
        """`fields` are those of `POST /generate`: `max_tokens`, `decoding`, `n`, `seed` and so on."""
        request = Request.read({**fields, "prompt": prompt, "constraints": constraints})
        if request.model not in (None, self.name):
            raise InvalidRequest(
                f"this generator holds {self.name!r}; load another for {request.model!r}", "model"
            )
        [(_, outcome)] = run_all([Job(self._model, request)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
