"""`foreword eval quality`: runs a file of requests, and judges the form of the texts."""

__all__: list[str] = []
