"""Lifts automata to a model's tokens, and keeps decoding where the constraint can still be met."""

__all__: list[str] = []
