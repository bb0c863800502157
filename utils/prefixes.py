"""Common prefixes of texts and of token lists."""

from collections.abc import Sequence


def common_length(*sequences: Sequence[object]) -> int:
    columns = enumerate(zip(*sequences, strict=False))
    return next((at for at, column in columns if len(set(column)) > 1), min(map(len, sequences)))
