"""`foreword detoxify`."""

__all__: list[str] = []
