"""Compiles each part of a constraint to a small automaton over characters."""

__all__: list[str] = []
