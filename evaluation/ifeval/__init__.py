"""`foreword eval ifeval`: IFEval's instructions (Zhou et al., 2023) as constraints, and its strict check."""

__all__: list[str] = []
