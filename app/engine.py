"""Holds the service's models, and hands its requests to one shared batch."""

import gc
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
        self._scheduler: Any = None
        self._others, self._loading = lru_cache(_OTHER_MODELS_KEPT)(self._load_aside), threading.Lock()

    @property
    def ready(self) -> bool:
        return self._default is not None

    def start(self, then: Callable[[], None]) -> None:
        """Loads the default model in the background, so that `/health` can answer meanwhile."""

        def load() -> None:
            try:
                from ..decoding.scheduler import Scheduler

                generator = self._load(self.model)
                # This compiles the kernels.
                generator.generate("", {"include": ["a", "b"], "inflect": True}, max_tokens=4)
                gc.freeze()  # or each full collection would walk all that the imports made, between two steps
                self._scheduler, self._default = Scheduler(), generator._model
            except Exception as error:
                self.failure = error
            then()

        threading.Thread(target=load, daemon=True).start()

    def check_ready(self) -> None:
        if not self.ready:
            raise Loading(f"{self.model} is still loading")

    def submit(self, body: Any) -> Future[Response]:
        request = checked(body)
        other = None if request.model == self.model else request.model
        if other is not None:
            store.find_installed(other)  # a client never names a path or a hub model
        self.check_ready()
        model = self._default
        if other is not None:
            with self._loading:
                model = self._others(other)
        from ..decoding.job import Job

        return self._scheduler.submit(Job(model, request))

    def _load_aside(self, name: str) -> Any:
        """On a thread that then ends: torch keeps a pool of workers for each thread that calls it."""
        with ThreadPoolExecutor(1) as loader:
            return loader.submit(self._load, name).result()._model

    def _load(self, name: str) -> Any:
        from ..decoding import Generator

        return Generator.load(name, **self._options)
