"""The searches, which choose each hypothesis's next token."""

__all__: list[str] = []
