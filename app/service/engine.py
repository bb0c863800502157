"""Holds the service's models, and hands its requests to one shared batch."""

import asyncio
import gc
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

from ...decoding import Response
from ...decoding.request import Request
from ...errors import Loading
from ...lm.chat import Message
from ...store import store
from ..catalogue import check_served
from .process import tidy

if TYPE_CHECKING:  # these import torch, and the server listens before that
    from ...decoding.engine.scheduler import Scheduler
    from ...decoding.model import Model

T = TypeVar("T")
OnText = Callable[[int | None, str], Awaitable[None]]  # as a generation's listener
_OTHER_MODELS_KEPT = 2


class Engine:
    def __init__(self, model: str, device: str | None = None, backend: str | None = None) -> None:
        self.model, self.device, self._backend = model, device, backend
        self.scheduler: Scheduler | None = None  # once it is ready
        self._default: Model
        self._others, self._loading = lru_cache(_OTHER_MODELS_KEPT)(self._load_aside), threading.Lock()
        # Each busy thread makes the event loop, and so `/health`, wait longer for the interpreter.
        self._readers = ThreadPoolExecutor(2, "foreword-read")

    def load(self) -> None:
        """Call it on a thread that then ends: torch keeps a pool of workers for each thread that calls it."""
        from ...decoding import Generator
        from ...decoding.engine.scheduler import Scheduler

        model = self._load(self.model)
        warm_up = {"include": ["a", "b"], "inflect": True}  # for the kernels
        Generator(model).generate("", warm_up, max_tokens=4)
        Generator(model).generate_batch([{"constraints": {"json_schema": {"type": "boolean"}}}])
        gc.collect()
        gc.freeze()  # or each full collection would walk all that the imports made
        self._default, self.scheduler = model, Scheduler(tidy)

    def check_ready(self) -> "Scheduler":
        if not self.scheduler:
            raise Loading("the model is still loading")
        return self.scheduler

    async def aside(self, work: Callable[[], T]) -> T:
        """For work that grows with a client's input, which must not run on the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write(
        self, requests: Sequence[Request], on_text: OnText, messages: Sequence[Message] = ()
    ) -> list[Response]:
        """The requests share a model and `n`. Cancelling this takes them out of the batch."""
        model = await self._model(requests[0].model)
        from ...decoding.engine.generation import Generation

        inbox = asyncio.Queue[Future[Response] | tuple[int | None, str]]()
        post = partial(asyncio.get_running_loop().call_soon_threadsafe, inbox.put_nowait)

        def generation(place: int, request: Request) -> Generation:
            def listen(index: int | None, text: str) -> None:
                post((None if index is None else place * request.n + index, text))

            return Generation(model, request, listen, messages)

        made = await self.aside(lambda: [generation(*pair) for pair in enumerate(requests)])
        futures = [self.check_ready().submit(made.pop(0)) for _ in requests]  # so that tables go as each ends
        try:
            for future in futures:
                future.add_done_callback(post)
            for _ in futures:
                while not isinstance(news := await inbox.get(), Future):
                    await on_text(*news)
                news.result()  # one's failure ends them all
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    async def _model(self, name: str | None) -> "Model":
        if name is None or name == self.model:
            self.check_ready()
            return self._default
        check_served(name, self.model)  # a client never names a path or a hub model
        stored = store.find_installed(name).writer()
        self.check_ready()
        made = stored.made()

        def other() -> "Model":
            with self._loading:
                return self._others(name, made)

        return await asyncio.to_thread(other)

    def _load_aside(self, name: str, made: int | None) -> "Model":
        with ThreadPoolExecutor(1) as loader:
            return loader.submit(self._load, name).result()

    def _load(self, name: str) -> "Model":
        from ...decoding.loading import load_named

        return load_named(name, self.device, self._backend)
