"""Constraints as training losses."""

__all__: list[str] = []
