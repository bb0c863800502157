"""Holds the service's models, and runs its requests one at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from ..decoding import Response, store
from ..decoding.request import checked
from ..errors import Loading

_OTHER_MODELS_KEPT = 2


class Engine:
    def __init__(self, model: str, device: str | None = None, backend: Any = None) -> None:
        self.model, self._options = model, {"device": device, "backend": backend}
        self.failure: Exception | None = None
        self._default: Any = None
        self._others = lru_cache(_OTHER_MODELS_KEPT)(self._load)
        # One thread: torch keeps a pool of workers for each thread that calls it.
        self._worker = ThreadPoolExecutor(1)

    @property
    def ready(self) -> bool:
        return self._default is not None

    def start(self, then: Callable[[], None]) -> None:
        """Loads the default model in the background, so that `/health` can answer meanwhile."""

        def load() -> None:
            try:
                generator = self._load(self.model)
                generator.generate(
                    "", {"include": ["a", "b"], "inflect": True}, max_tokens=4
                )  # compiles the kernels
                self._default = generator
            except Exception as error:
                self.failure = error
            then()

        threading.Thread(target=load, daemon=True).start()

    def check_ready(self) -> None:
        if not self.ready:
            raise Loading(f"{self.model} is still loading")

    def submit(self, body: Any) -> Future[Response]:
        name = checked(body).model
        if name is not None and name != self.model:
            store.find_installed(name)  # a client never names a path or a hub model
        self.check_ready()
        return self._worker.submit(
            lambda: (self._default if name in (None, self.model) else self._others(name)).generate(**body)
        )

    def _load(self, name: str) -> Any:
        from ..decoding import Generator

        return Generator.load(name, **self._options)
