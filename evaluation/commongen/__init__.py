"""`foreword eval commongen`: its data, its run and its scores."""

__all__: list[str] = []
