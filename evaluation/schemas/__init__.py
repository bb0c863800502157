"""The benchmark of JSON Schemas."""

__all__: list[str] = []
