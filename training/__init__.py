"""Distillation and fine-tuning. Reach them through the commands."""

__all__: list[str] = []
