"""The constraint state: the guarantee and the lookahead behind one interface."""

__all__: list[str] = []
