"""`Generator`: a request in, checked text out."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from ..constraints import Constraint
from ..errors import ForewordError, InvalidRequest
from .engine.batch import run_in_order
from .engine.generation import Generation
from .loading import load_named
from .model import Model
from .request import read_request
from .response import Response


class Generator:
    """A language model with its HMM and its decoding defaults. Make one with `Generator.load`."""

    def __init__(self, model: Model) -> None:
        self.name, self._model = model.name, model
        self.vocabulary, self.hmm, self.defaults = model.lm.vocabulary, model.hmm, model.defaults

    @classmethod
    def load(
        cls,
        model: str = "gpt2",
        *,
        device: str | None = None,
        backend: Literal["sparse", "dense"] | None = None,
    ) -> Self:
        """`model` is a model's name or folder, a Hugging Face id or folder, or a GGUF file.

        `backend="dense"` runs the HMM as full matrices on `device`. By default it runs as it is stored.
        """
        return cls(load_named(str(model), device, backend))

    def generate(
        self, prompt: str = "", constraints: Constraint | Mapping[str, Any] | None = None, **fields: Any
    ) -> Response:
        """`fields` are those of `POST /generate`: `max_tokens`, `decoding`, `n`, `seed` and so on."""
        [outcome] = self.generate_batch([{**fields, "prompt": prompt, "constraints": constraints}])
        if isinstance(outcome, ForewordError):
            raise outcome
        return outcome

    def generate_batch(self, requests: Iterable[Mapping[str, Any]]) -> list[Response | ForewordError]:
        """Answers bodies of `POST /generate` in their order, sharing the model's steps between them.

        A request that is refused has its error in its place, and the others still run.
        """
        if isinstance(requests, str | Mapping) or not isinstance(requests, Iterable):
            raise InvalidRequest("must be a list of requests", "requests")
        return list(run_in_order(self._generation, requests))

    def _generation(self, body: object) -> Generation:
        request = read_request(body)
        if request.model not in (None, self.name):
            raise InvalidRequest(
                f"this generator holds {self.name!r}; load another for {request.model!r}", "model"
            )
        return Generation(self._model, request)
