"""Continuous batching: requests share the language model's passes."""

__all__: list[str] = []
