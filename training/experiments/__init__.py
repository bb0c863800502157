"""Experiments on structured outputs: shortest paths and Sudoku."""

__all__: list[str] = []
