"""Model cards, the folders that hold models, and the shipped models."""

__all__: list[str] = []
