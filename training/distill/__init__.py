"""`foreword distill`, and importing or converting an HMM."""

__all__: list[str] = []
