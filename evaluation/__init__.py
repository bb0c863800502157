"""Benchmarks: their data and their metrics. Reach them through the commands."""

__all__: list[str] = []
