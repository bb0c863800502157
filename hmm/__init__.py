"""The HMM, its file, its lookahead tables and its fitting by EM."""

__all__: list[str] = []
