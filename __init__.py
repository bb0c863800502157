"""Foreword: fluent text from a language model, guaranteed to meet a constraint."""

__all__: list[str] = []
