"""`foreword eval toxicity`: its data, its run and its scores."""

__all__: list[str] = []
