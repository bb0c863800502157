"""Training as jobs: uploaded data, stored requests, their queue, and the worker that runs them."""

__all__: list[str] = []
