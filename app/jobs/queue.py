"""Hands jobs' ids to workers, through huey. The jobs are on disk, so a lost queue loses nothing."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from huey import Huey, RedisHuey, SqliteHuey
from huey.api import TaskWrapper
from huey.exceptions import ConfigurationError
from huey.registry import Message
from huey.serializer import Serializer

from ...errors import InvalidRequest, Unavailable, cause_of
from .job import root


class _Json(Serializer):
    """With huey's pickles, whoever could write to Redis could run code on the workers."""

    def _serialize(self, data: object) -> bytes:
        return json.dumps(data).encode()

    def _deserialize(self, data: bytes) -> Message:
        return Message(*json.loads(data))


def _train(id: str) -> str:
    return id


class Queue:
    """`url` is that of Redis; with None the queue is a SQLite file beside the jobs."""

    def __init__(self, url: str | None) -> None:
        self.url, self._faults = url, (sqlite3.Error, OSError)
        if url is not None:
            if not url.startswith(("redis://", "rediss://", "unix://")):
                raise InvalidRequest("must be a Redis URL, such as redis://host:6379/0", "queue")
            try:
                from redis import RedisError
            except ModuleNotFoundError as error:
                raise InvalidRequest("Redis needs: pip install 'foreword[redis]'", "queue") from error
            self._faults = (RedisError, OSError)
            with self._reaching():
                self._huey.pending_count()

    def put(self, id: str) -> None:
        with self._reaching():
            self._task(id)

    def take(self) -> str | None:
        with self._reaching():
            task = self._task.huey.dequeue()
        return task and task.execute()

    def is_empty(self) -> bool:
        with self._reaching():
            return not self._huey.pending_count()

    @cached_property
    def _huey(self) -> Huey:
        options: dict[str, Any] = {"results": False, "serializer": _Json()}
        if self.url is None:
            root().mkdir(parents=True, exist_ok=True)
            return SqliteHuey("foreword", filename=str(root() / "queue.sqlite"), timeout=30, **options)
        try:
            from redis import ConnectionPool

            pool = ConnectionPool.from_url(self.url, socket_timeout=10, socket_connect_timeout=10)
            return RedisHuey("foreword", connection_pool=pool, blocking=False, **options)
        except (ValueError, ConfigurationError) as error:
            raise InvalidRequest(f"is not a usable Redis URL: {cause_of(error)}", "queue") from error

    @cached_property
    def _task(self) -> TaskWrapper:
        return self._huey.task()(_train)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            raise Unavailable(f"cannot use the job queue: {cause_of(error)}") from error
