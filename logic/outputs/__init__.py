"""Constraints on a network's outputs: as a loss, and as a last layer."""

__all__: list[str] = []
