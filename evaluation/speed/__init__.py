"""`foreword bench`: how quick Foreword is, beside other ways to write the same text."""

__all__: list[str] = []
