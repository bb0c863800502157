"""Keeps a damaged or overflowing model from writing."""

import numpy as np

from ..errors import InternalError


def checked(logits: np.ndarray) -> np.ndarray:
    """[..., V]. A model may rule some tokens out with -inf, but not all."""
    if not np.isfinite(logits.max(-1)).all():
        raise InternalError(
            "the language model's logits are not finite; its weights are damaged, "
            "or it overflows in half precision and needs FOREWORD_PRECISION=full"
        )
    return logits
