"""`POST /predict`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ...constraints import limits
from ...errors import InvalidRequest
from ...store import store
from ...training.augment.examples import Example, input_of
from ...utils.fields import Fields, join
from .exchange import Call

if TYPE_CHECKING:
    from ...training.augment.model import TaskModel

MOST_INPUTS = 256
_CHARACTERS = 50_000  # over all inputs; a prediction cannot be interrupted
_MODELS_KEPT = 2


class Input(Fields):
    text: str | None = None
    words: list[str] | None = None
    pos: list[str] | None = None
    premise: str | None = None
    hypothesis: str | None = None
    context: str | None = None
    question: str | None = None


class PredictRequest(Input):
    model: str
    inputs: list[Any] | None = Field(None, min_length=1, max_length=MOST_INPUTS)


class Predicting:
    """One request at a time, on a thread of its own, so that text is still written meanwhile."""

    def __init__(self, device: str | None) -> None:
        self._device, self._thread = device, ThreadPoolExecutor(1, "foreword-predict")
        self._loaded = lru_cache(_MODELS_KEPT)(self._load)

    async def answer(self, call: Call) -> object:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._answer, call)

    def _answer(self, call: Call) -> dict[str, object]:
        request = PredictRequest.read(call.json())
        stored = store.find_installed(request.model)  # a client never names a path or a hub model
        own = request.model_dump(exclude_none=True, exclude={"model", "inputs"})
        if request.inputs and own:
            raise InvalidRequest("goes inside each of inputs", next(iter(own)))
        given = {f"inputs[{at}]": it for at, it in enumerate(request.inputs)} if request.inputs else {"": own}
        inputs = [_input(stored, it, path) for path, it in given.items()]
        size = sum(len(text) for it in inputs for field in it.values() for text in field)
        limits.check(size, _CHARACTERS, "characters in all inputs", "inputs")
        from ...training.augment.predictor import predict

        found = predict(self._loaded(stored.name, stored.made()), inputs)
        return {"model": stored.name, "task": stored.task(), "predictions": found}

    def _load(self, name: str, made: int | None) -> "TaskModel":
        from ...lm.pretrained import choose_device
        from ...training.augment.predictor import load

        return load(store.find_installed(name), choose_device(self._device))


def _input(stored: store.StoredModel, value: object, path: str) -> Example:
    task = stored.task()
    given = {"text": value} if isinstance(value, str) else value
    fields = Input.read(given, path).model_dump(exclude_none=True)
    try:
        example = input_of(task, fields)
        for name in fields.keys() - example.keys():
            raise InvalidRequest(f"has no use beside {' and '.join(example)}, in {task}", name)
    except InvalidRequest as error:
        raise InvalidRequest(error.message, join(path, error.param or "")) from None
    return example
